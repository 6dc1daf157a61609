"""Verdicts outlive reruns, and teach."""

from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal, ogr
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.core.card import read_card
from tests import landscape, support
from tests.support import edit_layer, place, read_layer

SAID = {
    0: {"verdict": "accepted", "class": "kurhan", "note": "robbed"},
    1: {"verdict": " Rejected"},
    2: {"verdict": "unsure"},
    3: {"note": "ask the farmer"},
}


def said(rows):
    return {
        row["id"]: (row["verdict"] or None, row["note"] or None)
        for row in rows
        if row["verdict"] or row["note"]
    }


@pytest.mark.parametrize("suffix", ["gpkg", "shp", "geojson"])
def test_a_rerun_carries_verdicts_over_and_keeps_the_reviewed_layer(run, log, detections, tmp_path, suffix):
    path = tmp_path / f"review.{suffix}"
    gdal.VectorTranslate(str(path), str(detections), layerName="review").Close()
    before = read_layer(edit_layer(path, SAID))
    # Another survey of the ground: other noise, cells a little aside, and one site ploughed out.
    gone = min(landscape.SITES, key=lambda site: np.hypot(*np.subtract(place(before[1]), site[1:3])))
    heights = landscape.heights(tuple(site for site in landscape.SITES if site != gone), seed=1)
    again = landscape.write_raster(
        tmp_path / "again.tif", heights, (landscape.WEST + 0.7, 0.5, 0, landscape.NORTH, 0, -0.5)
    )
    results = run("detect", log, INPUT=again, OUTPUT=path)
    after = read_layer(results["OUTPUT"])
    ids = [row["id"] for row in before]
    assert said(after) == dict(
        zip(
            ids,
            [("accepted", "robbed"), ("rejected", None), ("unsure", None), (None, "ask the farmer")],
            strict=False,
        )
    )
    by_id = {row["id"]: row for row in after}
    assert (results["COUNT"], len(after), by_id[ids[0]]["class"], by_id[ids[1]]["confidence"]) == (
        9,
        10,
        "kurhan",
        None,
    )
    assert all(place(by_id[row["id"]]) == pytest.approx(place(row), abs=1.5) for row in before[:4])
    assert said(read_layer(tmp_path / "review.reviewed-1.gpkg")) == said(before)
    assert "review.reviewed-1.gpkg" in str(log)
    inventory = support.write_layer(
        tmp_path / "known.gpkg", [(support.point(*site[1:3]), {}) for site in landscape.SITES if site != gone]
    )
    assert run("evaluate", INPUT=results["OUTPUT"], REFERENCE=inventory, OUTPUT="TEMPORARY_OUTPUT")["F1"] == 1


def test_a_review_in_another_file_and_crs_is_carried_too(run, dtm, detections, tmp_path):
    expected = said(read_layer(edit_layer(detections, {4: {"verdict": "rejected", "note": "dung heap"}})))
    gdal.VectorTranslate(str(tmp_path / "degrees.gpkg"), str(detections), dstSRS="EPSG:4326").Close()
    for output in (tmp_path / "new.gpkg", tmp_path / "new.gpkg"):
        rows = read_layer(
            run("detect", INPUT=dtm, REVIEWED=tmp_path / "degrees.gpkg", OUTPUT=output)["OUTPUT"]
        )
        assert (len(rows), said(rows)) == (10, expected)


def test_a_layer_with_the_users_own_fields_stays_as_it_is(run, dtm, detections):
    before = read_layer(edit_layer(detections, {0: {"verdict": "accepted", "note": "", "owner": "Lind"}}))
    output = run("detect", INPUT=dtm, OUTPUT=detections)["OUTPUT"]
    assert output.endswith("|layername=sites_2")
    assert said(read_layer(output)) == said(before)
    assert read_layer(f"{detections}|layername=sites")[0]["owner"] == "Lind"


def test_no_other_algorithm_loses_a_review(run, detections, detections_file, tmp_path):
    path = tmp_path / "review.shp"
    gdal.VectorTranslate(str(path), str(edit_layer(detections, SAID))).Close()
    run("fieldlist", INPUT=detections_file, OUTPUT=path)
    assert len(said(read_layer(tmp_path / "review.reviewed-1.gpkg"))) == 4


def test_a_review_is_an_inventory_of_what_was_accepted(run, detections, detections_file):
    edit_layer(
        detections,
        {
            0: {"verdict": "yes"},
            1: {"verdict": "accepted"},
            2: {"verdict": "rejected"},
            3: {"verdict": "unsure"},
        },
    )
    scores = run("evaluate", INPUT=detections_file, REFERENCE=detections, OUTPUT="TEMPORARY_OUTPUT")
    assert (scores["KNOWN"], scores["NEW"], scores["MISSED"]) == (2, 1, 0)


