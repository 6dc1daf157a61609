"""Which ground a search has really seen, in squares of a few cells."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
from osgeo import ogr

from ...core.blank_tiles import covered_by_squares
from ...core.grid import Grid, Window
from ..vector.outlines import on_map, rectangle, trace
from ..vector.shapes import polygons_of

STATUSES = ("searched", "flat", "no_data", "unreadable", "surface", "wrong_unit", "too_coarse")
SEARCHED, FLAT, NO_DATA, UNREADABLE, SURFACE, WRONG_UNIT, TOO_COARSE = range(1, 8)
UNFIT = SURFACE, WRONG_UNIT, TOO_COARSE
SQUARE_CELLS = 8
# Real ground is never this even over 32 m. Rivers are often stored in steps of 1 cm.
_FLAT_SQUARES, _FLAT_STEP_M = 8, 0.011


# Why cells, given by rows and columns, were left empty: a status for each, or 0 if it does not know.
Cause = Callable[[np.ndarray, np.ndarray], np.ndarray]


def window_cause(window: Window, status: int) -> Cause:
    def cause(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        inside = (
            (rows >= window.top)
            & (rows < window.bottom)
            & (columns >= window.left)
            & (columns < window.right)
        )
        return np.where(inside, status, 0)

    return cause


def statuses(
    values: np.ndarray, source: Window, core: Window, terrain: bool, causes: Iterable[Cause]
) -> np.ndarray:
    """For each square of the core, by the cell at its centre. `values` covers `source`, which holds more.

    Later causes count over earlier ones.
    """
    side, margin = SQUARE_CELLS, _FLAT_SQUARES - 1
    rows, columns = (
        np.arange(start - margin * side, stop + margin * side, side) + side // 2
        for start, stop in ((core.top, core.bottom), (core.left, core.right))
    )
    centres = values[:, rows[0] - source.top :: side, columns[0] - source.left :: side]
    centres = centres[:, : len(rows), : len(columns)].copy()
    corner, step = centres[:, :-1, :-1], _FLAT_STEP_M if terrain else 0
    level = np.logical_and.reduce(
        [
            (np.abs(corner - other) <= step).all(0)
            for other in (centres[:, 1:, :-1], centres[:, :-1, 1:], centres[:, 1:, 1:])
        ]
    )
    missing = np.isnan(centres[0])
    result = np.where(missing, NO_DATA, np.where(covered_by_squares(~level, _FLAT_SQUARES), FLAT, SEARCHED))
    down, across = np.nonzero(missing)
    for cause in causes:
        known = cause(rows[down], columns[across])
        result[down, across] = np.where(known, known, result[down, across])
    return result[margin:-margin, margin:-margin].astype(np.uint8)


def regions(
    blocks: Iterable[tuple[Window, np.ndarray]], extent: Window, grid: Grid
) -> Iterator[tuple[int, ogr.Geometry]]:
    """Statuses with multipolygons that cover the extent once. Blocks come row by row; gaps have no data."""
    run: tuple[int, Window] | None = None
    for window, squares in _with_gaps(blocks, extent):
        status = int(squares.flat[0])
        if (squares != status).any():
            yield from _outlined(window, squares, extent, grid)
        elif run and run[0] == status and (run[1].top, run[1].right) == _corner(window.clipped(extent)):
            run = status, Window.spanning([run[1], window.clipped(extent)])
        else:
            yield from _whole(run, grid)
            run = status, window.clipped(extent)
    yield from _whole(run, grid)


def _corner(window: Window) -> tuple[int, int]:
    return window.top, window.left


def _whole(run: tuple[int, Window] | None, grid: Grid) -> Iterator[tuple[int, ogr.Geometry]]:
    if run:
        yield run[0], ogr.ForceToMultiPolygon(on_map(rectangle(run[1]), grid))


def _with_gaps(
    blocks: Iterable[tuple[Window, np.ndarray]], extent: Window
) -> Iterator[tuple[Window, np.ndarray]]:
    nothing, last = np.array([[NO_DATA]]), replace(extent, bottom=extent.top)
    for core, squares in blocks:
        if not (shown := core.clipped(extent)).cells:
            continue
        gaps = [replace(shown, left=last.right, right=shown.left)]
        if (shown.top, shown.bottom) != (last.top, last.bottom):
            gaps = [*_after(last, shown.top, extent), replace(shown, left=extent.left, right=shown.left)]
        yield from ((gap, nothing) for gap in gaps if gap.cells)
        yield core, _without_outside(squares, core, shown)
        last = shown
    yield from ((gap, nothing) for gap in _after(last, extent.bottom, extent) if gap.cells)


def _after(last: Window, bottom: int, extent: Window) -> list[Window]:
    return [
        replace(last, left=last.right, right=extent.right),
        replace(extent, top=last.bottom, bottom=bottom),
    ]


def _without_outside(squares: np.ndarray, core: Window, shown: Window) -> np.ndarray:
    """A square whose centre lies beyond the extent takes after the nearest inside, and leaves no sliver."""
    for axis, cells in enumerate(shown.within(core)):
        first, last = ((cell + SQUARE_CELLS // 2 - 1) // SQUARE_CELLS for cell in (cells.start, cells.stop))
        places = np.arange(squares.shape[axis]).clip(first, max(first, last - 1))
        squares = squares.take(places, axis, mode="clip")
    return squares


def _outlined(
    core: Window, squares: np.ndarray, extent: Window, grid: Grid
) -> Iterator[tuple[int, ogr.Geometry]]:
    coarse = Grid(
        *grid.position(core.top, core.left),
        grid.cell_width * SQUARE_CELLS,
        grid.cell_height * SQUARE_CELLS,
        0,
        0,
    )
    shown = core.clipped(extent)
    frame = None if shown.cells == squares.size * SQUARE_CELLS**2 else on_map(rectangle(shown), grid)
    shapes: dict[int, ogr.Geometry] = defaultdict(lambda: ogr.Geometry(ogr.wkbMultiPolygon))
    for status, outline in trace(squares, Window(0, 0, *squares.shape)):
        polygon = on_map(outline, coarse)
        for part in polygons_of(polygon.Intersection(frame)) if frame else [polygon]:
            shapes[status].AddGeometry(part)
    yield from sorted(shapes.items())
