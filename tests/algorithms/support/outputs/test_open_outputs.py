"""Running again onto an output that QGIS, or another program, has open."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing, suppress
from pathlib import Path

import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsRasterLayer,
    QgsSingleBandPseudoColorRenderer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEvent

from tests import support
from tests.landscape import write_raster
from tests.support import edit_layer, read_layer


@pytest.fixture
def detect(run, square, colour_model):
    return lambda feedback=None, **options: run(
        "detect", feedback, **{"INPUT": square, "MODEL": colour_model, **options}
    )


@pytest.fixture(scope="module")
def two_squares(tmp_path_factory):
    picture = support.dark_picture(60, 80)
    picture[0, 10:20, 20:30] = picture[0, 40:50, 50:60] = 255
    return write_raster(tmp_path_factory.mktemp("squares") / "squares.tif", picture)


@pytest.fixture
def windows_rules(monkeypatch):
    """Windows neither moves, replaces nor deletes a file that is open."""
    descriptors = Path("/proc/self/fd")
    if not descriptors.is_dir():
        pytest.skip("This system does not list a program's open files.")

    def open_files():
        for link in descriptors.iterdir():
            with suppress(FileNotFoundError):  # closed since it was listed
                yield os.readlink(link)  # noqa: PTH115

    def refusing(action, count):
        def refuse_if_open(*paths, **options):
            if set(open_files()) & {os.path.realpath(path) for path in paths[:count]}:
                raise PermissionError(13, "The process cannot access the file")
            return action(*paths, **options)

        return refuse_if_open

    for name, count in ("replace", 2), ("rename", 2), ("unlink", 1):
        monkeypatch.setattr(os, name, refusing(getattr(os, name), count))


@pytest.mark.parametrize("suffix", ["shp", "geojson", "fgb", "csv", "gpkg"])
def test_loaded_layers_are_released_and_show_the_new_result(
    windows_rules, project, detect, two_squares, tmp_path, suffix
):
    outputs = {"OUTPUT": tmp_path / f"o.{suffix}", "OUTPUT_CLASSES": tmp_path / "c.tif"}
    detect(**outputs)
    layer = project.addMapLayer(QgsVectorLayer(str(outputs["OUTPUT"]), "mine"))
    assert len(list(layer.getFeatures())) == 1  # as drawing it would, which leaves a connection open
    layer.setSubsetString("class = 'mound'")
    # QGIS closes that one in its event loop, which would run before the user pressed Run.
    QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    layer.renderer().symbol().setOpacity(0.25)
    (tmp_path / "link").symlink_to(tmp_path)
    raster = project.addMapLayer(QgsRasterLayer(str(tmp_path / "link" / "c.tif"), "classes"))
    raster.setRenderer(QgsSingleBandPseudoColorRenderer(raster.dataProvider(), 1))
    assert len(list(layer.getFeatures())) == 1
    detect(INPUT=two_squares, **outputs)
    assert (len(list(layer.getFeatures())), layer.featureCount(), layer.name()) == (2, 2, "mine")
    assert (layer.subsetString(), layer.renderer().symbol().opacity()) == ("class = 'mound'", 0.25)
    assert raster.dataProvider().block(1, raster.extent(), 80, 60).value(45, 55) == 1
    assert isinstance(raster.renderer(), QgsSingleBandPseudoColorRenderer)


def test_from_a_background_task_too(windows_rules, project, detect, two_squares, colour_model, tmp_path, log):
    path = edit_layer(detect(OUTPUT=tmp_path / "o.shp")["OUTPUT"], {0: {"verdict": "accepted"}})
    layer, context, finished = project.addMapLayer(QgsVectorLayer(path)), QgsProcessingContext(), []
    context.setProject(project)
    parameters = {"INPUT": str(two_squares), "MODEL": str(colour_model), "OUTPUT": path}
    algorithm = QgsApplication.processingRegistry().algorithmById("archaeo:detect")
    task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, log)
    task.executed.connect(lambda ok, _: finished.append(ok))
    QgsApplication.taskManager().addTask(task)
    support.wait_until(lambda: finished)
    assert (finished, layer.featureCount()) == ([True], 2), str(log)


def test_a_review_can_be_given_and_replaced_at_once(windows_rules, detect, tmp_path):
    path = edit_layer(detect(OUTPUT=tmp_path / "o.shp")["OUTPUT"], {0: {"verdict": "accepted"}})
    assert read_layer(detect(REVIEWED=path, OUTPUT=path)["OUTPUT"])[0]["verdict"] == "accepted"


def test_a_result_that_cannot_be_put_in_place_is_kept_beside_it(windows_rules, detect, two_squares, tmp_path):
    outputs = {"OUTPUT": tmp_path / "o.shp", "OUTPUT_CLASSES": tmp_path / "c.tif"}
    detect(**outputs)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with (tmp_path / "o.dbf").open(), pytest.raises(QgsProcessingException, match=r"is in \S*o\.new-1\.shp"):
        detect(INPUT=two_squares, **outputs)
    assert [path.name for path, data in before.items() if path.read_bytes() != data] == ["c.tif"]
    assert [row["class"] for row in read_layer(tmp_path / "o.new-1.shp")] == ["mound"] * 2


@pytest.mark.parametrize("suffix", ["gpkg", "shp"])
def test_unsaved_edits_stop_the_run_before_it_starts(project, detect, tmp_path, log, suffix):
    layer = project.addMapLayer(QgsVectorLayer(detect(OUTPUT=tmp_path / f"o.{suffix}")["OUTPUT"], "mine"))
    layer.startEditing()
    layer.deleteFeatures(layer.allFeatureIds())
    with pytest.raises(QgsProcessingException, match="“mine” has edits that are not saved"):
        detect(log, OUTPUT=tmp_path / f"o.{suffix}")
    assert ("Searching" in str(log), layer.isModified()) == (False, True)


def test_edits_begun_during_the_run_are_left_alone(project, detect, two_squares, tmp_path, log):
    layer = project.addMapLayer(QgsVectorLayer(detect(OUTPUT=tmp_path / "o.gpkg")["OUTPUT"]))
    layer.startEditing()
    log.progressChanged.connect(lambda _: layer.changeAttributeValue(1, 1, "cairn"))
    with pytest.raises(QgsProcessingException, match=r"not saved.*o\.new-1\.gpkg"):
        detect(log, INPUT=two_squares, OUTPUT=tmp_path / "o.gpkg")
    assert [len(read_layer(tmp_path / name)) for name in ("o.gpkg", "o.new-1.gpkg")] == [1, 2]


@pytest.mark.parametrize("lock", ["IMMEDIATE", "EXCLUSIVE"])
def test_a_geopackage_that_is_locked_during_the_run(detect, two_squares, tmp_path, log, lock):
    path = detect(OUTPUT=tmp_path / "o.gpkg")["OUTPUT"]
    with closing(sqlite3.connect(path)) as other, gdal.config_option("SQLITE_BUSY_TIMEOUT", "1"):
        log.progressChanged.connect(lambda _: other.in_transaction or other.execute(f"BEGIN {lock}"))
        with pytest.raises(QgsProcessingException, match=r"another program.*o\.new-1\.gpkg"):
            detect(log, INPUT=two_squares, OUTPUT=path)
    assert [len(read_layer(tmp_path / name)) for name in ("o.gpkg", "o.new-1.gpkg")] == [1, 2]


def test_two_outputs_join_one_geopackage(run, square, colour_model, tmp_path):
    path = support.write_layer(tmp_path / "all.gpkg", [(support.point(1, 1), {"id": 1})], name="known")
    given = {"FOLDER": square.parent, "MODEL": colour_model}
    for _ in range(2):
        results = run("survey", **given, OUTPUT=path, OUTPUT_COVERAGE=path)
        assert [results[name].split("=")[-1] for name in ("OUTPUT", "OUTPUT_COVERAGE")] == ["all", "all_2"]
    with pytest.raises(QgsProcessingException, match="would replace"):
        run("survey", **given, OUTPUT=f"{path}|layername=x", OUTPUT_COVERAGE=f"{path}|layername=X")


def test_a_layer_added_to_an_open_geopackage_is_in_the_file_itself(project, detect, tmp_path):
    path = support.write_layer(tmp_path / "all.gpkg", [(support.point(1, 1), {"id": 1})], name="known")
    layer = project.addMapLayer(QgsVectorLayer(str(path)))
    layer.dataProvider().changeAttributeValues({1: {1: 2}})
    assert Path(f"{path}-wal").exists()
    detect(OUTPUT=path)
    assert len(read_layer(f"{shutil.copy(path, tmp_path / 'copy.gpkg')}|layername=all")) == 1


def test_an_old_journal_does_not_damage_a_new_geopackage(detect, two_squares, tmp_path):
    """After a crash, the user has deleted the file, but not the -wal file beside it."""
    path = Path(detect(OUTPUT=tmp_path / "o.gpkg")["OUTPUT"])
    layer = QgsVectorLayer(str(path))
    layer.dataProvider().changeAttributeValues({1: {1: "cairn"}})
    journal = Path(f"{path}-wal").read_bytes()
    del layer
    path.unlink()
    Path(f"{path}-wal").write_bytes(journal)
    assert [row["class"] for row in read_layer(detect(INPUT=two_squares, OUTPUT=path)["OUTPUT"])] == [
        "mound"
    ] * 2


def test_outputs_take_the_rights_of_their_folder(detect, tmp_path, monkeypatch):
    """On Windows, a folder made with the mode 700 is private, and so is every file moved out of it."""
    modes, replace = [], os.replace

    def noting_replace(source, target):
        folders = [folder for folder in Path(source).parents if tmp_path in folder.parents]
        modes.extend(stat.S_IMODE(folder.stat().st_mode) for folder in folders)
        replace(source, target)

    (usual := tmp_path / "usual").mkdir()
    monkeypatch.setattr(os, "replace", noting_replace)
    detect(OUTPUT=tmp_path / "o.gpkg", OUTPUT_CLASSES=tmp_path / "c.tif")
    assert set(modes) == {stat.S_IMODE(usual.stat().st_mode)}
