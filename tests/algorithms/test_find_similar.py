"""archaeo:findsimilar on made-up ground. Most tests share one raster, whose features are computed once."""

import json
import math
import os
import re
import shutil
import struct
from itertools import count

import numpy as np
import pytest
from osgeo import gdal, ogr
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.algorithms.support.engine_settings import feature_cache
from archaeo_detect_plugin.core.card import CARD_KEY, read_card
from archaeo_detect_plugin.workflows.similar import run as workflow
from archaeo_detect_plugin.workflows.similar.feature_cache import (
    MOST_BYTES,
    RasterFeatures,
    cache_bytes,
    trim_cache,
)
from tests import bunkers, landscape, support
from tests.bunkers import BUNKERS, CRATERS, EXAMPLES, MOUNDS, OTHERS, RADIUS, places, write_points
from tests.support import read_layer
from tests.tiles import km2_by_status, write_tiles


@pytest.fixture(scope="module")
def search(run, weights, bunker_dtm, tmp_path_factory):
    """By default, three bunkers lead to the five others."""
    folder, numbers = tmp_path_factory.mktemp("similar"), count()
    usual = {"EXAMPLES": write_points(folder / "examples.gpkg"), "RADIUS": RADIUS, "COUNT": len(OTHERS)}

    def search(log=None, **changes):
        raster = {} if "FOLDER" in changes else {"INPUT": bunker_dtm}
        output = {"OUTPUT": folder / f"{next(numbers)}.gpkg"}
        return run("findsimilar", log, **{**raster, **usual, **output, **changes})["OUTPUT"]

    return search


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """`first` writes it."""
    return tmp_path_factory.mktemp("saved") / "bunkers.safetensors"


@pytest.fixture(scope="module")
def first(search, model):
    return search(COUNT=12, OUTPUT_MODEL=model)


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    write_tiles(folder, bunkers.heights())
    return folder


def assert_agree(source, expected, wanted):
    """In outline, measurements and confidence, at each of the wanted places."""
    rows, expected_rows = (
        {bunkers.nearest(row): row for row in read_layer(own)} for own in (source, expected)
    )
    for place in wanted:
        row, other = rows[place], expected_rows[place]
        assert row["shape"].SymDifference(other["shape"]).GetArea() < 0.05 * other["area_m2"]
        assert row["relief_m"] == pytest.approx(other["relief_m"], abs=0.05)
        assert row["confidence"] == pytest.approx(other["confidence"], abs=0.01)


def cached_files():
    return {(path, path.stat().st_mtime_ns) for path in feature_cache().rglob("*.safetensors")}


def test_an_unknown_shape_is_found_at_other_angles_and_measured(first):
    rows = read_layer(first)
    assert len(rows) == 12
    assert set(places(first)[:5]) == set(OTHERS)
    assert [row["confidence"] for row in rows] == sorted((row["confidence"] for row in rows), reverse=True)
    assert rows[0]["confidence"] < 1
    for row in rows[:5]:
        assert row["class"] == "bunker"
        assert row["relief_m"] == pytest.approx(bunkers.HEIGHT, abs=0.15)
        assert row["area_m2"] == pytest.approx(bunkers.LENGTH * bunkers.WIDTH, rel=0.25)
        east, south = bunkers.nearest(row)
        angle = math.radians(BUNKERS[east, south])
        along, across = 7.5 * np.exp(1j * angle), 6j * np.exp(1j * angle)
        ends = (bunkers.point((east + step.real, south + step.imag)) for step in (along, across))
        assert [row["shape"].Contains(ogr.CreateGeometryFromWkt(end)) for end in ends] == [True, False]


def test_the_examples_are_not_reported(first):
    for place in EXAMPLES:
        example = ogr.CreateGeometryFromWkt(bunkers.point(place))
        assert min(row["shape"].Centroid().Distance(example) for row in read_layer(first)) > RADIUS


def test_polygons_in_another_crs_need_no_radius(search, tmp_path):
    outlines = (ogr.CreateGeometryFromWkt(bunkers.point(place)).Buffer(RADIUS) for place in EXAMPLES)
    layer = support.write_layer(
        tmp_path / "drawn.gpkg", [(own.ExportToWkt(), {}) for own in outlines], "EPSG:4326"
    )
    assert set(places(search(EXAMPLES=layer, RADIUS=None))) == set(OTHERS)


