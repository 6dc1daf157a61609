"""“Find more like these”, driven by clicks from the menu to the review."""

import numpy as np
import pytest
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas, QgsMapToolPan
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog, QInputDialog, QMainWindow

from archaeo_detect_plugin.algorithms.support.engine_settings import feature_cache
from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.gui.menu import Menu
from archaeo_detect_plugin.gui.similar.example_layer import find_layer, keep_beside, marks_of
from archaeo_detect_plugin.workflows.similar.feature_cache import RasterFeatures
from tests import bunkers, landscape, support
from tests.bunkers import EXAMPLES, MOUNDS, OTHERS, RADIUS
from tests.support import read_layer, wait_until
from tests.tiles import write_tiles

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
# Its metres are half as long as those on this ground.
MAP_CRS = QgsCoordinateReferenceSystem("EPSG:3857")


def on_map(place):
    transform = QgsCoordinateTransform(
        QgsCoordinateReferenceSystem(landscape.CRS), MAP_CRS, QgsProject.instance()
    )
    return transform.transform(QgsPointXY(*bunkers.position(*place)))


@pytest.fixture
def canvas(qgis_iface, monkeypatch):
    canvas = QgsMapCanvas()
    canvas.setDestinationCrs(MAP_CRS)
    canvas.resize(800, 700)
    canvas.show()
    canvas.setExtent(QgsRectangle(on_map((0, 0)), on_map((192, 168))))
    monkeypatch.setattr(qgis_iface, "mapCanvas", lambda: canvas)
    yield canvas
    canvas.close()


@pytest.fixture
def menu(qgis_iface, project, canvas, tmp_path, monkeypatch):
    """Its panels are windows of their own."""
    for name in ("addPluginToMenu", "removePluginMenu", "addToolBarIcon", "removeToolBarIcon"):
        monkeypatch.setattr(qgis_iface, name, lambda *_: None, raising=False)
    monkeypatch.setattr(qgis_iface, "removeDockWidget", lambda panel: panel.close(), raising=False)
    monkeypatch.setattr(Menu, "_dock", lambda _, panel: panel.setParent(None))
    project.setPresetHomePath(str(tmp_path))
    menu = Menu(qgis_iface)
    yield menu
    menu.remove()
    project.setPresetHomePath("")


@pytest.fixture
def panel(menu, project, bunker_dtm):
    project.addMapLayer(QgsRasterLayer(str(bunker_dtm), "terrain"))
    menu.similar.trigger()
    menu.similar_panel.form.radius.setValue(RADIUS)
    menu.similar_panel.form.count.setValue(8)
    return menu.similar_panel


def click(canvas, place, button=LEFT, drag_to=None):
    start, end = (
        canvas.getCoordinateTransform().transform(on_map(own)).toQPointF().toPoint()
        for own in (place, drag_to or place)
    )
    QTest.mousePress(canvas.viewport(), button, pos=start)
    QTest.mouseRelease(canvas.viewport(), button, pos=end)


def find_more(panel):
    panel.form.find_more.click()
    wait_until(lambda: panel.search is None)


def test_examples_are_marked_named_and_removed(panel, canvas):
    panel.form.name.setText("bunker")
    click(canvas, EXAMPLES[0], drag_to=(30, 42))
    click(canvas, MOUNDS[0])
    click(canvas, EXAMPLES[1])
    click(canvas, MOUNDS[0], RIGHT)
    panel.form.radius.setValue(5)
    panel.form.mark_others.click()
    click(canvas, MOUNDS[1])
    click(canvas, MOUNDS[2])
    panel.form.undo.click()
    marks = marks_of(find_layer())
    assert [mark.class_name for mark in marks] == ["bunker", "bunker", "background"]
    assert [mark.radius_m for mark in marks] == pytest.approx([12, 12, 5], abs=0.5)
    assert marks[1].centre.distance(on_map(EXAMPLES[1])) < 1
    assert panel.form.tally.text() == "2 examples, 1 counter-example"

    panel.form.start_again.click()
    assert find_layer() is None
    assert panel.form.mark_sites.isChecked()


