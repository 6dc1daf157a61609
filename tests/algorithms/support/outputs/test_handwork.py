"""A rerun reverts nothing that was done to its result by hand."""

from contextlib import contextmanager

import pytest
from osgeo import gdal, ogr
from qgis.core import QgsVectorLayer

from archaeo_detect_plugin.algorithms.support.outputs.destinations import LAYER_FORMATS
from archaeo_detect_plugin.algorithms.support.search.record import record_of
from tests import support
from tests.landscape import NORTH, WEST, write_raster
from tests.support import edit_layer, place, read_layer

# The middles of four squares, each 5 m across, in metres east and south.
A, B, C, D = PLACES = [(east + 2.5, 7.5) for east in (5, 20, 35, 50)]


def squares(path, places=PLACES, transform=(WEST, 0.5, 0, NORTH, 0, -0.5), **options):
    picture = support.dark_picture(60, 130)
    for east, _ in places:
        picture[0, 10:20, int(2 * east) - 5 : int(2 * east) + 5] = 255
    return write_raster(path, picture, transform, **options)


@pytest.fixture
def detect(run, colour_model, tmp_path_factory, log):
    raster = squares(tmp_path_factory.mktemp("squares") / "squares.tif")
    return lambda output, **options: run(
        "detect", log, **{"INPUT": raster, "MODEL": colour_model, "OUTPUT": output, **options}
    )["OUTPUT"]


@contextmanager
def editing(path):
    """The layer, and its features by their places."""
    with ogr.Open(str(path), 1) as dataset:
        layer = dataset.GetLayer(0)
        yield layer, {place({"shape": row.GetGeometryRef()}): row for row in layer}


def box(east, south, width, height):
    return ogr.CreateGeometryFromWkt(support.box(east, south, width, height))


def add(layer, like, shape):
    feature = like.Clone()
    feature.SetFID(-1)
    feature.SetGeometry(shape)
    layer.CreateFeature(feature)


def summary(path):
    return sorted((*place(row), row["shape"].GetArea(), row["class"]) for row in read_layer(path))


def backups(folder):
    return sorted(folder.glob("*.reviewed-*"))


def correct(path):
    """A is moved clear of its place, B gets another class, and C is deleted."""
    with editing(path) as (layer, rows):
        rows[A].SetGeometry(box(5, 20, 4, 6))
        rows[B]["class"] = "=cairn"
        layer.SetFeature(rows[A])
        layer.SetFeature(rows[B])
        layer.DeleteFeature(rows[C].GetFID())
    return [(7, 23, 24, "mound"), (*B, 25, "=cairn"), (*D, 25, "mound")]


@pytest.mark.parametrize("suffix", ["gpkg", "sqlite", "shp", "geojson"])
def test_outlines_classes_and_deletions_outlive_reruns(detect, tmp_path, log, suffix):
    expected = correct(path := detect(tmp_path / f"o.{suffix}"))
    for _ in range(2):
        assert summary(detect(path)) == expected
        assert all(row["confidence"] for row in read_layer(path))
    assert summary(backups(tmp_path)[0]) == expected
    assert "Left out 1 detection that" in str(log)
    assert "RESTORE_DELETED" in str(log)
    for restore in True, False:
        assert summary(detect(path, RESTORE_DELETED=restore)) == sorted([*expected, (*C, 25, "mound")])


def test_they_outlive_a_run_that_finds_nothing_and_another_survey_of_the_ground(detect, tmp_path):
    expected = correct(path := detect(tmp_path / "o.gpkg"))
    assert summary(detect(path, MIN_AREA=100)) == expected[:2]
    shifted = squares(tmp_path / "shifted.tif", transform=(WEST + 1, 0.5, 0, NORTH, 0, -0.5))
    after = summary(detect(path, INPUT=shifted))
    assert after == [*expected[:2], (D[0] + 1, D[1], 25, "mound")]


def test_a_deletion_does_not_take_a_neighbour_with_it(detect, tmp_path):
    with editing(path := detect(tmp_path / "o.gpkg")) as (layer, rows):
        layer.DeleteFeature(rows[A].GetFID())
    joined = squares(tmp_path / "joined.tif", [(east, 0) for east in (7.5, 12.5, 17.5, 22.5)])
    assert summary(detect(path, INPUT=joined)) == [(15, 7.5, 100, "mound")]