def test_a_table_gives_places_and_radii_and_useless_rows_are_named(search, tmp_path, log):
    lines = ["{},{},7".format(*bunkers.position(*place)) for place in [*EXAMPLES, (-300, 30)]]
    (tmp_path / "sites.csv").write_text("\n".join(["x,y,r", *lines]))
    found = search(log, EXAMPLES=tmp_path / "sites.csv", RADIUS=None, RADIUS_FIELD="r")
    assert set(places(found)) == set(OTHERS)
    assert "These examples lie outside the raster: row 5. They are left out." in str(log)


def test_two_classes_are_sought_at_once(search, tmp_path):
    found = search(EXAMPLES=write_points(tmp_path / "two.gpkg", crater=CRATERS[:2]), COUNT=7)
    classes = {bunkers.nearest(row): row["class"] for row in read_layer(found)}
    assert classes == dict.fromkeys(OTHERS, "bunker") | dict.fromkeys(CRATERS[2:], "crater")


def test_counter_examples_push_their_like_down(search, tmp_path):
    """One example is a mound by mistake."""

    def best_mound(**others):
        examples = write_points(tmp_path / f"{len(others)}.gpkg", [EXAMPLES[1], MOUNDS[0]], **others)
        rows = read_layer(search(EXAMPLES=examples, COUNT=15))
        return max((row["confidence"] for row in rows if bunkers.nearest(row) == MOUNDS[3]), default=0)

    assert best_mound(background=MOUNDS[1:3]) < best_mound()


@pytest.fixture
def reviewed(first, tmp_path):
    """Three bunkers are accepted, and two false alarms rejected."""
    verdicts = {0: "accepted", 1: "accepted", 2: "accepted", 5: "rejected", 6: "rejected"}
    path = shutil.copy(first, tmp_path / "reviewed.gpkg")
    return support.edit_layer(path, {row: {"verdict": verdict} for row, verdict in verdicts.items()})


def test_a_review_gives_the_examples_of_the_next_search(search, reviewed, tmp_path):
    found = search(EXAMPLES=reviewed, RADIUS=None, OUTPUT_MODEL=tmp_path / "next.safetensors")
    assert set(places(found)) == set(BUNKERS) - set(places(reviewed)[:3])
    training = read_card(tmp_path / "next.safetensors").training
    assert (training["examples"], training["counter_examples"]) == (3, 2)


def test_detections_without_verdicts_get_a_warning(search, first, square, log):
    with pytest.raises(QgsProcessingException, match="outside the raster"):
        search(log, INPUT=square, EXAMPLES=first)
    assert "holds detections without verdicts, so all of them count as examples" in str(log)


def test_a_review_of_the_result_can_train_a_model(run, short_epochs, bunker_dtm, reviewed, tmp_path):
    given = {"INPUT": [bunker_dtm], "LABELS": reviewed, "CLASS_FIELD": "class", "EPOCHS": 1}
    run("train", **given, OUTPUT=tmp_path / "trained.safetensors")
    card = read_card(tmp_path / "trained.safetensors")
    assert "bunker" in [entry.name for entry in card.classes]
    assert not card.is_by_example


def test_a_saved_search_cannot_be_fine_tuned(run, bunker_dtm, reviewed, model, tmp_path):
    with pytest.raises(QgsProcessingException, match="saved search by example, which cannot be fine-tuned"):
        run("train", INPUT=[bunker_dtm], LABELS=reviewed, START_FROM=model, OUTPUT=tmp_path / "m.safetensors")


def test_a_saved_search_gives_the_same_finds_in_detect_and_survey(
    run, first, model, bunker_dtm, tiles, tmp_path
):
    detected = run("detect", INPUT=bunker_dtm, MODEL=model, OUTPUT=tmp_path / "detected.gpkg")["OUTPUT"]
    surveyed = run("survey", FOLDER=tiles, MODEL=model, OUTPUT=tmp_path / "surveyed.gpkg")["OUTPUT"]
    confident = [bunkers.nearest(row) for row in read_layer(first) if row["confidence"] >= 0.5]
    assert bunkers.ON_THE_SEAM in confident
    for source in (detected, surveyed):
        assert sorted(places(source)) == sorted([*confident, *EXAMPLES])
        assert_agree(source, first, confident)


