"""The one way from a raster's or a mosaic's own cells to the heights that a job gets.

Heights are judged on a subgrid of about 1 m that is tied to the map, and each status depends only on the
heights close by. So it is the same whatever window is asked for, and however the file is cut.
"""

import math
from dataclasses import astuple
from functools import partial

import numpy as np
from osgeo import gdal, osr

from ....core.grid import Grid, Window
from ....core.neighbourhoods import counts_around, enlarged, grown, over_squares
from ..coverage import SURFACE, TOO_COARSE, WRONG_UNIT, Cause
from ..resampling import Cells
from . import enlargement
from .gaps import fill_gaps, gap_margin, widest_gap
from .spikes import spikes
from .surface import COARSEST_M, judge_surface

# Cells this many times a model's are too coarse to show what it looks for.
MOST_ENLARGEMENT = 4.2
# A measured period is a little uncertain, and data of 2 m must pass for a model of 0.5 m.
_PERIOD_TOLERANCE = 1.14
# In cells of the subgrid: the checks' squares line up with multiples of the first, and look as far as the
# second. Measured cells are counted in squares of the third.
_ALIGNED_TO, _CONTEXT, _DENSITY_SQUARE = 64, 96, 16
# With fewer measured cells than this share, the heights may be mostly filling.
_LEAST_MEASURED_SHARE = 0.18
# A piece that is read at once is at most this wide, which bounds the memory.
_MOST_SIDE_CELLS = 2900
# A metre, with room for cells that are a little larger than their round size.
_SUBGRID_M = 1.05


def context_cells(cell_m: float) -> int:
    """How far beyond a window its own cells are read, if it is judged."""
    return (_ALIGNED_TO + _CONTEXT) * cells_per_metre(cell_m) + gap_margin(widest_gap(cell_m))


def cells_per_metre(cell_m: float) -> int:
    """The whole cells in about a metre, and so in one cell of the subgrid."""
    return max(1, math.floor(_SUBGRID_M / cell_m))