def test_a_given_review_counts_the_same_but_a_filter_deletes_nothing(detect, tmp_path):
    expected = correct(path := detect(tmp_path / "o.gpkg"))
    assert summary(detect(tmp_path / "new.gpkg", REVIEWED=path)) == expected
    layer = QgsVectorLayer(path)
    layer.setSubsetString("class = '=cairn'")
    assert [row[-1] for row in summary(detect(tmp_path / "part.gpkg", REVIEWED=layer))] == [
        "mound",
        "=cairn",
        "mound",
        "mound",
    ]


def test_splits_copies_and_redrawn_sites_stay(detect, tmp_path):
    with editing(path := detect(tmp_path / "o.gpkg")) as (layer, rows):
        add(layer, rows[A], box(8, 5, 2, 5))
        rows[A].SetGeometry(box(5, 5, 3, 5))
        layer.SetFeature(rows[A])
        add(layer, rows[B], box(20, 20, 5, 5))
        layer.DeleteFeature(rows[C].GetFID())
        drawn = ogr.Feature(layer.GetLayerDefn())
        drawn["class"] = "kiln"
        add(layer, drawn, box(34, 4, 6, 6))
    expected = summary(path)
    for _ in range(2):
        assert summary(detect(path)) == expected


@pytest.mark.parametrize("change", ["area_m2", "confidence", "id", "copy", "vertex"])
def test_any_other_change_is_backed_up(detect, tmp_path, change):
    with editing(path := detect(tmp_path / "o.shp")) as (layer, rows):
        if change == "copy":
            add(layer, rows[A], rows[A].GetGeometryRef())
        elif change == "vertex":
            rows[A].SetGeometry(rows[A].GetGeometryRef().Difference(box(5, 5, 0.5, 0.5)))
        else:
            rows[A][change] = 0.25
        layer.SetFeature(rows[A])
    before = read_layer(path)
    assert len(read_layer(detect(path))) == 4
    (backup,) = backups(tmp_path)
    assert [{**row, "shape": None} for row in read_layer(backup)] == [
        {**row, "shape": None} for row in before
    ]
    assert len(record_of(QgsVectorLayer(str(backup))).detections) == 4


@pytest.mark.parametrize(
    ("suffix", "crs"),
    [
        *((suffix, "EPSG:27700") for suffix in LAYER_FORMATS),
        *(
            (suffix, "+proj=tmerc +lon_0=15.5 +x_0=500000 +ellps=GRS80")
            for suffix in ("shp", "geojson", "kml")
        ),
        ("geojson", 'LOCAL_CS["site grid",UNIT["metre",1]]'),
    ],
)
def test_an_untouched_result_is_replaced_without_a_backup(detect, tmp_path, suffix, crs):
    raster = squares(tmp_path / "i.tif", transform=(412_345.678, 0.5, 0, 142_345.678, 0, -0.5), crs=crs)
    for least_area, count in (100, 0), (1, 4), (2, 4):
        path = detect(tmp_path / f"o.{suffix}", INPUT=raster, MIN_AREA=least_area)
        assert QgsVectorLayer(path).featureCount() == count or (suffix, count) == ("kml", 0)
    assert backups(tmp_path) == []


@pytest.mark.parametrize("change", ["none", "corrected", "deleted", "other settings"])
def test_a_layer_of_the_first_release_is_backed_up_unless_it_comes_out_the_same(detect, tmp_path, change):
    path = tmp_path / "o.gpkg"
    gdal.VectorTranslate(str(path), detect(tmp_path / "first" / "o.gpkg")).Close()
    assert record_of(QgsVectorLayer(str(path))) is None
    if change == "corrected":
        correct(path)
    elif change == "deleted":
        with editing(path) as (layer, rows):
            layer.DeleteFeature(rows[D].GetFID())
    before = summary(path)
    after = summary(detect(path, MIN_AREA=100 if change == "other settings" else 1))
    assert [summary(backup) for backup in backups(tmp_path)] == ([] if change == "none" else [before])
    assert change != "corrected" or after[:2] == before[:2]


def test_a_note_with_control_characters_does_not_spoil_a_kml_file(detect, tmp_path):
    review = edit_layer(detect(tmp_path / "o.gpkg"), {0: {"verdict": "unsure", "note": "wet\x0bground"}})
    assert read_layer(detect(tmp_path / "o.kml", REVIEWED=review))[0]["note"] == "wet ground"
