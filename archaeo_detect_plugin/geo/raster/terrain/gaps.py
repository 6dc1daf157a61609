"""Filling the scattered cells and thin lines in which no laser point fell. Real holes stay as they are."""

import math

import numpy as np

from ....core.neighbourhoods import covered, grown, over_squares

# A wider gap could hide a small site.
_WIDEST_M, _LEAST_CELLS, _MOST_CELLS = 4.1, 2, 6
# Steps down and across: along the row, the column and both diagonals.
DIRECTIONS = (0, 1), (1, 0), (1, 1), (1, -1)
_THIN_PLATE_ROUNDS = 5
# Half the biharmonic stencil, over its centre of 20: the neighbours beside, diagonal and two cells away.
_BESIDE, _DIAGONAL, _TWO_AWAY = 8 / 40, -2 / 40, -1 / 40


def widest_gap(cell_m: float) -> int:
    """In cells."""
    return min(_MOST_CELLS, max(_LEAST_CELLS, math.floor(_WIDEST_M / cell_m)))


def gap_margin(widest: int) -> int:
    """How far from a cell `fill_gaps` looks, with one cell more to tell whether those are spikes."""
    return 2 * widest + 2 + 2 * _THIN_PLATE_ROUNDS


def fill_gaps(heights: np.ndarray, widest: int) -> None:
    """In place, in a contiguous array. Cells within `gap_margin` of its edge are only context."""
    empty = np.isnan(heights)
    if not empty.any() or empty.all():
        return
    side = widest + 1
    # One more cell, since squares do not reach into every bend of a hole's rim.
    holes = grown(covered(over_squares(np.logical_and, empty, side), side), 1)
    gaps = (empty & ~holes)[widest:-widest, widest:-widest]
    if not gaps.any():
        return
    rows, columns = np.nonzero(gaps)
    flat, width = heights.reshape(-1), heights.shape[1]
    places = waiting = (rows + widest) * width + columns + widest
    # The second round reaches the few cells that had no measured cells on both sides.
    for _ in range(2):
        flat[waiting] = _interpolated(flat, width, waiting, widest)
        waiting = waiting[np.isnan(flat[waiting])]
    for _ in range(_THIN_PLATE_ROUNDS):
        flat[places] += np.nan_to_num(_towards_thin_plate(flat, width, places))


def _towards_thin_plate(flat: np.ndarray, width: int, places: np.ndarray) -> np.ndarray:
    """Half the step to the surface that bends least. Straight lines would cut the tops off mounds."""
    here, step = flat[places], np.zeros(len(places), np.float32)
    for weight, offsets in (
        (_BESIDE, (1, width)),
        (_DIAGONAL, (width - 1, width + 1)),
        (_TWO_AWAY, (2, 2 * width)),
    ):
        for offset in offsets:
            step += weight * ((flat[places + offset] - here) + (flat[places - offset] - here))
    return step


def _interpolated(flat: np.ndarray, width: int, places: np.ndarray, reach: int) -> np.ndarray:
    """Along straight lines between heights on both sides. A plain mean would make a slope rough."""
    total, weights = np.zeros(len(places)), np.zeros(len(places))
    for down, across in DIRECTIONS:
        step = down * width + across
        (ahead, to_ahead), (behind, to_behind) = (_nearest(flat, places, way, reach) for way in (step, -step))
        height = behind + (ahead - behind) * to_behind / (to_ahead + to_behind)
        weight = np.where(np.isnan(height), 0, 1 / (to_ahead * to_behind * (down**2 + across**2)) ** 2)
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
