"""Reading any raster onto a model's grid, one window at a time."""

import math

import numpy as np
from osgeo import gdal, gdal_array

from ..core.grid import Bounds, Grid, Window
from ..core.progress import Progress
from .conversion import Conversion
from .decoded import DecodedCells
from .source import Source

# Cells this close to the model's are used as they are: resampling would only blur them.
_SAME_CELL = 0.02
_MOST_SOURCE_VALUES = 2**23


class GridReader:
    """The grid is north-up in the raster's own CRS, with cells of `cell_size_m` on the ground.

    Without a size it keeps the raster's own cells, and never mixes their values.
    """

    def __init__(
        self, source: Source, cell_size_m: float | None, conversion: Conversion, progress: Progress
    ) -> None:
        self.source = source

        def decode(window: Window) -> np.ndarray:
            progress.check()
            return conversion.applied(source.read(window))

        columns, rows = source.bands[0].GetBlockSize()
        self._cells = DecodedCells(decode, source.window, source.band_count, (rows, columns))
        _, width, skew_x, _, skew_y, height = source.transform
        upright = width > 0 > height and skew_x == skew_y == 0
        self._resampling = "cubic" if cell_size_m else "near"
        sizes = source.cell_size_m
        self._native = upright and (
            not cell_size_m or all(abs(size / cell_size_m - 1) < _SAME_CELL for size in sizes)
        )
        self.cell_size_m = cell_size_m = cell_size_m or min(sizes)
        self._shrink = cell_size_m / min(source.cell_size_m)
        cell = (
            (width, -height) if self._native else [cell_size_m / metres for metres in source.metres_per_unit]
        )
        west, south, east, north = source.bounds
        extent = Window.around(0, 0, (north - south) / cell[1], (east - west) / cell[0])
        self.grid = Grid(west, north, cell[0], cell[1], *extent.shape)
        self._origin = 0, 0

    def crop(self, bounds: Bounds) -> None:
        """From now on the grid is this part of itself, and all else reads as nodata."""
        grid = self.grid
        window = grid.covering(bounds).clipped(grid.window)
        self.grid = Grid(
            *grid.position(window.top, window.left), grid.cell_width, grid.cell_height, *window.shape
        )
        self._origin = self._origin[0] + window.top, self._origin[1] + window.left

    def read(self, window: Window) -> np.ndarray:
        """float32 (bands, rows, columns), with NaN for nodata and beyond the edges."""
        values = np.empty((self.source.band_count, *window.shape), np.float32)
        inside = window.clipped(self.grid.window)
        if inside != window:
            values[:] = np.nan
        if self._native and inside.cells:
            self._cells.read(inside.shifted(*self._origin), values[(..., *inside.within(window))])
            return values
        side = max(1, int(math.sqrt(_MOST_SOURCE_VALUES / len(values)) / max(2, self._shrink)))
        for part in inside.split(side, side):
            values[(..., *part.within(window))] = self._warp(part)
        return values

    def rest(self) -> None:
        """Call it when no more will be read for a while."""
        self._cells.forget()

    def _warp(self, window: Window) -> np.ndarray:
        margin = math.ceil(2 * max(1, self._shrink)) + 2
        native = self.source.covering(self.grid.bounds(window)).grown(margin).clipped(self.source.window)
        cells = np.empty((self.source.band_count, *native.shape), np.float32)
        if native.cells:
            self._cells.read(native, cells)
        result = np.full((len(cells), *window.shape), np.nan, np.float32)
        gaps = np.isnan(cells)
        if gaps.all():
            return result
        x, y = gdal.ApplyGeoTransform(self.source.transform, native.left, native.top)
        _, a, b, _, d, e = self.source.transform
        before, after = gdal_array.OpenArray(cells), gdal_array.OpenArray(result)
        before.SetGeoTransform((x, a, b, y, d, e))
        after.SetGeoTransform(self.grid.geotransform(window))
        # GDAL would work the scale out from each window, and so resample each a little differently.
        scale = 1 / max(1, self._shrink)
        gdal.Warp(
            after,
            before,
            resampleAlg=self._resampling,
            srcNodata="nan" if gaps.any() else None,
            warpOptions=[f"XSCALE={scale}", f"YSCALE={scale}"],
        )
        after.FlushCache()
        return result
