"""The review panel's order follows the verdicts."""

import pytest
from osgeo import ogr
from qgis.core import QgsRasterLayer, QgsVectorLayer

from archaeo_detect_plugin.gui.review import live_ranking, thumbnail_loader
from archaeo_detect_plugin.gui.review.panel import ReviewPanel
from tests import landscape, look_alikes, support
from tests.support import read_layer, wait_until


@pytest.fixture(scope="module")
def terrain(tmp_path_factory):
    return landscape.write_raster(tmp_path_factory.mktemp("terrain") / "dtm.tif", look_alikes.heights())


@pytest.fixture
def panel(qgis_iface, project, terrain):
    project.addMapLayer(QgsRasterLayer(str(terrain), "terrain"))
    panel = ReviewPanel(qgis_iface)
    yield panel
    panel.stop()


def start(panel, project, path):
    panel.start(project.addMapLayer(QgsVectorLayer(str(path), "sites")))
    wait_until(lambda: panel.review and not (panel.ranking and panel.ranking.is_describing))


def rows_shown_after(panel, *commands):
    shown = []
    for command in commands:
        panel.candidate_page.buttons[command].click()
        shown.append(panel.review.current.feature.id() - 1)
    return shown


def test_the_order_follows_verdicts_and_undo_and_going_back_retraces_it(panel, project, weights, tmp_path):
    path = look_alikes.write_candidates(tmp_path / "sites.gpkg")
    start(panel, project, path)
    (like_the_accepted,) = rows_shown_after(panel, "accept")
    assert look_alikes.SITES[like_the_accepted].name == "barrow"
    assert rows_shown_after(panel, "undo") == [0]
    seen = rows_shown_after(panel, "reject", "accept", "accept")
    assert [look_alikes.SITES[row].name for row in seen] == ["bomb_crater"] * 3
    assert rows_shown_after(panel, "back", "back", "back") == [seen[1], seen[0], 0]
    assert rows_shown_after(panel, "skip", "skip", "skip") == seen
    assert "too early" in panel.candidate_page.outlook.text()

    panel.review.add(ogr.CreateGeometryFromWkt(support.box(50, 50, 4, 4)), 16, "site")
    panel.candidate_page.buttons["undo"].click()
    wait_until(lambda: not panel.ranking.is_describing)
    panel.stop()
    rows = read_layer(path)
    assert [row["confidence"] for row in rows] == [0.9 - number / 100 for number in range(12)]
    best_first = sorted(rows, key=lambda row: -row["priority"])
    assert [row["truth"] for row in best_first] == ["bomb_crater"] * 6 + ["barrow"] * 6


def test_it_starts_by_priority_and_works_without_the_engine(panel, project, tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHAEO_PYTHON", str(tmp_path / "not installed"))
    changes = {7: {"priority": 0.9}, 3: {"priority": 0.5}, 5: {"priority": 0.0, "verdict": "rejected"}}
    start(panel, project, look_alikes.write_candidates(tmp_path / "sites.gpkg", changes))
    assert panel.candidate_page.title.text().startswith("2 / 12")
    assert rows_shown_after(panel, "back", "skip", "accept", "reject") == [5, 7, 3, 0]
    assert "The order cannot follow your verdicts" in panel.candidate_page.outlook.text()
    assert not panel.message.text()


@pytest.mark.parametrize("faulty", ["CandidateDescriber", "rank"])
def test_an_unexpected_error_ends_the_ranking_and_not_the_review(
    panel, project, weights, tmp_path, monkeypatch, faulty
):
    monkeypatch.setattr(live_ranking, faulty, lambda *_: 1 / 0)
    start(panel, project, look_alikes.write_candidates(tmp_path / "sites.gpkg"))
    assert rows_shown_after(panel, "accept", "reject") == [1, 2]
    assert "unexpected error" in panel.candidate_page.outlook.text()


def test_an_unexpected_error_in_the_pictures_is_shown(panel, project, tmp_path, monkeypatch):
    monkeypatch.setattr(thumbnail_loader, "open_backdrop", lambda *_: 1 / 0)
    panel.start_page.learn.setChecked(False)
    start(panel, project, look_alikes.write_candidates(tmp_path / "sites.gpkg"))
    wait_until(lambda: panel.candidate_page.view.shown != "Drawing…")
    assert "unexpected error" in panel.candidate_page.view.shown


def test_a_priority_that_someone_typed_is_left_alone(panel, project, weights, tmp_path):
    path = look_alikes.write_candidates(tmp_path / "sites.gpkg", {4: {"priority": "urgent"}})
    start(panel, project, path)
    rows_shown_after(panel, "accept")
    panel.stop()
    assert [row["priority"] for row in read_layer(path) if row["priority"]] == ["urgent"]
    assert read_layer(path)[0]["verdict"] == "accepted"