def test_closing_the_panel_gives_the_earlier_tool_back(menu, canvas):
    pan = QgsMapToolPan(canvas)
    canvas.setMapTool(pan)
    menu.similar.trigger()
    assert canvas.mapTool() is not pan
    menu.similar_panel.close()
    assert canvas.mapTool() is pan


def test_two_rounds_keep_every_verdict_in_one_file(
    menu, panel, canvas, weights, project, tmp_path, monkeypatch
):
    for place in EXAMPLES:
        click(canvas, place)
    find_more(panel)
    wait_until(lambda: menu.panel.review)
    output = tmp_path / "similar_sites_1.gpkg"
    assert set(bunkers.places(output)[:5]) == set(OTHERS)
    assert menu.panel.review.total == 8

    for verdict in ("accept", "accept", "unsure", "reject"):
        menu.panel.candidate_page.buttons[verdict].click()
    judged = {row["id"]: (row["verdict"], row["relief_m"]) for row in read_layer(output) if row["verdict"]}
    menu.similar.trigger()
    assert panel.form.use_verdicts.text() == "Also learn from my 3 verdicts"
    cached = set(feature_cache().iterdir())
    panel.form.name.setText("bunker")
    find_more(panel)
    wait_until(lambda: menu.panel.review)
    assert {
        row["id"]: (row["verdict"], row["relief_m"]) for row in read_layer(output) if row["verdict"]
    } == judged
    assert menu.panel.review.done == 4
    assert menu.panel.review.total == 3 + 8  # the unsure one is found again
    assert {row["class"] for row in read_layer(output)} == {"bunker"}
    assert [row["class"] for row in read_layer(tmp_path / "similar_sites_1_examples.gpkg")] == ["bunker"] * 3
    assert len(project.mapLayers()) == 3
    assert set(feature_cache().iterdir()) == cached

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "bunkers"), ""))
    panel.form.save_model.click()
    training = read_card(tmp_path / "bunkers.safetensors").training
    assert (training["examples"], training["counter_examples"]) == (5, 1)

    panel.form.start_again.click()
    assert panel.form.output_file == tmp_path / "similar_sites_2.gpkg"
    assert not panel.form.use_verdicts.isVisible()


def examples_in_dialog(panel):
    panel.form.all_settings.click()
    given = panel.dialog.createProcessingParameters()
    panel.dialog.close()
    return given, [row["class"] for row in read_layer(given["EXAMPLES"])]


def test_all_settings_takes_the_verdicts_and_the_file_along(panel, canvas, project, tmp_path):
    output = tmp_path / "earlier.gpkg"
    rows = [{"class": "bunker", "verdict": verdict} for verdict in ("accepted", "rejected", "unsure")]
    support.write_layer(output, [(support.box(20 * n, 20, 5, 5), row) for n, row in enumerate(rows)])
    project.addMapLayer(QgsVectorLayer(str(output), "earlier"))
    panel.form.output.setFilePath(str(output))
    panel.form.name.setText("bunker")
    click(canvas, EXAMPLES[0])
    given, classes = examples_in_dialog(panel)
    assert classes == ["bunker", "bunker", "background"]
    assert (given["OUTPUT"].sink.staticValue(), given["RADIUS_FIELD"]) == (str(output), "radius_m")
    panel.form.use_verdicts.setChecked(False)
    assert examples_in_dialog(panel)[1] == ["bunker"]


@pytest.mark.parametrize("answer", ["mound", "bunker"])
def test_the_user_says_whether_unnamed_examples_are_of_the_named_class(panel, canvas, monkeypatch, answer):
    click(canvas, EXAMPLES[0])
    QTest.keyClicks(panel.form.name, "mound\r")
    click(canvas, MOUNDS[0])
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: ("", False))
    find_more(panel)
    assert "still need a class" in panel.message.text()
    monkeypatch.setattr(QInputDialog, "getItem", lambda *_: (answer, True))
    assert examples_in_dialog(panel)[1] == [answer, "mound"]