@pytest.mark.parametrize(
    ("verdict", "cause"),
    [("unsure", "accepted or rejected yet"), ("acepted", "feature 1, has the verdict “acepted”")],
)
def test_a_review_that_cannot_teach_is_refused(run, dtm, detections, tmp_path, verdict, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        run(
            "train",
            INPUT=dtm,
            LABELS=edit_layer(detections, {0: {"verdict": verdict}}),
            OUTPUT=tmp_path / "m",
        )


def test_rejections_teach_and_the_unreviewed_are_not_taught_away(run, tmp_path):
    """Red and magenta discs look alike to the first model. Some of each are reviewed."""
    picture, rng = support.dark_picture(768, 768), np.random.default_rng(0)
    for number, (row, column) in enumerate(np.ndindex(8, 8)):
        row, column = 96 * np.array([row, column]) + rng.integers(24, 72, 2)
        support.disc(picture, 0, row, column, 8)
        support.disc(picture, 2, row, column, 8, 255 * (number % 2))
    image, first = (
        landscape.write_raster(tmp_path / "i.tif", picture),
        support.colour_model(tmp_path / "first.safetensors"),
    )

    def is_magenta(row):
        east, south = place(row)
        return picture[2, int(2 * south), int(2 * east)] == 255

    rows = read_layer(run("detect", INPUT=image, MODEL=first, OUTPUT=tmp_path / "found.gpkg")["OUTPUT"])
    verdicts = {
        number: {"verdict": "rejected" if is_magenta(rows[number]) else "accepted"}
        for number in rng.permutation(64)[:24]
    }
    model = run(
        "train",
        INPUT=image,
        LABELS=edit_layer(tmp_path / "found.gpkg", verdicts),
        START_FROM=first,
        EPOCHS=2,
        OUTPUT=tmp_path / "m",
    )["OUTPUT"]
    after = read_layer(run("detect", INPUT=image, MODEL=model, OUTPUT=tmp_path / "after.gpkg")["OUTPUT"])
    assert (len(rows), [is_magenta(row) for row in after]) == (64, [False] * 32)


def test_the_bundled_model_keeps_all_its_classes_after_a_review_of_one(run, short_epochs, tmp_path):
    dtm = landscape.write_raster(tmp_path / "dtm.tif", landscape.heights(rows=768, columns=768))
    run("detect", INPUT=dtm, OUTPUT=tmp_path / "found.gpkg")
    labels = edit_layer(tmp_path / "found.gpkg", {9: {"verdict": "rejected"}})
    card = read_card(Path(run("train", INPUT=dtm, LABELS=labels, EPOCHS=1, OUTPUT=tmp_path / "m")["OUTPUT"]))
    assert (
        [entry.name for entry in card.classes]
        == card.training["simulated"]
        == ["barrow", "charcoal_kiln", "bomb_crater"]
    )
    assert card.training["start"] == "the bundled model"


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "csv"])
def test_verdicts_in_a_spreadsheet_are_backed_up(run, detections, detections_file, tmp_path, suffix):
    for layer in (detections_file, edit_layer(detections, SAID), detections_file):
        run("fieldlist", INPUT=layer, OUTPUT=tmp_path / f"trip.{suffix}")
    assert len(said(read_layer(tmp_path / "trip.reviewed-1.gpkg"))) == 3
    assert not (tmp_path / "trip.reviewed-2.gpkg").exists()


def test_verdicts_from_the_field_join_those_from_the_page(run, log, dtm, detections, tmp_path):
    ids = [row["id"] for row in read_layer(edit_layer(detections, SAID))]
    run("fieldlist", INPUT=detections, COUNT=3, OUTPUT=tmp_path / "trip.gpkg")
    edit_layer(tmp_path / "trip.gpkg", {0: {"verdict": "no", "note": "dung"}, 2: {"verdict": "yes"}})
    after = said(
        read_layer(
            run("detect", log, INPUT=dtm, REVIEWED=tmp_path / "trip.gpkg", OUTPUT=detections)["OUTPUT"]
        )
    )
    assert [after[name] for name in ids[:4]] == [
        ("rejected", "robbed; dung"),
        ("rejected", None),
        ("unsure", None),
        ("accepted", "ask the farmer"),
    ]
    assert f"verdicts of the earlier review are used: {ids[0]}." in str(log)


def test_notes_drawn_shapes_and_corrected_outlines_outlive_a_rerun(run, dtm, detections):
    edit_layer(detections, {5: {"note": "under brambles"}})
    with ogr.Open(str(detections), 1) as dataset:
        drawn = ogr.Feature(dataset.GetLayer(0).GetLayerDefn())
        drawn.SetGeometry(ogr.CreateGeometryFromWkt(support.box(200, 200, 7, 9)))
        dataset.GetLayer(0).CreateFeature(drawn)
    rows = read_layer(run("detect", INPUT=dtm, OUTPUT=detections)["OUTPUT"])
    assert (rows[5]["note"], rows[-1]["area_m2"], len(rows)) == ("under brambles", 63, 11)
    with ogr.Open(str(edit_layer(detections, {0: {"verdict": "accepted"}})), 1) as dataset:
        first = dataset.GetLayer(0).GetNextFeature()
        first.SetGeometry(wider := first.GetGeometryRef().Buffer(1))
        dataset.GetLayer(0).SetFeature(first)
    assert read_layer(run("detect", INPUT=dtm, OUTPUT=detections)["OUTPUT"])[0]["shape"].Equals(wider)


@pytest.fixture
def small_dtm(tmp_path):
    """With a barrow and a crater."""
    return landscape.write_raster(tmp_path / "small.tif", landscape.heights()[:250, :120])


@pytest.mark.parametrize("suffix", ["geojson", "shp", "gml", "kml", "fgb"])
def test_only_a_result_that_was_worked_on_is_backed_up(run, small_dtm, tmp_path, suffix):
    for _ in range(2):
        path = run("detect", INPUT=small_dtm, OUTPUT=tmp_path / f"o.{suffix}")["OUTPUT"]
    assert not list(tmp_path.glob("*reviewed*"))
    if suffix in ("geojson", "shp"):
        run("detect", INPUT=small_dtm, OUTPUT=edit_layer(path, {0: {"owner": "Lind"}}))
        assert read_layer(tmp_path / "o.reviewed-1.gpkg")[0]["owner"] == "Lind"
