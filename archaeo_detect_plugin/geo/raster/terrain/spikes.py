"""Stray laser returns from trees, which stand metres above the ground and hide the sites around them."""

import numpy as np

from .gaps import DIRECTIONS

_LEAST_HEIGHT_M = 2
# In coarser cells, a whole mound may be a single one.
_COARSEST_CELL_M = 2.1


def spikes(heights: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of cells that are far above a neighbour along every line through them.

    A wall or a ridge has a line along which it is level, and a slope has its contour.
    """
    if cell_m > _COARSEST_CELL_M:
        return np.empty(0, int), np.empty(0, int)
    least = _LEAST_HEIGHT_M * max(1, cell_m)
    # Few cells pass along the row, so the other lines are tried on those alone.
    lower = np.minimum(heights[1:-1, :-2], heights[1:-1, 2:])
    lower += least
    rows, columns = np.divmod(np.flatnonzero(heights[1:-1, 1:-1] > lower), max(1, lower.shape[1]))
    rows, columns = rows + 1, columns + 1
    # The corner of a cliff passes too, but has several neighbours at its own height.
    level_neighbours = np.zeros(len(rows), int)
    is_spike = np.ones(len(rows), bool)
    for down, across in DIRECTIONS:
        before, after = (
            heights[rows, columns] - heights[rows + side * down, columns + side * across] > least
            for side in (-1, 1)
        )
        is_spike &= before | after
        level_neighbours += np.count_nonzero([~before, ~after], 0)
    is_spike &= level_neighbours <= 2
    return rows[is_spike], columns[is_spike]
