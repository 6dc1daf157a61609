"""Terrain that is not what it seems, in every algorithm that reads it."""

import math
import re
import struct

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.core.card import InputRecipe
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.geo.raster.reader import GridReader
from archaeo_detect_plugin.geo.raster.source import RasterInput, Source
from archaeo_detect_plugin.workflows.shared.inputs import reader_for_model
from archaeo_detect_plugin.workflows.survey import work_folder
from tests import landscape
from tests.landscape import NORTH, WEST, write_raster
from tests.support import DATA, needs_real_data, place, read_layer
from tests.tiles import exactly, km2_by_status, write_tile, write_tiles
from tests.unfit_terrain import METRE_CELLS, enlarged, ground, with_gaps, with_trees

GROUND = ground()


@pytest.fixture
def search(run, tmp_path, log):
    """Detect on a raster or on heights, and Survey on a folder."""

    def search(source, name="found", **parameters):
        if isinstance(source, np.ndarray):
            source = write_raster(tmp_path / f"{name}.tif", source, METRE_CELLS)
        outputs = {"OUTPUT": tmp_path / f"{name}.gpkg", "OUTPUT_COVERAGE": tmp_path / f"{name}_coverage.gpkg"}
        algorithm, key = ("survey", "FOLDER") if source.is_dir() else ("detect", "INPUT")
        return run(algorithm, log, **{key: source, **outputs, **parameters})

    return search


def sites_found(results):
    places = [place(row) for row in read_layer(results["OUTPUT"])]
    sites = [site for site in landscape.SITES if any(math.dist(site[1:3], xy) < 3 for xy in places)]
    assert len(sites) == len(places)
    return sites


def test_scattered_gaps_and_empty_lines_hide_nothing(search):
    heights = with_gaps(GROUND, 0.5)
    heights[44:46] = heights[:, 80] = np.nan
    clean, mended = search(GROUND, "clean"), search(heights)
    assert sites_found(mended) == sites_found(clean)
    assert mended["SEARCHED_KM2"] == pytest.approx(0.072, rel=0.02)


def test_stray_returns_from_trees_hide_nothing(search):
    rng = np.random.default_rng(0)
    stray = np.where(rng.random(GROUND.shape) < 0.02, rng.uniform(3, 20, GROUND.shape), 0)
    assert len(sites_found(search(GROUND + stray.astype(np.float32)))) == len(landscape.SITES)


def _in_centimetres(heights):
    return np.hstack([heights[:, :200], heights[:, 200:] * 100])


def _filled_from_5_m(heights):
    return np.hstack([heights[:, :200], enlarged(ground(roughness=0.2), 5)[:, 200:]])


@pytest.mark.parametrize(
    ("spoil", "status"),
    [
        (_in_centimetres, "wrong_unit"),
        (_filled_from_5_m, "too_coarse"),
        (lambda heights: with_trees(heights, left=200), "surface"),
    ],
)
def test_an_unfit_part_is_not_searched_and_the_rest_is(search, log, spoil, status):
    results = search(spoil(GROUND))
    areas = km2_by_status(results["OUTPUT_COVERAGE"])
    assert areas == pytest.approx({"searched": 0.048, status: 0.024}, abs=0.007)
    assert results["SEARCHED_KM2"] == pytest.approx(areas["searched"], rel=0.02)
    assert sites_found(results) == [site for site in landscape.SITES if site.east < 200]
    assert re.search(r"About 0\.0\d* km² was not searched", str(log))


