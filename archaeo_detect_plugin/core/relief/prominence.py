"""How far an object stands above, or lies below, the ground around it."""

import math

import numpy as np

Box = tuple[slice, slice]

# The ground around is a ring this far outside the outline, clear of the object's own foot.
_RING_M = (1.0, 4.0)


def prominence(heights: np.ndarray, labels: np.ndarray, number: int, box: Box, cell_size: float) -> float:
    """Metres from a plane through the ring to the object's top, or to its bottom if it is a hollow."""
    rise = rise_above_ground(heights, labels, number, box, cell_size)
    return peak(rise) if rise.size else math.nan


def peak(rise: np.ndarray) -> float:
    # Not the very extreme, which is often one stray point.
    return float(np.percentile(rise, 99 if rise.mean() >= 0 else 1))


def rise_above_ground(
    heights: np.ndarray, labels: np.ndarray, number: int, box: Box, cell_size: float
) -> np.ndarray:
    """Of each of the object's cells. Empty where there is no ground around it."""
    inner, outer = (metres / cell_size for metres in _RING_M)
    outer = max(outer, inner + 2)
    around = tuple(slice(max(0, side.start - math.ceil(outer)), side.stop + math.ceil(outer)) for side in box)
    heights, labels = heights[around], labels[around]
    cells = labels == number
    ring = within_reach(cells, outer) & ~within_reach(cells, inner) & np.isfinite(heights)
    clear = ring & (labels == 0)
    # Neighbours are left out, unless they are nearly all there is.
    ring = clear if 4 * clear.sum() >= ring.sum() else ring
    if ring.sum() < 6:
        return np.empty(0)
    plane = np.linalg.lstsq(_terms(ring), heights[ring].astype(np.float64), rcond=None)[0]
    return heights[cells] - _terms(cells) @ plane


def within_reach(cells: np.ndarray, reach: float) -> np.ndarray:
    """The cells that are at most `reach` from any of these. QGIS has no scipy to tell."""
    margin, (rows, columns) = math.floor(reach), cells.shape
    # A stretch of a row holds one of the cells if the running count rises along it.
    counts = np.pad(cells, ((margin, margin), (margin + 1, margin))).cumsum(1, dtype=np.int32)
    near = np.zeros(cells.shape, bool)
    for down in range(-margin, margin + 1):
        across = max(step for step in range(margin + 1) if math.sqrt(down**2 + step**2) <= reach)
        shifted = counts[margin + down : margin + down + rows]
        before, last = margin - across, margin + 1 + across
        near |= shifted[:, last : last + columns] > shifted[:, before : before + columns]
    return near


def _terms(cells: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(cells)
    return np.column_stack([np.ones(len(rows)), rows, columns])
