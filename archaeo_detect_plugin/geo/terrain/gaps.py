"""Filling the scattered cells and thin lines in which no laser point fell. Real holes stay as they are."""

import math

import numpy as np

from ...core.neighbourhoods import covered, grown, over_squares

# A wider gap could hide a small site.
_WIDEST_M, _LEAST_CELLS, _MOST_CELLS = 4.1, 2, 6
_LINES = (0, 1), (1, 0), (1, 1), (1, -1)


def widest_gap(cell_m: float) -> int:
    """In cells."""
    return min(_MOST_CELLS, max(_LEAST_CELLS, math.floor(_WIDEST_M / cell_m)))


def gap_margin(widest: int) -> int:
    """How far from a cell `fill_gaps` looks."""
    return 2 * widest + 1


def fill_gaps(heights: np.ndarray, widest: int) -> None:
    """In place. Cells within `gap_margin` of the array's edge may differ from those of a larger array."""
    empty = np.isnan(heights)
    if not empty.any() or empty.all():
        return
    side = widest + 1
    # One more cell, since squares do not reach into every bend of a hole's rim.
    holes = grown(covered(over_squares(np.logical_and, empty, side), side), 1)
    gaps = (empty & ~holes)[widest:-widest, widest:-widest]
    if not gaps.any():
        return
    rows, columns = (places + widest for places in np.nonzero(gaps))
    # The second round reaches the few cells that had no measured cells on both sides.
    for _ in range(2):
        filled = _between(heights, rows, columns, widest)
        heights[rows, columns] = filled
        rows, columns = rows[np.isnan(filled)], columns[np.isnan(filled)]


def _between(heights: np.ndarray, rows: np.ndarray, columns: np.ndarray, reach: int) -> np.ndarray:
    """Along straight lines between heights on both sides. A plain mean would make a slope rough."""
    width, flat = heights.shape[1], heights.ravel()
    places = rows * width + columns
    total, weights = np.zeros(len(places)), np.zeros(len(places))
    for down, across in _LINES:
        step = down * width + across
        (ahead, to_ahead), (behind, to_behind) = (_nearest(flat, places, way, reach) for way in (step, -step))
        height = behind + (ahead - behind) * to_behind / (to_ahead + to_behind)
        weight = ~np.isnan(height) / (to_ahead * to_behind * (down**2 + across**2))
        total += np.nan_to_num(height) * weight
        weights += weight
    return np.divide(total, weights, out=np.full(len(places), np.nan), where=weights > 0)


def _nearest(flat: np.ndarray, places: np.ndarray, step: int, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The first height from each place in steps of this size, or NaN, and the number of steps to it."""
    found, distances = flat[places + step], np.ones(len(places), np.float32)
    waiting = np.flatnonzero(np.isnan(found))
    for distance in range(2, reach + 1):
        found[waiting], distances[waiting] = flat[places[waiting] + distance * step], distance
        waiting = waiting[np.isnan(found[waiting])]
    return found, distances
