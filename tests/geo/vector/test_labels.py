import numpy as np
import pytest
from osgeo import ogr

from archaeo_detect_plugin.core.grid import Grid
from archaeo_detect_plugin.core.inventory import Record
from archaeo_detect_plugin.core.training_tiles import BACKGROUND, IGNORE
from archaeo_detect_plugin.geo.vector.labels import LabelMap, on_grid
from tests.landscape import NORTH, WEST
from tests.support import box, point

GRID = Grid(WEST, NORTH, 1, 1, 100, 100)
VALUES = {"mound": 1, "wood": 2, "background": BACKGROUND, "ignore": IGNORE}


def burned(rows, surveyed=None, grid=GRID):
    def labels(entries):
        return on_grid(
            [
                Record("", bytes(ogr.CreateGeometryFromWkt(wkt).ExportToWkb()), *rest)
                for wkt, *rest in entries
            ],
            grid,
            1,
        )

    return LabelMap(labels(rows), surveyed and labels([(surveyed,)]), VALUES, {1}, grid, 1).read(grid.window)


def test_a_point_has_a_core_and_a_doubtful_rim():
    row = burned([(point(50, 50.5), "mound", 10)])[50]
    assert row[50:64].tolist() == [1] * 8 + [IGNORE] * 4 + [BACKGROUND] * 2


def test_a_buffer_is_round_on_the_ground_in_degrees():
    labels = burned([("POINT (15.001 59.9995)", "mound", 10)], grid=Grid(15, 60, 2e-5, 1e-5, 100, 100))
    assert [np.ptp(axis) + 1 for axis in np.nonzero(labels == 1)] == [16, 16]


def test_a_line_is_buffered():
    labels = burned([(f"LINESTRING ({WEST} {NORTH - 50}, {WEST + 100} {NORTH - 50})", "wood", 5)])
    assert labels[43:57, 50].tolist() == [0] + [IGNORE] * 2 + [2] * 8 + [IGNORE] * 2 + [0]


def test_surveyed_background_and_ignore():
    rows = [(box(5, 5, 4, 4), "mound"), (box(0, 0, 20, 20), "ignore"), (box(80, 80, 10, 10), "background")]
    labels = burned(rows, surveyed=box(0, 0, 50, 100))
    assert [labels[place] for place in ((6, 6), (15, 15), (40, 40), (40, 70), (85, 85))] == [
        1,
        IGNORE,
        BACKGROUND,
        IGNORE,
        BACKGROUND,
    ]


def test_touching_objects_keep_a_gap_and_areas_do_not():
    for name, has_gap in (("mound", True), ("wood", False)):
        labels = burned([(box(10, 10, 10, 10), name), (box(20, 10, 9, 10), name)])
        assert (BACKGROUND in labels[15, 10:29]) == has_gap


def test_a_self_crossing_polygon_keeps_both_lobes():
    corners = ", ".join(f"{WEST + x} {NORTH - y}" for x, y in ((0, 0), (40, 40), (40, 0), (0, 40), (0, 0)))
    assert (burned([(f"POLYGON (({corners}))", "wood")]) == 2).sum() == pytest.approx(800, abs=45)
