"""Mending and judging heights, without the network."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.geo.raster.coverage import STATUSES
from archaeo_detect_plugin.geo.raster.heights import height_conversion, true_cell_size
from archaeo_detect_plugin.geo.raster.source import RasterInput, Source
from archaeo_detect_plugin.geo.raster.terrain.gaps import fill_gaps
from archaeo_detect_plugin.workflows.shared.inputs import reader_for_card
from archaeo_detect_plugin.workflows.shared.search import Search, SearchSettings
from tests.landscape import NORTH, WEST, Site, write_raster
from tests.support import DATA, needs_real_data
from tests.unfit_terrain import enlarged, ground, resampled, with_gaps, with_trees

GROUND = ground()
CARD = SearchSettings().card()


def source_of(folder, heights, cell=1):
    path = write_raster(folder / "i.tif", np.float32(heights), (WEST, cell, 0, NORTH, 0, -cell))
    return Source(RasterInput(str(path)))


def shares(source):
    """Of each status, in the ground that has data."""
    reader, areas = reader_for_card(source, CARD, Progress()), Counter()
    search = Search(SearchSettings(), CARD, reader.grid, source.scale, reader.grid.window, None)
    for block in search.lattice.blocks(search.window):
        areas.update(search.coverage(block, *reader.read_with_causes(block.source)).areas_m2)
    return Counter({STATUSES[status - 1]: area / areas.total() for status, area in areas.items()})


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.floats(0, 0.65), st.floats(-1, 1), st.floats(-1, 1), st.integers(0, 99))
def test_gaps_in_a_slope_are_filled_exactly_and_holes_stay(share, east, south, seed):
    rows, columns = np.indices((70, 70))
    plane = np.float32(100 + east * columns + south * rows)
    heights = with_gaps(plane, share, seed)
    heights[30:40, 25:45] = np.nan
    fill_gaps(heights, 4)
    assert np.isnan(heights[30:40, 25:45]).all()
    assert np.isnan(heights[5:25, 5:65]).mean() < 0.05
    assert np.nanmax(np.abs(heights - plane)) < 1e-3


@pytest.fixture(scope="module")
def patchwork(tmp_path_factory):
    """Readers in two cell sizes of ground with every fault, and all that they read."""
    heights = ground(400, 400)
    heights[260:, :140] *= 100
    heights = with_gaps(with_trees(heights, 250, 250), 0.1)
    heights[:150, 200:] = enlarged(ground(400, 400), 5)[:150, 200:]
    readers = []
    for cell, values in ((1, heights), (0.5, heights.repeat(2, 0).repeat(2, 1))):
        source = source_of(tmp_path_factory.mktemp("patchwork"), values, cell)
        reader = reader_for_card(source, CARD, Progress())
        readers.append((reader, reader.read(reader.grid.window)))
    return readers


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 790), st.integers(0, 790), st.integers(1, 300), st.integers(1, 300))
def test_a_cells_fate_does_not_depend_on_the_window(patchwork, top, left, height, width):
    for reader, whole in patchwork:
        assert 0.3 < np.isnan(whole).mean() < 0.6
        window = Window(top, left, top + height, left + width).clipped(reader.grid.window)
        np.testing.assert_array_equal(reader.read(window), whole[(..., *window.within(reader.grid.window))])


@pytest.mark.parametrize("method", ["near", "bilinear", "cubic"])
@pytest.mark.parametrize(("coarse", "cell"), [(5, 1), (10, 1), (5, 0.5)])
def test_enlarged_ground_is_too_coarse(tmp_path, coarse, cell, method):
    heights = enlarged(ground(roughness=0.3), coarse, method, cell).round(2)
    assert shares(source_of(tmp_path, heights, cell))["too_coarse"] > 0.9


@pytest.mark.parametrize("method", ["near", "bilinear", "cubic"])
def test_data_of_2_m_is_searched_and_known_for_what_it_is(tmp_path, method):
    source = source_of(tmp_path, enlarged(ground(roughness=0.1), 2, method))
    assert (true_cell_size(source), shares(source)["searched"]) == (2, 1)


def test_a_few_scattered_heights_are_too_coarse(tmp_path):
    assert shares(source_of(tmp_path, with_gaps(GROUND, 0.93)))["too_coarse"] > 0.9


def _good_ground():
    rows, columns = np.indices(GROUND.shape)
    mounds = tuple(Site("barrow", x, y, 8, 1.5) for x in range(30, 300, 30) for y in range(30, 240, 30))
    craters = tuple(Site("bomb_crater", x, y, 4, 1.6) for x in range(10, 160, 11) for y in range(10, 120, 11))
    return {
        "without noise": lambda: 50 + np.sin(columns / 40) * np.cos(rows / 31) + 0.02 * rows,
        "rows of mounds": lambda: ground(sites=mounds, roughness=0),
        "one mound on a plane": lambda: (
            50 + 0.03 * columns + 2 * np.exp(-((rows - 99) ** 2 + (columns - 99) ** 2) / 32)
        ),
        "rows of mounds without noise": lambda: (
            50 + np.exp(-((rows % 20 - 10) ** 2 + (columns % 20 - 10) ** 2) / 25)
        ),
        "a field of craters": lambda: ground(120, 160, craters),
        "an orchard": lambda: GROUND + 0.1 * (np.cos(rows * np.pi / 2.5) + np.cos(columns * np.pi / 2.5)),
        "in decimetre steps": lambda: GROUND.round(1),
        "a slope of 45°": lambda: GROUND + rows,
        "terraces": lambda: GROUND + 4 * (rows // 15) + 3 * (columns // 60),
        "a quarry": lambda: GROUND - 25 * (np.hypot(rows - 120, columns - 150) < 50),
        "a motte": lambda: GROUND + (16 - 0.7 * np.hypot(rows - 120, columns - 150)).clip(0, 9),
        "noisy": lambda: ground(roughness=0.15),
        "resampled to nearly its own cells": lambda: resampled(GROUND, 1, 0.9, "bilinear"),
    }


@pytest.mark.parametrize("case", _good_ground())
def test_good_ground_is_all_searched(tmp_path, case):
    source = source_of(tmp_path, _good_ground()[case]())
    assert shares(source)["searched"] == 1


@pytest.mark.parametrize("conifers", [False, True])
@pytest.mark.parametrize("spacing", [3, 5, 12])
def test_a_wood_is_a_surface_and_neither_a_picture_nor_another_unit(tmp_path, conifers, spacing):
    wood = with_trees(GROUND[:160, :160], conifers=conifers, spacing=spacing)
    assert shares(source_of(tmp_path, wood))["surface"] > (0.99 if spacing < 6 else 0.7)


def test_roofs_are_left_out_and_the_gardens_are_not(tmp_path):
    heights, roofs = GROUND.copy(), np.zeros(GROUND.shape, bool)
    for top, left, height, width, eaves in ((20, 30, 9, 13, 3.5), (90, 100, 40, 25, 8), (180, 20, 8, 120, 7)):
        roofs[top : top + height, left : left + width] = True
        heights[top : top + height, left : left + width] += eaves
    reader = reader_for_card(source_of(tmp_path, heights), CARD, Progress())
    left_out = np.isnan(reader.read(reader.grid.window)[0, ::2, ::2])
    assert left_out[roofs].all()
    assert left_out.sum() < 1.7 * roofs.sum()


@pytest.mark.parametrize(
    ("heights", "unit"),
    [
        (GROUND * 100, "centimetres"),
        (GROUND * 1000, "millimetres"),
        ((GROUND[:, :180] - 121) * 100, "centimetres"),  # level, and around the sea's
        (ground(roughness=0.05) * 10, "decimetres"),
    ],
    ids=["centimetres", "millimetres", "lowland", "decimetres"],
)
def test_another_unit_is_named(tmp_path, heights, unit):
    with pytest.raises(UserError, match=f"seem to be [a-z ]*{unit}.*HEIGHT_FACTOR"):
        height_conversion(source_of(tmp_path, heights))


@pytest.mark.parametrize(
    ("crs", "easting", "message"),
    [
        (25832, 32_500_000, "begin with the zone prefix 32.*EPSG:4647"),
        (25833, 33_400_000, "begin with the zone prefix 33.*EPSG:5650"),
        (25832, 33_400_000, "begin with the zone prefix 33.*EPSG:5650"),
        (25833, 3_400_000, "begin with the zone prefix 3.*x_0=3500000"),
        (4647, 500_000, "lack the zone prefix 32.*EPSG:25832"),
        (31467, 4_480_000, "prefix 4, where .* has 3.*EPSG:31468"),
        (31467, 480_000, "lack the zone prefix 3.*lon_0=9 .*x_0=500000"),
        (3003, 2_400_000, "prefix 2, where .* has 1.*EPSG:3004"),
        (28404, 5_400_000, "prefix 5, where .* has 4.*EPSG:28405"),
    ],
)
def test_a_zone_prefix_is_named_with_the_crs_to_set(tmp_path, crs, easting, message):
    path = write_raster(tmp_path / "i.tif", GROUND, (easting, 1, 0, 5_700_000, 0, -1), f"EPSG:{crs}")
    with pytest.raises(UserError, match=message):
        Source(RasterInput(str(path)))


@pytest.mark.parametrize(
    ("crs", "easting"), [(25833, 1_100_000), (25833, -70_000), (4647, 32_300_000), (3004, 2_300_000)]
)
def test_eastings_that_suit_their_crs_pass(tmp_path, crs, easting):
    path = write_raster(tmp_path / "i.tif", GROUND, (easting, 1, 0, 5_700_000, 0, -1), f"EPSG:{crs}")
    assert Source(RasterInput(str(path))).cell_size_m == pytest.approx((1, 1), abs=0.01)


def test_a_file_of_several_rasters_names_them(tmp_path):
    path = str(tmp_path / "both.nc")
    two = write_raster(tmp_path / "two.tif", np.stack([GROUND, GROUND + 20]))
    with gdal.Open(str(two), gdal.GA_Update) as dataset:
        for number, name in enumerate(("terrain", "canopy"), 1):
            dataset.GetRasterBand(number).SetMetadataItem("NETCDF_VARNAME", name)
        gdal.Translate(path, dataset).Close()
    with pytest.raises(
        UserError, match=r"several rasters: terrain1?, canopy2?\..*choose that layer"
    ) as refusal:
        Source(RasterInput(path))
    named = Source(RasterInput(str(refusal.value).rpartition(" ")[2]))
    np.testing.assert_array_equal(named.read(named.window)[0], GROUND)


@needs_real_data
@pytest.mark.parametrize(
    "name", ["terrain/alps", "terrain/steep_valley", "terrain/hummocks", "xanten/hees/dtm_321_5723"]
)
def test_real_ground_is_searched(name):
    assert shares(Source(RasterInput(str(DATA / f"{name}.tif"))))["searched"] > 0.995
