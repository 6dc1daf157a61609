"""Good heights made unfit in the ways in which users' files are."""

import numpy as np
from osgeo import gdal, gdal_array

from tests import landscape
from tests.landscape import NORTH, WEST

METRE_CELLS = WEST, 1, 0, NORTH, 0, -1


def ground(rows=240, columns=300, sites=landscape.SITES, roughness=0.02):
    """The landscape in cells of 1 m, with the unevenness of real ground."""
    heights = landscape.heights(sites, 2 * rows, 2 * columns)[::2, ::2]
    return heights + np.random.default_rng(1).normal(0, roughness, heights.shape).astype(np.float32)


def resampled(heights, cell, new_cell, method):
    raster = gdal_array.OpenArray(np.ascontiguousarray(heights))
    raster.SetGeoTransform((0, cell, 0, 0, 0, -cell))
    return gdal.Warp("", raster, format="MEM", xRes=new_cell, yRes=new_cell, resampleAlg=method).ReadAsArray()


def enlarged(heights, coarse, method="bilinear", cell=1):
    return resampled(resampled(heights, 1, coarse, "average"), coarse, cell, method)


def with_gaps(heights, share, seed=0):
    return np.where(np.random.default_rng(seed).random(heights.shape) < share, np.float32(np.nan), heights)


def with_trees(heights, top=0, left=0, conifers=False, spacing=5):
    """A wood south and east of a corner."""
    surface, rng = heights.copy(), np.random.default_rng(2)
    count = (heights.shape[0] - top) * (heights.shape[1] - left) // spacing**2
    for row, column in rng.integers((top, left), heights.shape, (count, 2)):
        near = np.s_[max(0, row - 6) : row + 7, max(0, column - 6) : column + 7]
        rows, columns = np.indices(surface[near].shape)
        radius, height = rng.uniform(3, 5.5), rng.uniform(14, 24)
        out = np.hypot(rows + near[0].start - row, columns + near[1].start - column) / radius
        crown = height * (1 - 0.7 * out) if conifers else height + radius * np.sqrt((1 - out**2).clip(0))
        crown = np.where(out < 1, heights[row, column] + crown + rng.normal(0, 0.2, out.shape), -np.inf)
        surface[near] = np.maximum(surface[near], crown)
    return surface