def test_a_saved_search_holds_no_places_or_paths(first, model):
    content = model.read_bytes()
    header = json.loads(content[8 : 8 + struct.unpack("<Q", content[:8])[0]])
    card = header.pop("__metadata__")[CARD_KEY]
    assert not re.search(r"[/\\]|\.tif|\.gpkg|\b(500|665)\d{3,4}\b", card)
    # Nothing has a row for each example, or is a picture.
    own = {name: entry["shape"] for name, entry in header.items() if not name.startswith("encoder.")}
    assert all(len(shape) <= 2 and len(EXAMPLES) not in shape for shape in own.values()), own


def test_a_folder_gives_what_its_mosaic_gives(search, first, tiles):
    assert_agree(search(FOLDER=tiles), first, OTHERS)


def test_a_damaged_tile_is_named_and_the_rest_is_searched(search, tiles, tmp_path):
    folder = shutil.copytree(tiles, tmp_path / "tiles")
    damaged = folder / "row0" / "0_0.tif"
    damaged.write_bytes(damaged.read_bytes()[:2000])
    outputs = {"OUTPUT": tmp_path / "found.gpkg", "OUTPUT_COVERAGE": tmp_path / "coverage.gpkg"}
    examples = write_points(tmp_path / "east.gpkg", [(130, 32), (135, 80)])
    with pytest.raises(QgsProcessingException, match=r"incomplete.*0_0\.tif.*All the rest is in"):
        search(FOLDER=folder, EXAMPLES=examples, **outputs)
    assert {(35, 140), (140, 138)} <= set(places(outputs["OUTPUT"]))
    assert km2_by_status(outputs["OUTPUT_COVERAGE"])["unreadable"] > 0


def test_an_area_limits_the_finds_but_not_the_examples(search):
    (west, south), (east, north) = bunkers.position(0, 168), bunkers.position(100, 60)
    found = search(AREA=f"{west},{east},{south},{north}", COUNT=8)
    assert set(places(found)[:3]) == {(32, 75), bunkers.ON_THE_SEAM, (35, 140)}
    for x, y in (row["shape"].Centroid().GetPoint_2D() for row in read_layer(found)):
        assert west <= x <= east
        assert south <= y <= north


def test_a_raster_in_degrees_is_measured_in_metres(search, bunker_dtm, tmp_path):
    options = {"dstSRS": "EPSG:4326", "resampleAlg": "bilinear", "dstNodata": -9999}
    gdal.Warp(str(tmp_path / "degrees.tif"), str(bunker_dtm), **options).Close()
    found = search(INPUT=tmp_path / "degrees.tif", COUNT=8)
    areas_m2 = {bunkers.nearest(row, "EPSG:4326"): row["area_m2"] for row in read_layer(found)}
    assert [areas_m2.get(place) for place in OTHERS] == pytest.approx([145] * len(OTHERS), rel=0.1)


def test_symbols_are_found_on_a_colour_map(search, tmp_path):
    picture = np.random.default_rng(0).integers(200, 240, (3, *bunkers.SHAPE), np.uint8)
    for band, own in ((2, BUNKERS), (0, MOUNDS + CRATERS)):
        for east, south in own:
            for channel in {0, 1, 2} - {band}:
                support.disc(picture, channel, 2 * south, 2 * east, 2 * RADIUS, 30)
    found = search(INPUT=bunkers.write(tmp_path / "map.tif", picture))
    assert set(places(found)) == set(OTHERS)
    assert "relief_m" not in read_layer(found)[0]


def test_in_a_hillshade_a_pit_is_no_mound(search, bunker_dtm, tmp_path, log):
    gdal.DEMProcessing(str(tmp_path / "shade.tif"), str(bunker_dtm), "hillshade", computeEdges=True).Close()
    found = search(log, INPUT=tmp_path / "shade.tif", EXAMPLES=write_points(tmp_path / "e.gpkg", MOUNDS[:2]))
    assert "The light in this picture comes from one side" in str(log)
    assert set(places(found)[:2]) == set(MOUNDS[2:])
    assert not set(places(found)) & set(CRATERS)


@pytest.mark.parametrize("width_m", [3, 150])
def test_very_small_and_very_large_sites(search, tmp_path, width_m):
    """The same ground, shrunk or stretched about the landscape's corner."""
    scale = width_m / (2 * RADIUS)
    transform = landscape.WEST, landscape.CELL * scale, 0, landscape.NORTH, 0, -landscape.CELL * scale
    raster = landscape.write_raster(tmp_path / "scaled.tif", bunkers.heights() * min(1, scale), transform)
    points = [(support.point(east * scale, south * scale), {}) for east, south in EXAMPLES]
    found = search(
        INPUT=raster, EXAMPLES=support.write_layer(tmp_path / "e.gpkg", points), RADIUS=width_m / 2
    )
    centres = np.array([support.place(row) for row in read_layer(found)]) / scale
    for place in OTHERS:
        assert np.hypot(*(centres - place).T).min() < RADIUS / 2


