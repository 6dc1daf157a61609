"""archaeo:survey against archaeo:detect on the mosaic of the same tiles."""

import gzip
import os
import re
import shutil
import zipfile

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.core.grid import Window
from tests import landscape, support
from tests.support import DATA, Log, needs_real_data, place, read_layer
from tests.tiles import CORNER, SHIFT, exactly, km2_by_status, write_tile, write_tiles

# Quicker than the usual shift, for tests that are not about the edges of blocks.
IN_ONE_BLOCK = 0, 0


def assert_finds_the_landscape(source, shift=SHIFT):
    found = [(row["class"], *np.subtract(place(row), (shift[0], -shift[1]))) for row in read_layer(source)]
    assert len(found) == len(landscape.SITES)
    for site in landscape.SITES:
        assert any(name == site.name and np.hypot(x - site.east, y - site.south) < 2 for name, x, y in found)


@pytest.fixture
def survey(run, tmp_path):
    def survey(**parameters):
        """The results, with the log and the count of blocks that had to be searched."""
        log = Log()
        outputs = {"OUTPUT": tmp_path / "found.gpkg", "OUTPUT_COVERAGE": tmp_path / "coverage.gpkg"}
        results = run("survey", log, **{"FOLDER": tmp_path / "tiles", **outputs, **parameters})
        searched = re.search(r"still to be searched: (\d+) of \d+", str(log))
        return {**results, "log": str(log), "searched": int(searched[1])}

    return survey


@pytest.fixture
def on_mosaic(run, tmp_path):
    def on_mosaic(tiles, **parameters):
        gdal.BuildVRT(str(tmp_path / "mosaic.vrt"), [str(tile) for tile in tiles], VRTNodata=-9999).Close()
        return run("detect", INPUT=tmp_path / "mosaic.vrt", OUTPUT=tmp_path / "mosaic.gpkg", **parameters)

    return on_mosaic


@pytest.mark.parametrize("cell", [0.5, 1.0, 0.25])
def test_it_equals_detect_on_the_mosaic(survey, on_mosaic, tmp_path, cell):
    heights = landscape.heights()
    heights = {0.5: heights, 1.0: heights[::2, ::2], 0.25: heights.repeat(2, 0).repeat(2, 1)}[cell]
    tiles = write_tiles(tmp_path / "tiles", heights, int(112 / cell), int(80 / cell), cell=cell)
    tiles.pop(2).unlink()
    surveyed, detected = survey(THRESHOLD=0.02), on_mosaic(tiles, THRESHOLD=0.02)
    assert surveyed["searched"] == 4
    assert exactly(surveyed["OUTPUT"]) == exactly(detected["OUTPUT"])
    assert surveyed["SEARCHED_KM2"] == pytest.approx(detected["SEARCHED_KM2"])
    on_corner = [
        row
        for row in read_layer(surveyed["OUTPUT"])
        if np.allclose(row["shape"].Centroid().GetPoint_2D(), CORNER, 0, 9)
    ]
    assert [(row["class"], row["diameter_m"] > 15) for row in on_corner] == [("barrow", True)]
    assert "Found 11 tiles, with 0.06304 km²" in surveyed["log"]
    assert re.search(r"about 0:00:\d\d left", surveyed["log"])


@needs_real_data
def test_real_tiles_equal_their_mosaic_at_a_low_threshold(survey, on_mosaic, tmp_path):
    """Four that meet at a corner. They are copied, since QGIS writes statistics beside a mosaic's tiles."""
    (tmp_path / "tiles").mkdir()
    originals = sorted((DATA / "lowland" / "test").glob("dtm_15[34]_23[89].tif"))
    tiles = [shutil.copy(tile, tmp_path / "tiles") for tile in originals]
    surveyed = survey(THRESHOLD=0.02)
    assert surveyed["COUNT"] > 30
    assert exactly(surveyed["OUTPUT"]) == exactly(on_mosaic(tiles, THRESHOLD=0.02)["OUTPUT"])


