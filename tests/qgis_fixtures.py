"""Fixtures for every test that runs in QGIS."""

import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest
from pytest_qgis.utils import process_events
from qgis.core import (
    QgsApplication,
    QgsLayerTreeModel,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
)
from qgis.gui import QgsBrowserGuiModel, QgsLayerTreeView

from archaeo_detect_plugin.core.networks import WEIGHTS_FILE
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.requests.similar import InstallWeights
from archaeo_detect_plugin.runtime import client
from tests import bunkers, landscape, support
from tests.clean_profile import CleanProfile
from tests.engine_forks.client import EngineForks
from tests.support import Log


@pytest.fixture(scope="session")
def private_cache(tmp_path_factory):
    """Of the user's own cache folder, only the model hub's part is used, so that weights are fetched once."""
    own = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(own / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def forked_engines(private_cache):
    # Elsewhere it is not safe to fork a process that has loaded torch.
    if sys.platform != "linux":
        yield
        return
    with closing(EngineForks(support.engine_python())) as forks, pytest.MonkeyPatch.context() as patch:
        patch.setattr(client, "start", forks.start)
        yield


@pytest.fixture(scope="session", autouse=True)
def provider(qgis_app, qgis_processing, forked_engines):
    from archaeo_detect_plugin import classFactory

    plugin = classFactory(None)
    plugin.initProcessing()
    yield QgsApplication.processingRegistry().providerById("archaeo")
    plugin.unload()


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """A folder with the pretrained weights. Fetching them fills the hub's cache, where searches find them."""
    folder = tmp_path_factory.mktemp("weights")
    with client.Engine(support.engine_python(), Progress()) as engine:
        engine.ask(InstallWeights(None, folder / WEIGHTS_FILE))
    return folder


@pytest.fixture(autouse=True)
def at_most_the_idle_engine_is_left():
    yield
    assert len(support.engines()) <= 1


@pytest.fixture
def steps_per_epoch(monkeypatch, tmp_path_factory):
    def set_steps(steps):
        launcher = tmp_path_factory.mktemp("launcher") / "launch.py"
        script = str(Path(__file__).with_name("short_epochs.py"))
        launcher.write_text(f"import runpy\nrunpy.run_path({script!a})['launch']({steps})\n")
        monkeypatch.setattr(client, "_LAUNCHER", launcher)

    return set_steps


@pytest.fixture
def short_epochs(steps_per_epoch):
    """For a test that does not ask what a network learns."""
    steps_per_epoch(2)


@pytest.fixture(scope="session")
def profile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home") / "Žiga Čož" / "Gräber 古墳"
    folder.mkdir(parents=True)
    return CleanProfile(folder)


@pytest.fixture
def log():
    return Log()


@pytest.fixture(scope="session")
def run(provider):
    import processing
    from qgis.core import QgsProcessingException

    def run(name, feedback=None, **parameters):
        """A failure's message is the last line of the log, and is never a traceback."""
        feedback = Log() if feedback is None else feedback

        def plain(value):
            return (
                [plain(item) for item in value]
                if isinstance(value, list)
                else str(value)
                if hasattr(value, "__fspath__")
                else value
            )

        try:
            return processing.run(
                f"archaeo:{name}", {key: plain(value) for key, value in parameters.items()}, feedback=feedback
            )
        except QgsProcessingException as error:
            assert "Traceback" not in f"{feedback}{error}"
            raise QgsProcessingException(f"{feedback}\n{error}") from None

    return run


@pytest.fixture
def project(qgis_iface, monkeypatch):
    project, browser = QgsProject.instance(), QgsBrowserGuiModel()
    view, tree = QgsLayerTreeView(), QgsLayerTreeModel(project.layerTreeRoot())
    view.setModel(tree)
    monkeypatch.setattr(type(qgis_iface), "browserModel", lambda self: browser, raising=False)
    monkeypatch.setattr(qgis_iface, "layerTreeView", lambda: view, raising=False)
    # pytest-qgis processes events whenever a layer is added, which aborts the batch dialog.
    project.legendLayersAdded.disconnect(process_events)
    yield project
    project.removeAllMapLayers()
    project.legendLayersAdded.connect(process_events)


@pytest.fixture
def loaded(provider, log):
    def loaded(name, **parameters):
        """The layers that QGIS would add to the map, by their names. Give True for each one wanted."""
        import processing

        context = QgsProcessingContext()
        contexts.append(context)
        for key, value in parameters.items():
            if value is True:
                parameters[key] = QgsProcessingOutputLayerDefinition(
                    "TEMPORARY_OUTPUT", QgsProject.instance()
                )
        processing.run(f"archaeo:{name}", parameters, lambda *_: None, log, context)
        return {
            details.name: QgsProcessingUtils.mapLayerFromString(source, context)
            for source, details in context.layersToLoadOnCompletion().items()
        }

    contexts = []
    yield loaded
    # Their layers must close before QGIS shuts GDAL down.
    contexts.clear()


@pytest.fixture(scope="session")
def dtm(tmp_path_factory):
    return landscape.write_raster(tmp_path_factory.mktemp("landscape") / "dtm.tif", landscape.heights())


@pytest.fixture(scope="session")
def bunker_dtm(tmp_path_factory):
    return bunkers.write(tmp_path_factory.mktemp("bunkers") / "dtm.tif", bunkers.heights())


@pytest.fixture(scope="session")
def colour_model(tmp_path_factory):
    return support.colour_model(tmp_path_factory.mktemp("model") / "colour.safetensors")


@pytest.fixture(scope="session")
def square(tmp_path_factory):
    """10 × 10 red cells, 10 m east and 5 m south of the corner."""
    picture = support.dark_picture(60, 80)
    picture[0, 10:20, 20:30] = 255
    return landscape.write_raster(tmp_path_factory.mktemp("square") / "square.tif", picture)


@pytest.fixture(scope="session")
def detections_file(run, dtm, tmp_path_factory):
    return run("detect", INPUT=dtm, OUTPUT=tmp_path_factory.mktemp("found") / "sites.gpkg")["OUTPUT"]


@pytest.fixture
def detections(detections_file, tmp_path):
    """Of the landscape, in a file that the test may change."""
    return Path(shutil.copy(detections_file, tmp_path))