def test_a_narrow_strip_is_searched(search, tmp_path):
    heights = bunkers.heights()
    heights[:46] = heights[76:] = np.nan
    strip = bunkers.write(tmp_path / "strip.tif", heights, nodata=np.nan)
    found = search(INPUT=strip, EXAMPLES=write_points(tmp_path / "e.gpkg", EXAMPLES[:1]))
    assert places(found)[0] in EXAMPLES[1:]


def with_hole(heights):
    heights[30:90, 30:90] = np.nan
    return heights


@pytest.mark.parametrize(
    ("change", "place", "radius", "message"),
    [
        (
            np.copy,
            (-500, 30),
            RADIUS,
            "No example can be used. These examples lie outside the raster: feature 1",
        ),
        (with_hole, (30, 30), RADIUS, "These examples lie where the raster has no data: feature 1"),
        (np.copy, (30, 30), None, "need a radius, and these have none: feature 1. Set RADIUS"),
        (np.copy, (30, 30), 0.1, "must be 1 to 1000 m across"),
        (np.ones_like, (30, 30), RADIUS, "These examples lie where the raster is only flat fill or water"),
        (
            lambda heights: heights[:24, :24],
            (6, 6),
            RADIUS,
            "too little data to search for sites of this size",
        ),
    ],
    ids=["outside", "nodata", "no radius", "tiny radius", "flat", "tiny raster"],
)
def test_what_cannot_be_searched_gets_a_clear_message(search, tmp_path, change, place, radius, message):
    raster = bunkers.write(tmp_path / "dtm.tif", change(bunkers.heights()), nodata=np.nan)
    with pytest.raises(QgsProcessingException, match=message):
        search(INPUT=raster, EXAMPLES=write_points(tmp_path / "e.gpkg", [place]), RADIUS=radius)


def test_features_are_computed_again_only_when_the_raster_has_changed(search, tmp_path):
    heights = bunkers.heights()[:112, :300]
    given = {"INPUT": bunkers.write(tmp_path / "dtm.tif", heights), "COUNT": 1}
    search(**given, EXAMPLES=write_points(tmp_path / "first.gpkg", EXAMPLES[1:]))
    before, examples = cached_files(), write_points(tmp_path / "second.gpkg", EXAMPLES[:2])
    assert places(search(**given, EXAMPLES=examples)) == [EXAMPLES[2]]
    assert cached_files() == before

    heights[:, 220:] = landscape.heights((), *heights.shape)[:, 220:]
    bunkers.write(given["INPUT"], heights)
    assert places(search(**given, EXAMPLES=examples)) != [EXAMPLES[2]]


def test_the_cache_drops_the_rasters_that_were_used_longest_ago(tmp_path):
    kept = [RasterFeatures(tmp_path, name) for name in "abc"]
    for features, last_used in zip(kept, (3000, 1000, 2000), strict=True):
        features.statistics.write_bytes(bytes(100))
        os.utime(features.folder / "used", (last_used, last_used))
    trim_cache(tmp_path, 250)
    assert [features.folder.exists() for features in kept] == [True, False, True]
    assert cache_bytes(tmp_path) == 200
    trim_cache(tmp_path, 0)
    assert not any(tmp_path.iterdir())


def test_a_large_region_is_searched_whole_and_kept_in_part(search, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(workflow, "MOST_BLOCKS", 1)
    monkeypatch.setattr(workflow, "_BLOCKS_A_BATCH", 2)
    stale = RasterFeatures(feature_cache(), "another raster")
    with stale.statistics.open("wb") as file:
        file.truncate(MOST_BYTES)
    assert sorted(places(search())) == sorted(OTHERS)
    assert len(list(feature_cache().rglob("block_*.safetensors"))) == 1
    assert not stale.folder.exists()


def test_a_cancelled_search_writes_nothing_and_spoils_no_later_one(search, first, tmp_path, log):
    log.progressChanged.connect(lambda percent: log.cancel() if percent else None)
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        search(log, OUTPUT=tmp_path / "found.gpkg", OUTPUT_MODEL=tmp_path / "search.safetensors")
    assert not any(tmp_path.iterdir())
    assert_agree(search(), first, OTHERS)