class Terrain:
    """`cells` gives the heights of a window with their gaps filled.

    Given the cell size of a model, terrain that is unfit for it reads as nodata.
    """

    def __init__(self, cells: Cells, window: Window, cell_m: float, model_cell_m: float | None) -> None:
        self._measured, self._cell_m, self._stride = cells, cell_m, cells_per_metre(cell_m)
        self._last: tuple[Window, np.ndarray] | None = None
        self._unfit: np.ndarray | None = None
        self._drops_spikes = bool(model_cell_m)
        if model_cell_m and window.cells:
            column, row = gdal.ApplyGeoTransform(gdal.InvGeoTransform(cells.transform), 0, 0)
            down, across = math.ceil(row - 1e-3), math.ceil(column - 1e-3)
            aligned = window.shifted(-down, -across).snapped(_ALIGNED_TO * self._stride).shifted(down, across)
            self._judged = aligned.grown(_CONTEXT * self._stride)
            statuses = self._statuses(MOST_ENLARGEMENT * model_cell_m)
            if statuses[_CONTEXT:-_CONTEXT, _CONTEXT:-_CONTEXT].any():
                self._unfit = statuses

    @property
    def cells(self) -> Cells:
        return self._measured._replace(read=self._read)

    def causes(self, grid: Grid) -> list[Cause]:
        """For cells of the grid that these are resampled to."""
        if self._unfit is None:
            return []
        return [partial(self._status_at, self._unfit, grid)]

    def _status_at(self, unfit: np.ndarray, grid: Grid, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        cells, judged = self._measured, self._judged
        x, y = grid.west + (columns + 0.5) * grid.cell_width, grid.north - (rows + 0.5) * grid.cell_height
        if cells.crs and len(x):
            move = osr.CoordinateTransformation(*cells.crs[::-1])
            x, y = np.array(move.TransformPoints(np.column_stack([x, y]).tolist())).T[:2]
        first_column, a, b, first_row, d, e = gdal.InvGeoTransform(cells.transform)
        down, across = first_row + d * x + e * y - judged.top, first_column + a * x + b * y - judged.left
        inside = (down >= 0) & (down < judged.height) & (across >= 0) & (across < judged.width)
        found = np.zeros(len(rows), np.uint8)
        found[inside] = unfit[
            down[inside].astype(int) // self._stride, across[inside].astype(int) // self._stride
        ]
        return found

    def _read(self, window: Window) -> np.ndarray:
        if self._last and window.clipped(self._last[0]) == window:
            heights = self._last[1][window.within(self._last[0])]
        else:
            heights, _ = self._filled(window)
        if self._unfit is not None:
            rows, columns = (
                np.arange(cells.start, cells.stop) // self._stride for cells in window.within(self._judged)
            )
            heights = heights.copy()
            heights[(self._unfit > 0).take(rows, 0).take(columns, 1)] = np.nan
        return heights[None]

    def _filled(self, window: Window) -> tuple[np.ndarray, np.ndarray | None]:
        """The heights of a window inside the extent and, unless there are none, the cells that were empty."""
        widest = widest_gap(self._cell_m)
        around = window.grown(gap_margin(widest))
        inside = around.clipped(self._measured.extent)
        heights = self._measured.read(inside)[0]
        empty = np.isnan(heights)
        if self._drops_spikes:
            empty[spikes(heights, self._cell_m)] = True
        if not empty.any():
            return heights[window.within(inside)], None
        padded = np.full(around.shape, np.nan, np.float32)
        padded[inside.within(around)] = np.where(empty, np.float32(np.nan), heights)
        fill_gaps(padded, widest)
        return padded[window.within(around)], empty[window.within(inside)]

    def _statuses(self, coarsest_m: float) -> np.ndarray:
        """A status for each unfit cell of the subgrid, and 0 for the rest."""
        heights, measured = self._subgrid()
        spacing = self._stride * self._cell_m
        statuses = np.zeros(heights.shape, np.uint8)
        if not measured.any():
            return statuses
        step = 2 if 2 * spacing < COARSEST_M else 1
        above, other_unit = judge_surface(np.ascontiguousarray(heights[::step, ::step]), step * spacing)
        coarse = enlargement.coarse_cells(heights) * spacing > _PERIOD_TOLERANCE * coarsest_m
        scattered = _scattered(measured, min(_LEAST_MEASURED_SHARE, (self._cell_m / coarsest_m) ** 2))
        for status, cells, side in (
            (SURFACE, above, step),
            (TOO_COARSE, coarse, enlargement.SQUARE),
            (WRONG_UNIT, other_unit, step),
        ):
            if cells.any():
                # Holes stay holes. Their rims may lie between the cells of the subgrid.
                statuses[enlarged(cells, side) & grown(~np.isnan(heights), 1)] = status
        if scattered.any():
            statuses[enlarged(scattered, _DENSITY_SQUARE)] = TOO_COARSE
        return statuses

    def _subgrid(self) -> tuple[np.ndarray, np.ndarray]:
        """Filled heights, and the share of cells that were measured in each square. It is read in pieces."""
        stride, judged = self._stride, self._judged
        square = _DENSITY_SQUARE * stride
        heights = np.full((judged.height // stride, judged.width // stride), np.nan, np.float32)
        measured = np.zeros((judged.height // square, judged.width // square))
        side = max(1, _MOST_SIDE_CELLS // square) * square
        for piece in judged.split(side, side):
            inside = piece.clipped(self._measured.extent)
            if not inside.cells:
                continue
            filled, empty = self._filled(inside)
            self._last = inside, filled
            top, left, bottom, right = astuple(inside.shifted(-judged.top, -judged.left))
            on_subgrid = filled[-top % stride :: stride, -left % stride :: stride]
            rows = slice(math.ceil(top / stride), math.ceil(bottom / stride))
            columns = slice(math.ceil(left / stride), math.ceil(right / stride))
            heights[rows, columns] = on_subgrid
            squares = tuple(slice(cut.start // square, cut.stop // square) for cut in piece.within(judged))
            measured[squares] = _measured_shares(piece, inside, empty, square)
        return heights, measured


def _measured_shares(piece: Window, inside: Window, empty: np.ndarray | None, square: int) -> np.ndarray:
    """For each square of the piece. `empty` covers the part that lies `inside` the raster."""
    if empty is None:
        rows, columns = (
            np.diff(np.arange(0, length + 1, square).clip(cut.start, cut.stop))
            for length, cut in zip(piece.shape, inside.within(piece), strict=True)
        )
        return np.outer(rows, columns) / square**2
    known = np.zeros(piece.shape, bool)
    known[inside.within(piece)] = ~empty
    by_column = known.reshape(-1, square, piece.width).sum(1, np.uint16)
    return by_column.reshape(len(by_column), -1, square).sum(2) / square**2


def _scattered(measured: np.ndarray, least_share: float) -> np.ndarray:
    """The squares among which too few cells were measured. A real hole's rim has a full one beside it."""
    some = measured > 0
    densest = over_squares(np.maximum, np.pad(measured, 1), 3)
    return some & (counts_around(some, 1) >= 4) & (densest < least_share)