def test_an_area_gives_what_it_gives_in_detect(survey, on_mosaic, tmp_path):
    tiles = write_tiles(tmp_path / "tiles", landscape.heights())
    area = f"{CORNER[0] - 61},{CORNER[0] + 3},{CORNER[1] - 70},{CORNER[1] + 90}"
    surveyed = survey(AREA=area)
    assert 0 < surveyed["COUNT"] < len(landscape.SITES)
    assert exactly(surveyed["OUTPUT"]) == exactly(on_mosaic(tiles, AREA=area)["OUTPUT"])
    assert km2_by_status(surveyed["OUTPUT_COVERAGE"]) == {"searched": pytest.approx(64 * 160 / 1e6)}
    assert survey(AREA="14.9,15.1,59.9,60.1 [EPSG:4326]")["COUNT"] == len(landscape.SITES)
    with pytest.raises(QgsProcessingException, match="area lies outside the tiles"):
        survey(AREA="0,9,0,9")


def test_imagery_areas_are_joined_across_tiles(survey, on_mosaic, colour_model, tmp_path):
    picture = support.dark_picture(480, 600)
    picture[1, 100:400, 40:500] = 255
    picture[1, 200:260, 120:200] = 0
    tiles = write_tiles(tmp_path / "tiles", picture)
    surveyed = survey(MODEL=colour_model)
    assert [row["area_m2"] for row in read_layer(surveyed["OUTPUT"])] == [(300 * 460 - 60 * 80) / 4]
    gdal.BuildVRT(str(tmp_path / "tiles" / "all.vrt"), [str(tile) for tile in tiles]).Close()
    assert survey(MODEL=colour_model)["searched"] == 0


def test_tiles_may_differ_in_every_way(survey, tmp_path):
    folder, heights = tmp_path / "tiles", landscape.heights()
    windows = [
        window.grown(6).clipped(Window(0, 0, 480, 600)) for window in Window(0, 0, 480, 600).split(224, 160)
    ]
    tiles = [
        write_tile(folder / f"{number:02}.tif", heights, window) for number, window in enumerate(windows)
    ]

    def converted(number, suffix, convert=gdal.Translate, **options):
        path = tiles[number].with_name(f"other_{number}{suffix}")
        convert(str(path), str(tiles[number]), **options).Close()
        tiles[number].unlink()
        return path

    converted(0, ".asc").with_suffix(".prj").unlink()
    converted(1, ".TIF", gdal.Warp, dstSRS="EPSG:32632", resampleAlg="cubic", dstNodata=-32767)
    converted(2, ".img", xRes=1, yRes=1, resampleAlg="average")
    converted(3, ".tif", options="-ot Int16 -scale 0 1 0 100 -a_scale 0.01")
    text = converted(4, ".xyz")
    text.with_suffix(".xyz.gz").write_bytes(gzip.compress(text.read_bytes()))
    text.unlink()
    converted(5, ".tif", creationOptions=["PROFILE=BASELINE", "TFW=YES"])
    with zipfile.ZipFile(folder / "packed.zip", "w") as archive:
        archive.write(tiles[7], "inner/7.tif")
    tiles[7].unlink()
    with gdal.Open(str(tiles[8]), gdal.GA_Update) as dataset:  # undeclared nodata, over the tile before
        dataset.WriteArray(np.full((5, dataset.RasterXSize), -9999, np.float32))
        dataset.BuildOverviews("average", [2])
    gdal.DEMProcessing(str(folder / "shade.tif"), str(tiles[6]), "hillshade").Close()
    for name in ("readme.txt", "06.tif.aux.xml", "._06.tif", "preview.jpg", "index.shp", "Thumbs.db"):
        (folder / name).write_text("not a tile")
    results = survey()
    assert_finds_the_landscape(results["OUTPUT"])
    assert km2_by_status(results["OUTPUT_COVERAGE"])["searched"] == pytest.approx(0.072, rel=0.01)
    assert "Found 12 tiles" in results["log"]
    assert survey()["searched"] == 0


def write_far_tile(folder):
    """3 km east of the landscape."""
    return write_tile(folder / "far.tif", landscape.heights(), Window(0, 0, 200, 200), shift=(3500, 0))


