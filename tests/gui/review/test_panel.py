"""The real panel, driven by keys and clicks."""

import ast
import shutil
import subprocess
import sys

import pytest
from osgeo import ogr
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeatureRequest,
    QgsPointXY,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QEvent, QPoint, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QFileDialog, QInputDialog

from archaeo_detect_plugin.algorithms.support.search.origin import Origin
from archaeo_detect_plugin.algorithms.support.search.record import record_of
from archaeo_detect_plugin.gui.review.panel import ReviewPanel
from archaeo_detect_plugin.runtime.warm import stop_idle_engine
from archaeo_detect_plugin.workflows.shared.thumbnails import Thumbnail
from tests import landscape, support
from tests.support import read_layer, wait_until
from tests.tiles import write_tiles


@pytest.fixture
def canvas(qgis_iface, monkeypatch):
    """In another CRS than the layer's."""
    canvas = QgsMapCanvas()
    canvas.setDestinationCrs(QgsCoordinateReferenceSystem("EPSG:3857"))
    canvas.resize(600, 400)
    canvas.show()
    monkeypatch.setattr(qgis_iface, "mapCanvas", lambda: canvas)
    yield canvas
    canvas.close()


@pytest.fixture
def panel(qgis_iface, project, canvas):
    panel = ReviewPanel(qgis_iface)
    panel.setParent(None)
    panel.start_page.learn.setChecked(False)
    yield panel
    panel.close()
    wait_until(lambda: len(support.engines()) <= 1)


def start(panel):
    panel.show()
    panel.activateWindow()
    QTest.mouseClick(panel.start_page.start, Qt.MouseButton.LeftButton)
    wait_until(lambda: panel.review or panel.message.text())


@pytest.fixture
def layer(project, panel, detections, dtm):
    project.addMapLayer(QgsRasterLayer(str(dtm), "terrain"))
    layer = project.addMapLayer(QgsVectorLayer(str(detections), "sites"))
    start(panel)
    wait_until(panel.candidate_page.hasFocus)
    return layer


def press(*keys):
    for key in keys:
        (QTest.keyClicks if isinstance(key, str) else QTest.keyClick)(QApplication.focusWidget(), key)


def stored(path, columns="verdict"):
    """As another program would find it after a crash."""
    query = "import sqlite3, sys; print(sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchall())"
    command = [sys.executable, "-c", query, str(path), f"SELECT {columns} FROM sites"]
    return ast.literal_eval(subprocess.check_output(command, text=True))


def thumbnail_of(panel):
    wait_until(lambda: panel.candidate_page.view.shown != "Drawing…")
    return panel.candidate_page.view.shown


def test_pictures_and_profiles_need_no_engine(project, panel, detections, dtm, tmp_path, monkeypatch):
    stop_idle_engine()
    monkeypatch.setenv("ARCHAEO_PYTHON", str(tmp_path / "not installed"))
    project.addMapLayer(QgsRasterLayer(str(dtm), "terrain"))
    project.addMapLayer(QgsVectorLayer(str(detections), "sites"))
    start(panel)
    thumbnail = thumbnail_of(panel)
    assert (len(thumbnail.pictures), len(thumbnail.profiles)) == (4, 2)
    assert all(picture.std() > 10 for picture in thumbnail.pictures.values())
    assert not support.engines()


