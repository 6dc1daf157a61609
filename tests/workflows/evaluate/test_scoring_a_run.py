"""A score is that of the run itself, on the ground that it searched."""

import re

import numpy as np
import pytest
from osgeo import gdal, ogr
from qgis.core import QgsProcessingFeatureSourceDefinition, QgsVectorLayer

from tests import landscape, support
from tests.support import box, edit_layer, place, point, read_layer, write_layer

UNDETECTED = (4, 4), (296, 4)


def counts(results):
    return results["KNOWN"], results["NEW"], results["MISSED"]


def add_row(path, wkt, attributes):
    with ogr.Open(str(path), 1) as dataset:
        layer = dataset.GetLayer(0)
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkt(wkt))
        for name, value in attributes.items():
            feature[name] = value
        layer.CreateFeature(feature)


@pytest.fixture
def inventory(detections_file, tmp_path):
    """The first seven of the ten detections, and two sites that the model does not see."""
    rows = [(point(*place(row)), {"class": row["class"]}) for row in read_layer(detections_file)[:7]]
    rows += [(point(*spot), {"class": "barrow"}) for spot in UNDETECTED]
    return write_layer(tmp_path / "known.gpkg", rows)


@pytest.fixture
def score(run, log, inventory, tmp_path):
    def score(detections, **options):
        files = {"REFERENCE": inventory, "OUTPUT": tmp_path / "o.gpkg", "REPORT": tmp_path / "r.html"}
        results = run("evaluate", log, INPUT=detections, **{**files, "CLASS_FIELD": "class", **options})
        return {**results, "page": files["REPORT"].read_text("utf-8")}

    return score


def as_released(path):
    """A copy without the record of its search."""
    copy = path.with_name("released.gpkg")
    gdal.VectorTranslate(str(copy), str(path)).Close()
    return copy


@pytest.mark.parametrize("has_record", [True, False])
def test_drawn_and_copied_sites_are_not_the_models(score, log, detections, has_record):
    original = read_layer(detections)[0]
    add_row(detections, box(2, 2, 4, 4), {"class": "barrow"})
    copied = {"class": "barrow", "id": original["id"], "confidence": original["confidence"]}
    add_row(detections, box(294, 2, 4, 4), copied)
    results = score(detections if has_record else as_released(detections))
    assert counts(results) == (7, 3, 2)
    for text in (str(log), results["page"]):
        assert "leave out 2 rows" in text
        assert "(feature 11, feature 12)" in text


@pytest.mark.parametrize("has_record", [True, False])
def test_rows_carried_over_from_an_earlier_run_are_not_scored(score, run, detections, tmp_path, has_record):
    edit_layer(detections, {number: {"verdict": "accepted"} for number in range(7)})
    ploughed = landscape.write_raster(tmp_path / "ploughed.tif", landscape.heights(()))
    assert run("detect", INPUT=ploughed, OUTPUT=detections)["COUNT"] == 0
    assert len(read_layer(detections)) == 7
    assert counts(score(detections if has_record else as_released(detections))) == (0, 0, 9)


def test_a_layer_without_any_confidence_is_scored_whole(score, detections, tmp_path):
    rows = [(row["shape"].ExportToWkt(), {"class": row["class"]}) for row in read_layer(detections)]
    other = write_layer(tmp_path / "other.gpkg", rows)
    assert counts(score(other)) == counts(score(edit_layer(other, {0: {"confidence": None}}))) == (7, 3, 2)


def test_the_models_own_class_and_outline_count(score, detections):
    with ogr.Open(str(detections), 1) as dataset:
        layer = dataset.GetLayer(0)
        renamed, moved = layer.GetFeature(1), layer.GetFeature(10)
        renamed["class"], moved["class"] = "kurhan", "barrow"
        moved.SetGeometry(ogr.CreateGeometryFromWkt(box(2, 2, 4, 4)))
        layer.SetFeature(renamed)
        layer.SetFeature(moved)
    results = score(detections)
    assert counts(results) == (7, 3, 2)
    assert "You have corrected 2 detections" in results["page"]


@pytest.mark.parametrize("how", ["deleted", "filtered", "not selected"])
def test_taking_out_false_alarms_does_not_raise_the_score(score, project, detections, how):
    given = detections
    if how == "deleted":
        with ogr.Open(str(detections), 1) as dataset:
            dataset.ExecuteSQL("DELETE FROM sites WHERE fid > 7")
    elif how == "filtered":
        given = f"{detections}|layername=sites|subset=fid <= 7"
    else:
        layer = project.addMapLayer(QgsVectorLayer(str(detections), "sites"))
        layer.selectByIds(list(range(1, 8)))
        given = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    whole = score(given)
    assert counts(whole) == (7, 3, 2)
    assert "3 of the run&#x27;s 10 detections are deleted, filtered out or not selected" in whole["page"]
    part = score(given, WHOLE_RUN=False)
    assert (counts(part), part["SUGGESTED_THRESHOLD"]) == ((7, 0, 2), None)
    assert "may be too good" in part["page"]


def test_a_filter_on_a_layer_without_a_record_is_reported(score, detections):
    results = score(f"{as_released(detections)}|layername=sites|subset=fid <= 7")
    assert (counts(results), results["SUGGESTED_THRESHOLD"]) == ((7, 0, 2), None)
    assert "Only the selected or filtered part" in results["page"]


