"""Reading any raster onto a model's grid, one window at a time."""

import numpy as np

from ..core.grid import Bounds, Grid, Window
from ..core.progress import Progress
from .conversion import Conversion
from .decoded import DecodedCells
from .resampling import Cells, grid_over, resample
from .source import Source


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
        self.conversion = conversion
        self._own_values = not cell_size_m
        self.grid, self._native = grid_over(
            source.bounds, source.transform, source.metres_per_unit, cell_size_m
        )
        self.cell_size_m = cell_size_m or min(source.cell_size_m)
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
        shrink = self.cell_size_m / min(self.source.cell_size_m)
        cells = Cells(self._cells.read, self.source.transform, self.source.window)
        resample(cells, self.grid, inside, values[(..., *inside.within(window))], shrink, self._own_values)
        return values

    def rest(self) -> None:
        """Call it when no more will be read for a while."""
        self._cells.forget()