def test_a_review_by_keyboard(panel, layer, detections, canvas, monkeypatch):
    rows = read_layer(detections)
    thumbnail = thumbnail_of(panel)
    assert list(thumbnail.pictures) == ["Hillshade", "Local relief", "Sky-view factor", "Slope"]
    assert thumbnail.height_m == pytest.approx(rows[0]["relief_m"], abs=0.02)
    assert f"{rows[0]['diameter_m']:.1f} m across" in panel.candidate_page.facts.text()
    assert not panel.grab().isNull()

    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("<b>kurhan</b> ", True))
    press("a", "n", "a rush of rain; ask R.", Qt.Key.Key_Return, "R", "u", Qt.Key.Key_Right, "3", "c")
    expected = [
        ("accepted", rows[0]["class"], None),
        ("rejected", rows[1]["class"], "a rush of rain; ask R."),
        ("unsure", rows[2]["class"], None),
        (None, rows[3]["class"], None),
        ("accepted", "charcoal_kiln", None),
        ("accepted", "<b>kurhan</b>", None),
    ]
    assert stored(detections, "verdict, class, note")[:6] == expected
    assert (panel.candidate_page.progress.text(), panel.candidate_page.tally.text()) == (
        "5 of 10 reviewed",
        "3 accepted, 1 rejected, 1 unsure",
    )
    centre = canvas.mapSettings().mapToLayerCoordinates(layer, canvas.center())
    assert centre.distance(QgsPointXY(*rows[6]["shape"].Centroid().GetPoint_2D())) < 1

    press("zz")
    assert stored(detections, "verdict, class")[4:6] == [(None, row["class"]) for row in rows[4:6]]
    assert panel.candidate_page.title.text().startswith("5 / 10")
    press("rrrrrr")
    assert panel.candidate_page.title.text().startswith("4 / 10")  # the one that was skipped
    QTest.keyClick(canvas, "a")
    assert "All are reviewed" in panel.candidate_page.tally.text()


def test_it_starts_where_it_was_left_and_a_held_key_counts_once(panel, layer, detections):
    press("ar")
    QApplication.sendEvent(
        panel.candidate_page,
        QKeyEvent(QEvent.Type.KeyPress, Qt.Key.Key_R, Qt.KeyboardModifier.NoModifier, "r", True),
    )
    press("n", "typed, and not confirmed")
    panel.close()
    start(panel)
    assert panel.candidate_page.title.text().startswith("3 / 10")
    assert stored(detections, "verdict, note")[:4] == [
        ("accepted", None),
        ("rejected", None),
        (None, "typed, and not confirmed"),
        (None, None),
    ]


def test_a_missed_site_is_added_with_a_click_or_a_drag(panel, layer, detections, canvas):
    where = canvas.mapSettings().mapToLayerCoordinates(
        layer, canvas.getCoordinateTransform().toMapCoordinates(100, 80)
    )
    press("m")
    QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(100, 80))
    added = read_layer(detections)[-1]
    assert (added["verdict"], added["confidence"], len(added["id"])) == ("accepted", None, 11)
    assert added["shape"].Centroid().GetPoint_2D() == pytest.approx((where.x(), where.y()), abs=0.01)
    assert added["shape"].GetArea() == pytest.approx(added["area_m2"], rel=0.01)
    assert canvas.mapTool() is None
    QTest.keyClicks(panel.candidate_page, "zm")
    assert len(read_layer(detections)) == 10
    metres = 60 * canvas.mapUnitsPerPixel() * 0.5  # Web Mercator doubles lengths at 60° north
    QTest.mousePress(canvas.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(100, 80))
    QTest.mouseRelease(canvas.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(160, 80))
    assert read_layer(detections)[-1]["diameter_m"] == pytest.approx(2 * metres, rel=0.02)


def test_a_scratch_layer_is_saved_first(project, panel, detections, tmp_path, monkeypatch):
    layer = project.addMapLayer(QgsVectorLayer(str(detections)).materialize(QgsFeatureRequest()))
    (tmp_path / "kept").mkdir()
    for name, refusal in (
        ("", "must be in a GeoPackage"),
        (str(detections), "already exists"),
        (str(tmp_path / "kept" / "sites"), ""),
    ):
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, name=name, **__: (name, ""))
        start(panel)
        assert refusal in panel.message.text()
    QTest.keyClicks(panel.candidate_page, "r")
    assert layer.providerType() == "ogr"
    assert stored(tmp_path / "kept" / "sites.gpkg")[:2] == [("rejected",), (None,)]