def test_saved_examples_take_further_clicks_and_come_back_with_the_project(panel, canvas, project, tmp_path):
    someone_elses = tmp_path / "found_examples.gpkg"
    someone_elses.write_text("kept")
    click(canvas, EXAMPLES[0])
    keep_beside(find_layer(), tmp_path / "found.gpkg")
    click(canvas, EXAMPLES[1])
    project.write(str(tmp_path / "project.qgs"))
    project.read(str(tmp_path / "project.qgs"))
    marks = marks_of(find_layer())
    project.clear()
    assert [mark.radius_m for mark in marks] == [RADIUS] * 2
    assert someone_elses.read_text() == "kept"


def test_what_goes_wrong_is_said_in_the_panel(menu, panel, canvas, project, tmp_path):
    find_more(panel)
    assert "click at least one site" in panel.message.text()

    click(canvas, EXAMPLES[0])
    elsewhere = landscape.write_raster(tmp_path / "elsewhere.tif", landscape.heights((), 60, 60))
    panel.form.rasters.setLayer(project.addMapLayer(QgsRasterLayer(str(elsewhere), "elsewhere")))
    find_more(panel)
    assert panel.message.text().startswith("No example can be used. These examples lie outside the raster")

    panel.form.folder.setFilePath(str(tmp_path / "missing"))
    find_more(panel)
    assert "missing" in panel.message.text()
    assert menu.panel is None
    assert panel.form.find_more.isVisible()


def test_a_cancelled_search_keeps_the_examples(menu, panel, canvas, weights, tmp_path):
    click(canvas, EXAMPLES[0])
    panel.form.find_more.click()
    panel.form.cancel.click()
    wait_until(lambda: panel.search is None)
    assert panel.message.text() == "The search was cancelled."
    assert len(marks_of(find_layer())) == 1
    assert not list(tmp_path.glob("*.gpkg"))


def test_heights_are_suggested_under_a_hillshade_and_a_folder_for_tiles(menu, project, bunker_dtm, tmp_path):
    def add(path):
        layer = project.addMapLayer(QgsRasterLayer(str(path), path.stem), False)
        project.layerTreeRoot().insertLayer(0, layer)
        menu.similar.trigger()
        return menu.similar_panel.form

    grey = np.random.default_rng(0).integers(0, 255, bunkers.SHAPE, np.uint8)
    add(bunker_dtm)
    assert add(bunkers.write(tmp_path / "shade.tif", grey)).rasters.currentText() == "dtm"
    assert add(bunkers.write(tmp_path / "map.tif", np.stack([grey] * 3))).rasters.currentText() == "map"
    first, second, *_ = write_tiles(tmp_path / "tiles", bunkers.heights())
    assert not add(first).tile_folder
    assert add(second).tile_folder == str(first.parent)


def test_the_cache_is_shown_and_cleared(menu, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    RasterFeatures(feature_cache(), "a raster").statistics.write_bytes(bytes(3 * 2**20))
    menu.similar.trigger()
    form = menu.similar_panel.form
    assert form.cache_size.text() == "Feature cache: 3.00 MB"
    form.clear_cache.click()
    assert form.cache_size.text() == "Feature cache: 0 B"


def test_typing_on_the_map_gives_no_verdicts_while_the_review_is_behind_this_panel(
    menu, project, canvas, detections
):
    menu.similar.trigger()
    menu.similar_panel.found.emit(project.addMapLayer(QgsVectorLayer(str(detections), "sites")))
    wait_until(lambda: menu.panel.review)
    window = QMainWindow()
    for dock in (menu.panel, menu.similar_panel):
        window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
    window.tabifyDockWidget(menu.panel, menu.similar_panel)
    window.show()
    for dock, verdicts in ((menu.similar_panel, 0), (menu.panel, 1)):
        dock.raise_()
        QTest.qWait(1)
        QTest.keyClicks(canvas, "a")
        assert menu.panel.review.done == verdicts
    for dock in (menu.panel, menu.similar_panel):
        dock.setParent(None)