@pytest.mark.parametrize("output", ["memory:", "found.shp", "found.kml", "found.csv"])
def test_sites_beyond_the_searched_ground_are_not_missed(score, run, dtm, log, tmp_path, output):
    west = f"{landscape.WEST},{landscape.WEST + 128},{landscape.NORTH - 240},{landscape.NORTH}"
    found = run("detect", INPUT=dtm, AREA=west, OUTPUT=output if ":" in output else tmp_path / output)
    results = score(found["OUTPUT"])
    assert (results["KNOWN"] + results["NEW"], results["MISSED"]) == (found["COUNT"], 1)
    assert results["NEW_PER_KM2"] == pytest.approx(results["NEW"] / 0.03072, rel=0.01)
    assert results["NEW"] > 0
    assert re.search(rf"leave out {8 - results['KNOWN']} recorded sites? outside the searched area", str(log))
    assert "corrected" not in str(log)


def test_a_surveyed_area_counts_as_far_as_it_was_searched(score, detections, inventory, tmp_path):
    add_row(inventory, point(900, 100), {"class": "barrow"})
    results = score(detections, SURVEYED=write_layer(tmp_path / "s.gpkg", [(box(0, 0, 1000, 1000), {})]))
    assert (counts(results), results["NEW_PER_KM2"]) == ((7, 3, 2), pytest.approx(3 / 0.072))


def test_a_small_gap_in_the_data_excuses_no_miss_and_a_large_one_does(run, colour_model, tmp_path):
    picture = support.dark_picture(200, 200).astype(np.float32)
    picture[0, 10:20, 20:30] = 255
    picture[:, 96:112, 32:48] = picture[:, 100:180, 100:180] = np.nan
    image = landscape.write_raster(tmp_path / "i.tif", picture)
    found = run("detect", INPUT=image, MODEL=colour_model, OUTPUT="memory:")["OUTPUT"]
    known = write_layer(tmp_path / "k.gpkg", [(point(20, 52), {"name": "small"}), (point(70, 70), {})])
    rows = read_layer(run("evaluate", INPUT=found, REFERENCE=known, OUTPUT=tmp_path / "o.gpkg")["OUTPUT"])
    assert [row["name"] for row in rows if row["status"] == "missed"] == ["small"]


def test_the_suggested_threshold_gives_what_it_promises(score, run, dtm, detections):
    first = score(detections)
    found = run("detect", INPUT=dtm, THRESHOLD=first["SUGGESTED_THRESHOLD"], OUTPUT="memory:")["OUTPUT"]
    again = score(found)
    assert counts(again) == (7, 0, 2)
    assert f"Searching with it gives precision 1.000, recall 0.778 and F1 {again['F1']:.3f}" in first["page"]


@pytest.fixture
def colours(run, colour_model, tmp_path):
    """Detects a mound and a wood, which the inventory has too."""
    picture = support.dark_picture(80, 80)
    picture[0, 10:20, 20:30] = picture[1, 40:60, 20:60] = 255
    image = landscape.write_raster(tmp_path / "i.tif", picture)
    write_layer(
        tmp_path / "k.gpkg",
        [(box(10, 5, 5, 5), {"class": "mound"}), (box(10, 20, 20, 5), {"class": "vegetation"})],
    )
    return lambda **options: run("detect", INPUT=image, MODEL=colour_model, OUTPUT="memory:", **options)[
        "OUTPUT"
    ]


@pytest.mark.parametrize(
    ("threshold", "only", "reason"),
    [(0.5, "", "outlines of areas (vegetation)"), (0.3, "mound", "Below 0.5"), (0.5, "mound", "")],
)
def test_no_threshold_is_suggested_where_it_changes_outlines(
    score, colours, tmp_path, threshold, only, reason
):
    results = score(colours(THRESHOLD=threshold), REFERENCE=tmp_path / "k.gpkg", ONLY_CLASS=only)
    assert (results["SUGGESTED_THRESHOLD"] is None) == bool(reason)
    assert (reason or "Suggested threshold") in results["page"]


def test_background_is_in_the_mean_iou_only_with_a_surveyed_area(score, colours, log, tmp_path):
    found, known = colours(), tmp_path / "k.gpkg"
    plain = score(found, REFERENCE=known)
    assert (plain["MEAN_IOU"], plain["MEAN_CLASS_IOU"]) == pytest.approx((0.75, 0.75))
    surveyed = score(
        found, REFERENCE=known, SURVEYED=write_layer(tmp_path / "s.gpkg", [(box(0, 0, 40, 40), {})])
    )
    assert (surveyed["MEAN_IOU"], surveyed["MEAN_CLASS_IOU"]) == pytest.approx(
        ((1.5 + 1375 / 1475) / 3, 0.75)
    )
    for results, words in ((plain, "0.750, without background"), (surveyed, "0.811, with background")):
        assert words in results["page"]
        assert words in str(log)


def test_the_report_names_the_run_and_the_classes_that_the_model_lacks(score, detections, inventory):
    add_row(inventory, point(200, 200), {"class": "church"})
    page = score(detections)["page"]
    assert "so their sites count as missed: church." in page
    assert "The bundled model (SHA-256 " in page
    assert "church" not in score(detections, ONLY_CLASS="barrow")["page"]
