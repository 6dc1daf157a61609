"""The pretrained weights, on a computer whose model hub has nothing."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.algorithms import install_engine
from archaeo_detect_plugin.algorithms.support import engine_settings
from archaeo_detect_plugin.runtime import client
from archaeo_detect_plugin.runtime.warm import stop_idle_engine
from tests import bunkers, support


@pytest.fixture
def hub_requests(tmp_path, monkeypatch):
    """What engines ask of a stand-in for the hub. The engine itself counts as installed."""
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        # A forked engine does not get this process's variables, so its launcher sets them.
        variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "no_proxy": "127.0.0.1",
        }
        launcher = tmp_path / "launch.py"
        launcher.write_text(
            f"import os, runpy\nos.environ.update({variables!a})\n"
            f"runpy.run_path({str(client._LAUNCHER)!a}, run_name='__main__')\n"
        )
        monkeypatch.setattr(client, "_LAUNCHER", launcher)
        monkeypatch.setattr(engine_settings, "engine_home", lambda: tmp_path / "home")
        monkeypatch.setattr(install_engine, "install_engine", lambda *_: support.engine_python())
        stop_idle_engine()
        yield asked
        stop_idle_engine()
        server.shutdown()


def test_a_search_fetches_nothing_and_works_once_a_folder_is_installed(run, weights, hub_requests, tmp_path):
    given = {
        "INPUT": bunkers.write(tmp_path / "dtm.tif", bunkers.heights()[:112, :200]),
        "EXAMPLES": bunkers.write_points(tmp_path / "examples.gpkg", bunkers.EXAMPLES[:1]),
        "RADIUS": bunkers.RADIUS,
        "OUTPUT": tmp_path / "found.gpkg",
    }
    with pytest.raises(QgsProcessingException, match=r"not on this computer\. Run “Install the engine”"):
        run("findsimilar", **given)

    run("installengine", IMAGENET_FOLDER=weights)
    assert bunkers.EXAMPLES[1] in bunkers.places(run("findsimilar", **given)["OUTPUT"])
    assert not hub_requests


def test_an_offline_installation_says_what_is_missing(run, hub_requests, tmp_path, log):
    run("installengine", log, WHEEL_FOLDER=tmp_path)
    assert "were not fetched. Give their folder as IMAGENET_FOLDER" in str(log)
    assert not hub_requests


def test_a_failed_download_is_only_a_warning(run, hub_requests, log):
    assert run("installengine", log)["PYTHON"]
    assert any("timm/resnet18.a1_in1k" in path for path in hub_requests)
    assert "could not be downloaded" in str(log)
    assert "Everything else works" in str(log)


def test_a_folder_with_other_weights_is_refused(run, hub_requests, tmp_path):
    support.colour_model(tmp_path / "model.safetensors")
    with pytest.raises(QgsProcessingException, match="does not hold weights for resnet18"):
        run("installengine", IMAGENET_FOLDER=tmp_path)
    assert not engine_settings.installed_weights().exists()
