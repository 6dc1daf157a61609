import math
import re

import numpy as np
import pytest
from osgeo import gdal, ogr
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.core.grid import Grid, Window
from archaeo_detect_plugin.core.patches import Lattice
from tests import landscape
from tests.landscape import NORTH, WEST, write_raster
from tests.support import DATA, box, dark_picture, disc, needs_real_data, place, read_layer


def test_polygons_sit_exactly_on_their_pixels(run, square, colour_model, tmp_path):
    results = run(
        "detect",
        INPUT=square,
        MODEL=colour_model,
        OUTPUT=tmp_path / "o.gpkg",
        OUTPUT_CLASSES=tmp_path / "c.tif",
        OUTPUT_PROBABILITY=tmp_path / "p.tif",
    )
    (found,) = read_layer(results["OUTPUT"])
    shape = found.pop("shape")
    assert shape.SymDifference(ogr.CreateGeometryFromWkt(box(10, 5, 5, 5))).IsEmpty()
    assert shape.GetSpatialReference().GetAuthorityCode(None) == "32633"
    assert re.fullmatch("[A-Z][A-Z2-7]{4}-[A-Z2-7]{5}", found.pop("id"))
    assert found == {
        "class": "mound",
        "confidence": pytest.approx(1, abs=1e-3),
        "area_m2": 25,
        "diameter_m": 5.64,
    }
    assert (results["COUNT"], results["SEARCHED_KM2"]) == (1, pytest.approx(0.0012))
    expected = np.zeros((60, 80))
    expected[10:20, 20:30] = 1
    with (
        gdal.Open(results["OUTPUT_CLASSES"]) as classes,
        gdal.Open(results["OUTPUT_PROBABILITY"]) as probability,
    ):
        assert classes.GetGeoTransform() == probability.GetGeoTransform() == (WEST, 0.5, 0, NORTH, 0, -0.5)
        np.testing.assert_array_equal(classes.ReadAsArray(), expected)
        np.testing.assert_allclose(probability.ReadAsArray(), [expected, 0 * expected], atol=0.01)


def test_objects_across_blocks_are_whole(run, colour_model, tmp_path):
    west, north = 499_136.0, 6_650_096.0
    lattice = Lattice.on_map(64, Grid(west, north, 0.5, 0.5, 1536, 1536))
    assert next(lattice.blocks(Window(0, 0, 1536, 1536))).core == Window(0, 0, 1336, 1352)
    picture = dark_picture(1536, 1536)
    picture[0, 1326:1346, 1342:1362] = 255
    disc(picture, 0, 500, 1340, 16)
    disc(picture, 0, 500, 1368, 16)
    picture[1, 1136:1516, 1136:1516] = 255
    picture[1, 1156:1496, 1156:1496] = 0
    results = run(
        "detect",
        INPUT=write_raster(tmp_path / "i.tif", picture, (west, 0.5, 0, north, 0, -0.5)),
        MODEL=colour_model,
        OUTPUT=tmp_path / "o.gpkg",
        OUTPUT_CLASSES=tmp_path / "c.tif",
    )
    found = sorted(read_layer(results["OUTPUT"]), key=lambda row: row["area_m2"])
    assert [row["class"] for row in found] == ["mound"] * 3 + ["vegetation"]
    assert all(row["shape"].IsValid() for row in found)
    assert (found[0]["area_m2"], found[0]["shape"].GetGeometryRef(0).GetPointCount()) == (100, 5)
    assert sorted(place(row) for row in found[1:3]) == [
        pytest.approx((west - WEST + 670, NORTH - north + 250), abs=0.5),
        pytest.approx((west - WEST + 684, NORTH - north + 250), abs=0.5),
    ]
    assert (found[3]["area_m2"], found[3]["shape"].GetGeometryCount()) == ((380**2 - 340**2) / 4, 2)
    with gdal.Open(results["OUTPUT_CLASSES"]) as classes:
        assert np.count_nonzero(classes.ReadAsArray()) / 4 == sum(row["area_m2"] for row in found)


