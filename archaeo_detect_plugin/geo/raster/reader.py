"""Reading any raster onto a model's grid, one window at a time."""

import numpy as np

from ...core.grid import Bounds, Grid, Window
from ...core.progress import Progress
from .conversion import Conversion
from .coverage import Cause
from .decoded import DecodedCells
from .resampling import Cells, grid_over, own_window, resample
from .source import Source
from .terrain.reading import Terrain, context_cells


class GridReader:
    """The grid is north-up in the raster's own CRS, with cells of `cell_size_m` on the ground.

    Without a size it keeps the raster's own cells, and never mixes their values. Gaps in heights are
    filled. If they are `judged`, ground that is unfit for a search reads as nodata.
    """

    def __init__(
        self,
        source: Source,
        cell_size_m: float | None,
        conversion: Conversion,
        progress: Progress,
        judged: bool = False,
    ) -> None:
        self.source, self.progress = source, progress

        def decode(window: Window) -> np.ndarray:
            progress.check()
            return conversion.applied(source.read(window))

        columns, rows = source.bands[0].GetBlockSize()
        self._cells = DecodedCells(decode, source.window, source.band_count, (rows, columns))
        self.conversion, self._judged = conversion, judged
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
        return self.read_with_causes(window)[0]

    def read_with_causes(self, window: Window) -> tuple[np.ndarray, list[Cause]]:
        """The values, and what tells unfit ground from nodata among them."""
        shape = self.source.band_count, *window.shape
        if not self.may_hold_data(window):
            return np.full(shape, np.nan, np.float32), []
        values, inside = np.empty(shape, np.float32), window.clipped(self.grid.window)
        if inside != window:
            values[:] = np.nan
        into, own = values[(..., *inside.within(window))], self._own_window(inside)
        cells, causes = self._own_cells, []
        if self.conversion.gives_heights:
            cell_m = max(self.source.cell_size_m)
            self._cells.keep_from(own.top - (context_cells(cell_m) if self._judged else 0))
            terrain = Terrain(cells, own, cell_m, self.cell_size_m if self._judged else None)
            cells, causes = terrain.cells, terrain.causes(self.grid)
        if not self._native:
            resample(cells, self.grid, inside, into, self._shrink, self._own_values)
        elif self.conversion.gives_heights:
            into[:] = cells.read(own)
        else:
            self._cells.read(own, into)
        return values, causes

    def may_hold_data(self, window: Window) -> bool:
        """False where a sparse or virtual raster stores nothing, which is known without reading."""
        inside = window.clipped(self.grid.window)
        return bool(inside.cells) and self.source.may_hold_data(self._own_window(inside))

    @property
    def _own_cells(self) -> Cells:
        return Cells(self._cells.read, self.source.transform, self.source.window)

    @property
    def _shrink(self) -> float:
        return self.cell_size_m / min(self.source.cell_size_m)

    def _own_window(self, window: Window) -> Window:
        if self._native:
            return window.shifted(*self._origin)
        return own_window(self._own_cells, self.grid, window, self._shrink)

    def rest(self) -> None:
        """Call it when no more will be read for a while."""
        self._cells.forget()