@pytest.mark.parametrize(
    ("heights", "cause"),
    [
        (GROUND * 100, "seem to be centimetres.*HEIGHT_FACTOR"),
        (enlarged(ground(roughness=0.2), 5), "too coarse for the model. Its true cells are about 5 m"),
        (with_trees(GROUND[:200, :200]), r"trees or buildings.*surface model.*terrain model \(DTM\)"),
    ],
    ids=["unit", "coarse", "surface"],
)
def test_mostly_unfit_ground_is_refused_by_all(run, search, tmp_path, heights, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        search(heights)
    with pytest.raises(QgsProcessingException, match=cause.partition(". Its")[0]):
        search(write_tile(tmp_path / "tiles" / "a.tif", heights, Window(0, 0, 200, 200), cell=1).parent)
    with pytest.raises(QgsProcessingException, match=cause):
        run("pretrain", INPUT=tmp_path / "found.tif", OUTPUT=tmp_path / "m.safetensors")
    assert not list(tmp_path.glob("*.gpkg"))


def test_an_area_on_the_fit_part_is_searched(search):
    area = f"{WEST},{WEST + 90},{NORTH - 240},{NORTH}"
    assert search(with_trees(GROUND, left=110), AREA=area)["SEARCHED_KM2"] == pytest.approx(0.0216)


def test_training_is_not_given_unfit_ground(tmp_path):
    path = write_raster(tmp_path / "i.tif", with_gaps(with_trees(GROUND, left=200), 0.2), METRE_CELLS)
    reader = reader_for_model(Source(RasterInput(str(path))), InputRecipe("terrain"), 1, Progress())
    heights = reader.read(reader.grid.window)[0]
    assert np.isnan(heights[10:-10, 210:-10]).all()
    np.testing.assert_allclose(heights[2:-2, 2:175], GROUND[2:-2, 2:175], atol=0.4)


def test_relief_shows_a_surface_model_with_its_gaps_filled(run, tmp_path):
    path = write_raster(tmp_path / "i.tif", with_gaps(with_trees(GROUND, conifers=True), 0.2), METRE_CELLS)
    with gdal.Open(
        run("relief", INPUT=path, VISUALISATION="slope", OUTPUT=tmp_path / "r.tif")["OUTPUT"]
    ) as out:
        assert np.isfinite(out.ReadAsArray()[2:-2, 2:-2]).all()


def test_water_does_not_count_as_searched(search):
    heights = GROUND.copy()
    heights[100:180, 100:180] = 120
    assert search(heights)["SEARCHED_KM2"] == pytest.approx(0.072 - 0.0064)


def test_a_survey_of_unfit_ground_equals_detect_on_the_mosaic(search, tmp_path):
    heights = with_trees(_filled_from_5_m(GROUND), top=195)
    heights[:, :150] = with_gaps(heights[:, :150], 0.3)
    tiles = write_tiles(tmp_path / "tiles", heights, 112, 80, cell=1)
    gdal.BuildVRT(str(tmp_path / "all.vrt"), [str(tile) for tile in tiles]).Close()
    surveyed, detected = (search(tmp_path / name, name[:3], THRESHOLD=0.05) for name in ("tiles", "all.vrt"))
    assert surveyed["COUNT"] > 5
    assert exactly(surveyed["OUTPUT"]) == exactly(detected["OUTPUT"])
    assert surveyed["SEARCHED_KM2"] == pytest.approx(detected["SEARCHED_KM2"])
    assert km2_by_status(surveyed["OUTPUT_COVERAGE"]).keys() == {"searched", "surface", "too_coarse"}
    assert km2_by_status(surveyed["OUTPUT_COVERAGE"]) == pytest.approx(
        km2_by_status(detected["OUTPUT_COVERAGE"])
    )


@pytest.fixture
def folder(tmp_path):
    """With one tile of 100 × 100 m."""
    return write_tile(
        tmp_path / "tiles" / "a.tif", GROUND, Window(0, 0, 100, 100), cell=1, shift=(0, 0)
    ).parent


def test_a_tile_in_centimetres_is_named(search, folder, tmp_path):
    write_tile(folder / "b.tif", GROUND * 100, Window(0, 100, 100, 200), cell=1, shift=(0, 0))
    with pytest.raises(QgsProcessingException, match=r"incomplete.*b\.tif.*centimetres"):
        search(folder)
    rows = {row["status"]: row for row in read_layer(tmp_path / "found_coverage.gpkg")}
    assert rows["searched"]["area_km2"] == 0.01
    assert "centimetres" in rows["unreadable"]["reason"]


def test_crs_replaces_one_with_the_wrong_zone_prefix(search, tmp_path):
    path = tmp_path / "tiles" / "a.tif"
    write_tile(path, GROUND, Window(0, 0, 100, 100), cell=1, shift=(32e6, -9e5), crs="EPSG:25832")
    with pytest.raises(QgsProcessingException, match=r"zone prefix 32.*EPSG:4647"):
        search(path.parent)
    assert search(path.parent, CRS="EPSG:4647")["COUNT"] == 1


def _points(east, separator=" ", header=""):
    """Listed block by block, which GDAL cannot read."""
    cells = [(x + dx, y + dy) for y in (0, 10) for x in (10, 0) for dy in range(10) for dx in range(10)]
    return header + "".join(
        f"{WEST + east + x}{separator}{NORTH - y - 1}{separator}120.5\n" for x, y in cells
    )


def _cloud(east):
    return b"LASF".ljust(179, b"\0") + struct.pack("<4d", WEST + east + 50, WEST + east, NORTH, NORTH - 50)


def test_files_that_may_hold_other_ground_make_a_survey_incomplete(search, folder, tmp_path):
    noise = np.random.default_rng(0).bytes(5000)
    missed = {
        "east.txt": _points(200),
        "east.csv": _points(300, ";", "x;y;z\n").replace(".", ","),
        "matrix.dat": "\n".join(" ".join(["12.5"] * 40) for _ in range(40)),
        "east.laz": _cloud(400),
        "east.dtm": noise,
    }
    harmless = {
        "same_ground.txt": _points(10),
        "same_ground.las": _cloud(10),
        "sites.csv": "x,y,height\n"
        + "".join(f"{WEST + 500 + 7 * n},{NORTH - 3 * n},{n}\n" for n in range(50)),
        "index.csv": "tile,year\n" + "a.tif,2020\n" * 50,
        "README": "Heights of 2020.\n" * 99,
        "licence.txt": "Free to use.\n",
        "notes.pdf": noise,
        "preview.png": noise,
        "a.stats": noise,
    }
    for name, content in (missed | harmless).items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(QgsProcessingException, match="incomplete: 5 file"):
        search(folder)
    rows = read_layer(tmp_path / "found_coverage.gpkg")
    assert {row["tiles"] for row in rows if row["status"] == "unreadable"} == set(missed)
    assert search(folder, PATTERN="*.tif")["COUNT"] == 1


def test_incomplete_surveys_keep_their_own_results(search, folder, tmp_path):
    (folder / "broken.tif").write_bytes(b"")
    for east in (0, 1000, 2000):
        write_tile(folder / "a.tif", GROUND, Window(0, 0, 100, 100), cell=1, shift=(east, 0))
        with pytest.raises(QgsProcessingException, match="incomplete"):
            search(folder, OUTPUT="TEMPORARY_OUTPUT", WORK_FOLDER=tmp_path / "work")
    kept = [read_layer(path) for path in (tmp_path / "work").rglob("incomplete_output.gpkg")]
    assert sorted(round(place(row)[0], -1) for (row,) in kept) == [40, 1040, 2040]


def test_blocks_of_other_code_are_searched_again(search, folder, log, monkeypatch):
    first = exactly(search(folder)["OUTPUT"])
    search(folder)
    assert "still to be searched: 0 of 1," in str(log)
    log.lines.clear()
    monkeypatch.setattr(work_folder, "code_digest", lambda: "another version")
    assert exactly(search(folder)["OUTPUT"]) == first
    assert "still to be searched: 1 of 1," in str(log)
    assert "another version of Archaeo Detect" in str(log)


@pytest.mark.parametrize("kind", ["vrt", "vrt without nodata", "tif"])
def test_work_follows_the_data_of_a_sparse_raster(run, search, tmp_path, monkeypatch, kind):
    """The ground is near sea level, so that the zeros of a raster without nodata could pass for it."""
    tile = write_raster(tmp_path / "tile.tif", GROUND - 119, METRE_CELLS)
    path, bounds = tmp_path / f"sparse.{kind[:3]}", (WEST - 4096, NORTH - 4096, WEST + 4096, NORTH + 4096)
    if kind == "tif":
        options = ["SPARSE_OK=YES", "TILED=YES"]
        with gdal.GetDriverByName("GTiff").Create(
            str(path), 8192, 8192, 1, gdal.GDT_Float32, options
        ) as file:
            file.SetGeoTransform((bounds[0], 1, 0, bounds[3], 0, -1))
            file.SetProjection(gdal.Open(str(tile)).GetProjection())
            file.GetRasterBand(1).SetNoDataValue(-9999)
            file.WriteArray(GROUND - 119, 4096, 4096)
    else:
        nodata = -9999 if kind == "vrt" else None
        gdal.BuildVRT(str(path), [str(tile)], outputBounds=bounds, VRTNodata=nodata).Close()
    expected, windows, read = search(tile, "tile"), [], GridReader.read_with_causes
    monkeypatch.setattr(
        GridReader, "read_with_causes", lambda self, window: windows.append(window) or read(self, window)
    )
    results = search(path)
    assert exactly(results["OUTPUT"]) == exactly(expected["OUTPUT"])
    assert km2_by_status(results["OUTPUT_COVERAGE"]) == pytest.approx(
        {"searched": 0.072, "no_data": 67.036864}
    )
    assert len(windows) <= 4
    windows.clear()
    run("relief", INPUT=path, VISUALISATION="slope", OUTPUT=tmp_path / "slope.tif")
    assert len(windows) == 1


@needs_real_data
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("centimetres", "seem to be centimetres.*HEIGHT_FACTOR"),
        ("millimetres", "seem to be millimetres.*HEIGHT_FACTOR"),
        ("enlarged_from_5m", "too coarse.*about 5 m"),
        ("surface", "trees or buildings"),
        ("zone_prefix", "zone prefix 32.*EPSG:4647"),
        ("tiles", r"incomplete.*east\.txt"),
    ],
)
def test_awkward_real_files_are_refused_with_their_cause(search, name, cause):
    path = DATA / "awkward" / name
    with pytest.raises(QgsProcessingException, match=cause):
        search(path if path.is_dir() else path.with_suffix(".tif"))


@needs_real_data
@pytest.mark.parametrize("share", [30, 60])
def test_real_barrows_are_found_among_gaps(run, search, share):
    found = search(DATA / "awkward" / f"gaps_{share}.tif")["OUTPUT"]
    reference = DATA / "awkward" / "clean.gpkg"
    assert run("evaluate", INPUT=found, REFERENCE=reference, TOLERANCE=7.5, OUTPUT="memory:")["KNOWN"] >= 24
