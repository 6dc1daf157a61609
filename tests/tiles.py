"""The landscape cut into tiles, and what a survey of them is compared by."""

from collections import Counter

from archaeo_detect_plugin.core.grid import Window
from tests import landscape
from tests.landscape import CELL, NORTH, WEST
from tests.support import read_layer

# Blocks meet at this corner, and so do four tiles. A barrow lies on it.
CORNER = 500_700.0, 6_650_220.0
SHIFT = CORNER[0] - WEST - 80, CORNER[1] - NORTH + 112


def write_tile(path, values, window, cell=CELL, shift=SHIFT, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    transform = WEST + shift[0] + window.left * cell, cell, 0, NORTH + shift[1] - window.top * cell, 0, -cell
    part = values[..., window.top : window.bottom, window.left : window.right]
    return landscape.write_raster(path, part, transform, **options)


def write_tiles(folder, values, rows=224, columns=160, **options):
    return [
        write_tile(folder / f"row{window.top}" / f"{window.top}_{window.left}.tif", values, window, **options)
        for window in Window(0, 0, *values.shape[-2:]).split(rows, columns)
    ]


def exactly(source):
    return [{**row, "shape": row["shape"].ExportToWkt()} for row in read_layer(source)]


def km2_by_status(source):
    areas = Counter()
    for row in read_layer(source):
        if row["shape"]:
            assert row["shape"].IsValid()
            areas[row["status"]] += row["area_km2"]
    return dict(areas)
