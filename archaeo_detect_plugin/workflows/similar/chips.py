"""Reading the raster around a site."""

import math
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ...core.grid import Window
from ...core.requests.similar import Chip
from ...core.similarity import CHIP_CELLS, SITE_CELLS
from ...geo.raster.coverage import FLAT
from ...geo.vector.hits import centroid
from ..shared.unfit import REASONS
from .rasters import GridOfRasters

_LEAST_SHARE_WITH_DATA = 0.5


class NoChip(Exception):
    """Its text says where the site lies, and reads on from "These examples"."""


class Site(NamedTuple):
    """`row` and `column` give its middle on the search's grid."""

    row: float
    column: float
    chip: Chip


def read_site(rasters: GridOfRasters, shape: ogr.Geometry) -> Site:
    """`shape` is in the rasters' CRS."""
    grid = rasters.search.grid
    x, y = (math.inf, math.inf) if shape.IsEmpty() else centroid(shape)
    row, column = (grid.north - y) / grid.cell_height, (x - grid.west) / grid.cell_width
    if not rasters.covers(row, column):
        raise NoChip("lie outside the raster")
    middle = Window(math.floor(row), math.floor(column), math.floor(row), math.floor(column))
    window = middle.grown(CHIP_CELLS // 2)
    values, causes = rasters.read(window)
    if np.isfinite(values[0][middle.grown(SITE_CELLS // 4).within(window)]).mean() < _LEAST_SHARE_WITH_DATA:
        for cause in causes:
            status = int(cause(np.array([middle.top]), np.array([middle.left]))[0])
            if status in REASONS:
                raise NoChip(f"lie where the raster {REASONS[status]}")
        if np.isfinite(values[0, CHIP_CELLS // 2, CHIP_CELLS // 2]):
            raise NoChip("lie mostly where the raster has no data")
        raise NoChip("lie where the raster has no data")
    around = values[(..., *middle.grown(SITE_CELLS).within(window))]
    if (np.nanmin(around, (1, 2)) == np.nanmax(around, (1, 2))).all():
        raise NoChip(f"lie where the raster {REASONS[FLAT]}")
    return Site(row, column, Chip(values, row - window.top, column - window.left))