def test_no_verdict_lands_on_another_object_after_a_rerun(run, panel, layer, detections, tmp_path):
    press("a")
    other = landscape.write_raster(tmp_path / "other.tif", landscape.heights()[::-1])
    run("detect", INPUT=other, OUTPUT=detections)
    before = stored(detections)
    press("r")
    assert "was not saved" in panel.message.text()
    wait_until(lambda: panel.review)
    assert stored(detections) == before
    assert (panel.review.total, panel.review.done) == (len(before), 1)


def test_edits_and_removal_are_survived(project, panel, layer, detections):
    layer.startEditing()
    press("a")
    assert "being edited" in panel.message.text()
    layer.rollBack()
    press("a")
    project.removeMapLayer(layer)
    assert panel.review is None
    assert stored(detections)[:2] == [("accepted",), (None,)]


def test_after_a_survey_it_draws_from_the_tiles_and_fills_in_the_dialogs(project, panel, loaded, tmp_path):
    tiles = write_tiles(tmp_path / "tiles", landscape.heights())
    found = loaded("survey", FOLDER=str(tmp_path / "tiles"), WORK_FOLDER=str(tmp_path), OUTPUT=True)[
        "Detections"
    ]
    QgsVectorFileWriter.writeAsVectorFormatV3(
        found,
        str(tmp_path / "sites.gpkg"),
        project.transformContext(),
        QgsVectorFileWriter.SaveVectorOptions(),
    )
    layer = project.addMapLayer(QgsVectorLayer(str(tmp_path / "sites.gpkg"), "sites"))
    Origin.of(found).store(layer)
    start(panel)
    assert isinstance(thumbnail_of(panel), Thumbnail)
    panel.candidate_page.buttons["train"].click()
    assert "Accept or reject some" in panel.message.text()
    QTest.keyClicks(panel.candidate_page, "ar")
    panel.candidate_page.buttons["train"].click()
    given = panel.dialog.createProcessingParameters()
    assert (given["LABELS"], given["CLASS_FIELD"], given["MAX_MINUTES"]) == (layer.id(), "class", 5)
    assert given["OUTPUT"] == str(tmp_path / "sites_model_1.safetensors")
    assert {str(tile) for tile in tiles} > set(given["INPUT"]) > set()
    panel.dialog.close()
    panel.candidate_page.buttons["list"].click()
    given = panel.dialog.createProcessingParameters()
    assert (given["INPUT"], given["FOLDER"]) == (layer.id(), str(tmp_path / "tiles"))
    panel.dialog.close()


def test_a_scratch_layer_takes_its_search_record_into_the_file(
    project, panel, run, square, colour_model, tmp_path, monkeypatch
):
    project.addMapLayer(
        run("detect", INPUT=square, MODEL=colour_model, THRESHOLD=0.3, OUTPUT="memory:")["OUTPUT"]
    )
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_, **__: (str(tmp_path / "sites"), ""))
    start(panel)
    reopened = QgsVectorLayer(str(tmp_path / "sites.gpkg"))
    assert (record_of(reopened).threshold, Origin.of(reopened).model) == (0.3, str(colour_model))


def test_every_change_reaches_the_file_itself(panel, layer, detections, tmp_path):
    def in_a_copy():
        return stored(shutil.copy(detections, tmp_path / "copy.gpkg"), "verdict, note")

    press("a")
    assert in_a_copy()[0] == ("accepted", None)
    press("n", "wet", Qt.Key.Key_Return, "r", "u", "z")
    assert in_a_copy()[1:3] == [("rejected", "wet"), (None, None)]
    panel.review.add(ogr.CreateGeometryFromWkt(support.box(5, 5, 4, 4)), 16, "barrow")
    assert len(in_a_copy()) == 11
    # A reader holds the change back, as a map does while it is drawn.
    reading = layer.getFeatures()
    next(reading)
    panel.review.undo()
    reading.close()
    wait_until(lambda: len(in_a_copy()) == 10)
