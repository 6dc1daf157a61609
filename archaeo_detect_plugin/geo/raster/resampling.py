"""From a raster's own cells to a model's grid. A cell's value does not depend on the window asked for."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array, osr

from ...core.grid import Bounds, GeoTransform, Grid, Window, bounding_window

# Cells this close to the model's are used as they are: resampling would only blur them.
_SAME_CELL = 0.02
_MOST_SOURCE_VALUES = 2**23
_PIECE_SIDE = 256


class Cells(NamedTuple):
    """`read` gives float32 (bands, rows, columns) for a window inside `extent`.

    `crs` is their own and the grid's, where those differ.
    """

    read: Callable[[Window], np.ndarray]
    transform: GeoTransform
    extent: Window
    crs: tuple[osr.SpatialReference, osr.SpatialReference] | None = None


def bounds_of(transform: GeoTransform, window: Window) -> Bounds:
    x, a, b, y, d, e = transform
    corners = [(column, row) for row in (window.top, window.bottom) for column in (window.left, window.right)]
    xs = [x + a * column + b * row for column, row in corners]
    ys = [y + d * column + e * row for column, row in corners]
    return min(xs), min(ys), max(xs), max(ys)


def covering(transform: GeoTransform, bounds: Bounds) -> Window:
    inverse = gdal.InvGeoTransform(transform)
    corners = [(x, y) for x in bounds[0::2] for y in bounds[1::2]]
    columns, rows = zip(*(gdal.ApplyGeoTransform(inverse, *corner) for corner in corners), strict=True)
    return Window.around(min(rows), min(columns), max(rows), max(columns))


def cell_metres(transform: GeoTransform, metres_per_unit: tuple[float, float]) -> tuple[float, float]:
    (_, a, b, _, d, e), (along_x, along_y) = transform, metres_per_unit
    return math.hypot(a * along_x, d * along_y), math.hypot(b * along_x, e * along_y)


def grid_over(
    bounds: Bounds, transform: GeoTransform, metres_per_unit: tuple[float, float], cell_size_m: float | None
) -> tuple[Grid, bool]:
    """The north-up grid for a raster, and whether its cells are the raster's own."""
    _, width, skew_x, _, skew_y, height = transform
    sizes = cell_metres(transform, metres_per_unit)
    own = (width > 0 > height and skew_x == skew_y == 0) and (
        not cell_size_m or all(abs(size / cell_size_m - 1) < _SAME_CELL for size in sizes)
    )
    cell = (width, -height) if own else [(cell_size_m or min(sizes)) / metres for metres in metres_per_unit]
    west, south, east, north = bounds
    extent = Window.around(0, 0, (north - south) / cell[1], (east - west) / cell[0])
    return Grid(west, north, cell[0], cell[1], *extent.shape), own


def resample(
    cells: Cells, grid: Grid, window: Window, into: np.ndarray, shrink: float, nearest: bool
) -> None:
    """Fill `into`, with NaN where there is nothing. `shrink` is own cells to one of the grid's."""
    side = max(1, int(math.sqrt(_MOST_SOURCE_VALUES / len(into)) / max(2, shrink)))
    for part in window.split(side, side):
        into[(..., *part.within(window))] = _warped(cells, grid, part, shrink, nearest)


def own_window(cells: Cells, grid: Grid, window: Window, shrink: float) -> Window:
    """The cells that resampling reads for a window of the grid."""
    bounds = grid.bounds(window)
    if cells.crs:
        bounds = osr.CoordinateTransformation(*cells.crs[::-1]).TransformBounds(*bounds, 21)
    return covering(cells.transform, bounds).grown(math.ceil(2 * max(1, shrink)) + 2).clipped(cells.extent)


def _warped(cells: Cells, grid: Grid, window: Window, shrink: float, nearest: bool) -> np.ndarray | float:
    own = own_window(cells, grid, window, shrink)
    if not own.cells:
        return np.nan
    values = cells.read(own)
    # GDAL is three times as quick where it need not look out for nodata.
    valid = np.isfinite(values[0])
    if not (held := bounding_window(valid)).cells:
        return np.nan
    rows, columns = held.within(Window(0, 0, *own.shape))
    has_holes = not valid[rows, columns].all()
    x, y = gdal.ApplyGeoTransform(cells.transform, own.left + held.left, own.top + held.top)
    _, a, b, _, d, e = cells.transform
    result = np.full((len(values), *window.shape), np.nan, np.float32)
    if has_holes and max(window.shape) > _PIECE_SIDE and not cells.crs:
        # So only the pieces around the holes go the slow way.
        at_hand = cells._replace(read=lambda part: values[(..., *part.within(own))], extent=own)
        for piece in window.split(_PIECE_SIDE, _PIECE_SIDE):
            result[(..., *piece.within(window))] = _warped(at_hand, grid, piece, shrink, nearest)
        return result
    before = gdal_array.OpenArray(np.ascontiguousarray(values[:, rows, columns]))
    after = gdal_array.OpenArray(result)
    before.SetGeoTransform((x, a, b, y, d, e))
    after.SetGeoTransform(grid.geotransform(window))
    for dataset, crs in zip((before, after), cells.crs or (), strict=False):
        dataset.SetSpatialRef(crs)
    # GDAL would work the scale out from each window, and so resample each a little differently.
    scale = 1 / max(1, shrink)
    gdal.Warp(
        after,
        before,
        resampleAlg="near" if nearest else "cubic",
        srcNodata="nan" if has_holes else None,
        warpOptions=[f"XSCALE={scale}", f"YSCALE={scale}"],
        errorThreshold=0 if cells.crs else None,
    )
    after.FlushCache()
    return result