def test_threshold_least_area_and_area(run, colour_model, tmp_path):
    picture = dark_picture(100, 400)
    picture[0, 10:30, 10:30] = 255
    picture[0, 50:54, 10:14] = 255
    picture[0, 10:30, 50:70] = 140  # a probability of 0.73
    picture[0, 10:30, 186:206] = 255  # its centre is in the area
    picture[0, 50:70, 196:216] = 255  # its centre is not
    picture[1, 80:90, 100:400] = 255
    image = write_raster(tmp_path / "i.tif", picture)

    def areas(**options):
        return sorted(
            feature["area_m2"]
            for feature in run(
                "detect", INPUT=image, MODEL=colour_model, OUTPUT="TEMPORARY_OUTPUT", **options
            )["OUTPUT"].getFeatures()
        )

    assert areas() == [4, 100, 100, 100, 100, 750]
    assert areas(THRESHOLD=0.8, MIN_AREA=5, AREA=f"{WEST},{WEST + 100},{NORTH - 50},{NORTH}") == [
        100,
        100,
        250,
    ]


def test_the_bundled_model_on_a_landscape(run, dtm, tmp_path, log):
    found = read_layer(run("detect", log, INPUT=dtm, OUTPUT=tmp_path / "o.gpkg")["OUTPUT"])
    assert len(found) == len(landscape.SITES)
    assert [row["confidence"] for row in found] == sorted((row["confidence"] for row in found), reverse=True)
    for site in landscape.SITES:
        (row,) = (row for row in found if math.dist(place(row), (site.east, site.south)) < 1.5)
        assert row["class"] == site.name
        assert row["diameter_m"] == pytest.approx(2 * site.radius, rel=0.2)
        if site.height:
            assert row["relief_m"] == pytest.approx(
                site.height if site.name == "barrow" else -site.height, rel=0.2
            )
    assert "Running on " in str(log)
    assert log.progress() == 100


def test_nodata_and_edges_neither_make_nor_hide_sites(run, tmp_path):
    sites = landscape.Site("barrow", 9.5, 60, 8, 1.3), landscape.Site("barrow", 100, 100, 8, 1.3)
    heights = landscape.heights(sites)
    rows, columns = np.mgrid[:480, :600]
    holes = (rows + 2 * columns > 1400) | (np.hypot(rows - 200, columns - 232) < 15)
    for row, column, radius in ((100, 500, 10), (300, 100, 6), (250, 480, 22), (400, 300, 12)):
        holes |= np.hypot(rows - row, columns - column) < radius
    heights[holes] = -9999
    results = run(
        "detect",
        INPUT=write_raster(tmp_path / "i.tif", heights, nodata=-9999),
        OUTPUT=tmp_path / "o.gpkg",
        OUTPUT_CLASSES=tmp_path / "c.tif",
    )
    assert sorted(map(place, read_layer(results["OUTPUT"]))) == [
        pytest.approx((site.east, site.south), abs=1.5) for site in sites
    ]
    with gdal.Open(results["OUTPUT_CLASSES"]) as classes:
        np.testing.assert_array_equal(classes.ReadAsArray() == 255, holes)


@pytest.mark.parametrize("shape", [(37, 41), (100, 3000)])
def test_odd_sizes(run, tmp_path, shape):
    heights = landscape.heights((landscape.Site("bomb_crater", 10, 9, 4, 1.5),), *shape)
    (found,) = read_layer(
        run("detect", INPUT=write_raster(tmp_path / "i.tif", heights), OUTPUT=tmp_path / "o.gpkg")["OUTPUT"]
    )
    assert place(found) == pytest.approx((10, 9), abs=1)


def test_flat_ground_has_no_sites_and_says_why(run, tmp_path, log):
    assert (
        run(
            "detect",
            log,
            INPUT=write_raster(tmp_path / "i.tif", np.full((200, 200), 7, np.int16)),
            OUTPUT="memory:",
        )["COUNT"]
        == 0
    )
    assert "same value" in str(log)


def _hillshade(folder, dtm, scale=None):
    shade = gdal.DEMProcessing("", str(dtm), "hillshade", format="MEM", computeEdges=True).ReadAsArray()
    return {"INPUT": write_raster(folder / "i.tif", shade if scale is None else np.float32(shade * scale))}


