"""Noticing a tile whose heights do not meet its neighbours'."""

import numpy as np

from ...core.grid import Window

# No real cliff is this high all along a straight line that happens to be a tile's edge.
_LEAST_STEP_M, _LEAST_CELLS = 2, 100
_CLEAR_CELLS = 3  # of what resampling has blurred


def stepped_cells(heights: np.ndarray, source: Window, core: Window, tile: Window) -> int:
    """How much of the tile's edge in the core is a step. `heights` covers `source`."""
    if not tile.clipped(core).cells:
        return 0
    rows, columns = tile.clipped(core).within(source)
    edges = [
        *(
            (heights[:, columns], edge - source.top)
            for edge in (tile.top, tile.bottom)
            if core.top <= edge <= core.bottom
        ),
        *(
            (heights[rows].T, edge - source.left)
            for edge in (tile.left, tile.right)
            if core.left <= edge <= core.right
        ),
    ]
    cells = 0
    for lines, edge in edges:
        far_before, before, after, far_after = (lines[edge + step * _CLEAR_CELLS] for step in (-3, -1, 1, 3))
        # Less the slope on either side.
        steps = after - before - (before - far_before + far_after - after) / 2
        steps = steps[np.isfinite(steps)]
        if len(steps) >= _LEAST_CELLS and abs(np.median(steps)) > _LEAST_STEP_M:
            cells += len(steps)
    return cells