def test_only_what_has_changed_is_searched_again(survey, tmp_path):
    write_tiles(tmp_path / "tiles", landscape.heights())
    far = write_far_tile(tmp_path / "tiles")
    first = survey()
    rows = exactly(first["OUTPUT"])
    assert (first["searched"], survey()["searched"]) == (5, 0)
    assert exactly(first["OUTPUT"]) == rows

    added = write_tile(
        far.with_name("a.tif"), landscape.heights(), Window(0, 0, 200, 200), shift=(-3201, 2999.5)
    )
    assert survey()["searched"] == 1
    assert [row for row in exactly(first["OUTPUT"]) if row in rows] == rows
    added.unlink()

    before = far.stat()
    write_tile(far, landscape.heights(sites=()), Window(0, 0, 200, 200), shift=(3500, 0))
    os.utime(far, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert far.stat().st_size == before.st_size
    changed = survey()
    assert (changed["searched"], changed["COUNT"]) == (1, len(landscape.SITES))

    blocks = sorted((tmp_path / "found_work").rglob("*.block"))
    for number, block in enumerate(blocks):  # as after a power cut
        block.write_bytes(block.read_bytes()[: number * 9])
    assert survey()["searched"] == survey(THRESHOLD=0.3)["searched"] == survey(MIN_AREA=200)["searched"] == 5


def test_another_model_under_the_same_name_starts_afresh(survey, tmp_path):
    picture = support.dark_picture(60, 80)
    picture[0, 10:20, 20:30] = 255
    write_tiles(tmp_path / "tiles", picture)
    for size in (64, 256):
        assert survey(MODEL=support.colour_model(tmp_path / "m.safetensors", size))["searched"] > 0


@pytest.mark.parametrize("damage", ["cut", "garbled", "empty", "hillshade"])
def test_a_damaged_tile_is_named_and_the_rest_is_written(survey, tmp_path, damage):
    write_tiles(tmp_path / "tiles", landscape.heights(), shift=IN_ONE_BLOCK)
    far = write_far_tile(tmp_path / "tiles")
    whole = far.read_bytes()
    if damage == "hillshade":
        gdal.DEMProcessing(str(far), str(shutil.copy(far, tmp_path)), "hillshade").Close()
    else:
        far.write_bytes({"cut": whole[: len(whole) // 2], "garbled": whole[::-1], "empty": b""}[damage])
    with pytest.raises(QgsProcessingException, match=r"incomplete: 1 file could.*far\.tif"):
        survey()
    assert_finds_the_landscape(tmp_path / "found.gpkg", IN_ONE_BLOCK)
    (marked,) = (row for row in read_layer(tmp_path / "coverage.gpkg") if row["status"] == "unreadable")
    assert marked["tiles"] == "far.tif"
    assert marked["area_km2"] == (pytest.approx(0.01) if damage in ("cut", "hillshade") else None)
    with pytest.raises(QgsProcessingException, match=r"incomplete_output\.gpkg"):
        survey(OUTPUT="TEMPORARY_OUTPUT", WORK_FOLDER=tmp_path / "found_work")
    assert_finds_the_landscape(tmp_path / "found_work" / "incomplete_output.gpkg", IN_ONE_BLOCK)
    far.write_bytes(whole)
    assert survey()["searched"] == 1


def test_coverage_tells_ground_from_water_fill_and_gaps(survey, tmp_path):
    heights = landscape.heights(sites=(), rows=400, columns=800)
    heights[40:200, 40:200] = 119.5  # a lake
    heights[240:320, 240:400] = np.nan
    heights[:, 640:] = 0
    tiles = write_tiles(tmp_path / "tiles", heights, 400, 160, shift=(0, 0))
    tiles[3].unlink()
    results = survey()
    assert km2_by_status(results["OUTPUT_COVERAGE"]) == pytest.approx(
        {"flat": 0.0064 + 0.016, "no_data": 0.0032 + 0.016, "searched": 0.08 - 0.0416}
    )
    assert "only flat fill or water" in results["log"]


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        ([], {}, "no raster in"),
        (["a.laz"], {}, "point clouds"),
        (["a.tif"], {}, "No tile in .* can be read. a.tif"),
        (["a.tif"], {"PATTERN": "*dtm*"}, "whose name fits"),
    ],
)
def test_a_folder_without_tiles_is_refused(survey, tmp_path, files, options, cause):
    (tmp_path / "tiles").mkdir()
    for name in files:
        (tmp_path / "tiles" / name).write_text("x")
    with pytest.raises(QgsProcessingException, match=cause):
        survey(**options)
    assert not (tmp_path / "found.gpkg").exists()


def test_heights_in_an_unknown_unit_are_refused_before_the_start(survey, tmp_path):
    centimetres = (landscape.heights() * 100).round().astype(np.int16)
    write_tiles(tmp_path / "tiles", centimetres, shift=IN_ONE_BLOCK, crs="")
    with pytest.raises(QgsProcessingException, match="HEIGHT_FACTOR"):
        survey()
    assert not list(tmp_path.rglob("*.block"))
    results = survey(HEIGHT_FACTOR=0.01, CRS=landscape.CRS)
    assert_finds_the_landscape(results["OUTPUT"], IN_ONE_BLOCK)
    assert read_layer(results["OUTPUT"])[0]["shape"].GetSpatialReference().GetAuthorityCode(None) == "32633"


def test_both_layers_load_styled(loaded, tmp_path):
    write_tiles(tmp_path / "tiles", landscape.heights(), shift=IN_ONE_BLOCK)
    layers = loaded(
        "survey", FOLDER=str(tmp_path / "tiles"), WORK_FOLDER=str(tmp_path), OUTPUT=True, OUTPUT_COVERAGE=True
    )
    assert {name: layer.renderer().classAttribute() for name, layer in layers.items()} == {
        "Detections": "class",
        "Coverage": "status",
    }


def test_doubtful_folders_are_not_passed_in_silence(survey, tmp_path):
    heights = landscape.heights()
    tiles = write_tiles(tmp_path / "tiles", heights)
    assert "heights jump" not in survey()["log"]
    write_tile(tiles[5], heights + 45, Window(224, 160, 448, 320))
    assert "heights jump along the edges of row224/224_160.tif" in survey()["log"]
    (tmp_path / "tiles" / "more.tar.gz").write_bytes(b"")
    with pytest.raises(QgsProcessingException, match=r"more\.tar\.gz: It is an archive"):
        survey()
    assert "Found 4 tiles" in survey(PATTERN="row0")["log"]
    write_tile(tiles[0], heights, Window(0, 0, 224, 160), shift=(3e6, 0), crs="")
    with pytest.raises(QgsProcessingException, match=r"row0/0_0\.tif has no CRS, and .* Give its CRS"):
        survey()


def test_a_spectral_classifier_gives_what_it_gives_on_the_mosaic(run, survey, tmp_path):
    picture = support.dark_picture(300, 400)
    picture[0, 100:260, 60:330] += 150
    whole = write_tile(tmp_path / "whole.tif", picture, Window(0, 0, 300, 400))
    write_tiles(tmp_path / "tiles", picture)
    boxes = {"dark": (5, 5), "red": (40, 60)}
    rows = [
        (support.box(SHIFT[0] + x, y - SHIFT[1], 9, 9), {"class": name}) for name, (x, y) in boxes.items()
    ]
    model = run(
        "trainspectral",
        INPUT=whole,
        LABELS=support.write_layer(tmp_path / "l.gpkg", rows),
        OUTPUT=tmp_path / "m",
    )["OUTPUT"]
    found = read_layer(survey(MODEL=model)["OUTPUT"])
    assert {row["class"]: row["area_m2"] for row in found} == {
        "red": 160 * 270 / 4,
        "dark": (120_000 - 160 * 270) / 4,
    }
    detected = read_layer(run("detect", INPUT=whole, MODEL=model, OUTPUT=tmp_path / "d.gpkg")["OUTPUT"])
    assert {row["id"] for row in detected} == {row["id"] for row in found}