def _truncated(folder, dtm):
    (folder / "i.tif").write_bytes(dtm.read_bytes()[:700_000])
    return {"INPUT": folder / "i.tif"}


def _model(folder, content):
    (folder / "m.safetensors").write_bytes(content)
    return {"MODEL": folder / "m.safetensors"}


def _raster(values, **options):
    return lambda folder, dtm: {"INPUT": write_raster(folder / "i.tif", values, **options)}


HEIGHTS = landscape.heights()
REFUSED = {
    "hillshade": (_hillshade, "looks like a hillshade"),
    "float hillshade": (lambda folder, dtm: _hillshade(folder, dtm, 1.0001), "looks like a hillshade"),
    "hillshade from 0 to 1": (lambda folder, dtm: _hillshade(folder, dtm, 1 / 255), "looks like a hillshade"),
    "openness": (
        _raster(np.float32(88 + np.sin(np.arange(600) / 3) + np.cos(np.arange(480) / 2.3)[:, None])),
        "another picture",
    ),
    "photograph": (_raster(dark_picture(50, 50)), "a photograph"),
    "coarse": (_raster(HEIGHTS, transform=(WEST, 10, 0, NORTH, 0, -10)), "cells of 10 m.*too coarse"),
    "decimetres": (_raster(np.int16(HEIGHTS * 10)), "whole numbers.*HEIGHT_FACTOR"),
    "feet": (
        _raster(HEIGHTS, transform=(1e6, 1.64, 0, 2e5, 0, -1.64), crs="EPSG:2263"),
        "foot.*HEIGHT_FACTOR",
    ),
    "wrong CRS": (_raster(HEIGHTS, crs="EPSG:4326"), "do not fit the CRS"),
    "one cell": (_raster(HEIGHTS[:1, :1]), "too small"),
    "empty": (_raster(HEIGHTS * np.nan), "has no data"),
    "truncated": (_truncated, "damaged or incomplete"),
    "missing": (lambda folder, dtm: {"INPUT": folder / "none.tif"}, "INPUT.*check that the path"),
    "area elsewhere": (lambda *_: {"AREA": "0,10,0,10"}, "area lies outside"),
    "foreign model": (lambda folder, dtm: _model(folder, b"PK\3\4 a zip"), "not an Archaeo Detect model"),
    "misspelt": (lambda *_: {"TRESHOLD": 0.5}, "no parameter TRESHOLD. Did you mean THRESHOLD"),
    "percent": (lambda *_: {"THRESHOLD": 80}, "from 0.01 to 1"),
    "device": (lambda *_: {"DEVICE": "gpu"}, "auto, cpu, cuda, mps"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_right_is_refused(run, dtm, tmp_path, case):
    make, cause = REFUSED[case]
    with pytest.raises(QgsProcessingException, match=cause):
        run(
            "detect",
            **{"INPUT": dtm, **make(tmp_path, dtm)},
            OUTPUT=tmp_path / "out" / "o.gpkg",
            OUTPUT_CLASSES=tmp_path / "out" / "c.tif",
        )
    assert not list(tmp_path.glob("out/*"))


def test_the_wrong_band_count_is_refused(run, dtm, colour_model):
    with pytest.raises(QgsProcessingException, match=r"3 band.*has 1"):
        run("detect", INPUT=dtm, MODEL=colour_model, OUTPUT="memory:")


@needs_real_data
@pytest.mark.parametrize(
    ("folder", "inventory", "name", "tolerance", "score", "least"),
    [
        ("laboreiro-mounds", "mounds", "barrow", 7.5, "F1", 0.7),
        ("marburg-craters", "craters", "bomb_crater", 5, "KNOWN", 3),
    ],
)
def test_real_sites(run, folder, inventory, name, tolerance, score, least):
    found = run("detect", INPUT=DATA / folder / "dtm.tif", OUTPUT="memory:")["OUTPUT"]
    reference = DATA / folder / f"{inventory}.geojson"
    assert (
        run(
            "evaluate",
            INPUT=found,
            REFERENCE=reference,
            ONLY_CLASS=name,
            TOLERANCE=tolerance,
            OUTPUT="memory:",
        )[score]
        >= least
    )
