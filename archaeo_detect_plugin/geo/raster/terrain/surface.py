"""Recognising heights that no bare earth has: trees, buildings, and numbers in a smaller unit than metres.

Heights come in cells of about 2 m. Slopes and bends are divided by the cell's side.
"""

import numpy as np

from ....core.neighbourhoods import (
    block_sums,
    counts_around,
    covered,
    enlarged,
    grown,
    over_runs,
    over_squares,
    square_counts,
)

SQUARE = 8
# In coarser cells, mountains are as rough as woods.
COARSEST_M = 2.7
HIGHEST_M, DEEPEST_M = 9000, -11000
# Loose earth stands at a slope of 0.8 at most. The wall of one storey gives 1.25 from cell to cell.
_EARTH_SLOPE, _WALL_SLOPE = 0.8, 1.25
_ROOF_CELLS, _HEDGE_CELLS, _HEDGE_WALLS = 28, 6, 2.5
_FOOT_SLOPE, _LEAST_STANDING_CELLS = 0.6, 4
_JAGGED_SHARE = 0.05
_CALM_BEND = 0.15
_LEAST_CLEARING_CELLS = 5
# Over 80 m, Alpine rock bends by 0.24 at most, and the smoothest fields in centimetres by 0.45.
WILD_BEND, _WILD_SLOPE, _WILD_SQUARES = 0.33, 2.5, 5
_WILD_SHARE, _LEAST_WILD_SQUARES = 0.85, 12
# The tallest trees on the steepest wooded slope span less than this over those 80 m.
_MOST_WOODED_SPAN_M = 160


def judge_surface(heights: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The cells that are above the ground, and those in another unit. Sides are multiples of `SQUARE`.

    A cell's verdict depends on the 45 cells to each side of it.
    """
    above, other_unit = np.zeros(heights.shape, bool), (heights > HIGHEST_M) | (heights < DEEPEST_M)
    if cell_m > COARSEST_M:
        return above, other_unit
    slopes = _slopes(heights, cell_m)
    bends = _least_bends(slopes)
    wild = _wild_squares(slopes, bends)
    rough = _jagged(slopes)
    if wild.any():
        rough |= enlarged(wild, SQUARE)
        # The step up to such ground lies anywhere in the next square.
        other_unit |= enlarged(grown(wild & _cannot_be_trees(heights, wild), 1), SQUARE)
    above = _standing(heights, slopes, _WALL_SLOPE * cell_m)
    if rough.any():
        above |= rough & (bends > _CALM_BEND)
    if above.any():
        side = _LEAST_CLEARING_CELLS
        above = ~covered(over_squares(np.logical_and, ~grown(above, 1), side), side)
    return above, other_unit


def _slopes(heights: np.ndarray, cell_m: float) -> np.ndarray:
    """From each cell to the next, southwards and eastwards."""
    slopes = np.full((2, *heights.shape), np.nan, np.float32)
    np.subtract(heights[1:], heights[:-1], out=slopes[0, :-1])
    np.subtract(heights[:, 1:], heights[:, :-1], out=slopes[1, :, :-1])
    slopes /= cell_m
    return slopes


def _least_bends(slopes: np.ndarray) -> np.ndarray:
    """The lesser of the two axes, so that a bank, a ditch or a terrace along one of them does not count."""
    south, east = slopes
    bends = np.full(south.shape, np.nan, np.float32)
    np.minimum(
        np.abs(south[1:, 1:] - south[:-1, 1:]), np.abs(east[1:, 1:] - east[1:, :-1]), out=bends[1:, 1:]
    )
    return bends


def _standing(heights: np.ndarray, slopes: np.ndarray, wall_m: float) -> np.ndarray:
    """Roofs and crowns, from which a wall drops on every side, and tall narrow things such as rows of trees.

    A cliff, a quarry's face or a terrace drops on one side only, and a crag has its feet on steep ground.
    """
    enclosed, narrow = np.ones(heights.shape, bool), np.zeros(heights.shape, bool)
    for turned, rises in ((np.asarray, slopes[0, :-1]), (np.transpose, slopes[1].T[:-1])):
        falls, climbs = rises < -_WALL_SLOPE, rises > _WALL_SLOPE
        steep = np.abs(rises) > _FOOT_SLOPE
        falls[:-1] &= ~steep[1:]
        climbs[1:] &= ~steep[:-1]
        if not (falls.any() and climbs.any()):
            enclosed[:] = False
            continue
        # Only the lines that hold both.
        lines = falls.any(0) & climbs.any(0)
        along = turned(heights)[:, lines]
        near_ahead, far_ahead = _drops(along, falls[:, lines])
        near_behind, far_behind = _drops(along[::-1], climbs[::-1, lines])
        turned(narrow)[:, lines] |= np.minimum(near_ahead, near_behind[::-1]) > _HEDGE_WALLS * wall_m
        turned(enclosed)[:, lines] &= np.minimum(far_ahead, far_behind[::-1]) > wall_m
        turned(enclosed)[:, ~lines] = False
    found = enclosed | narrow
    return found & (counts_around(found, 3) >= _LEAST_STANDING_CELLS) if found.any() else found


def _drops(heights: np.ndarray, falls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How high each cell is above the lowest foot of a wall in the rows ahead: close by, and further."""
    feet = np.full((len(heights) + _ROOF_CELLS - 1, heights.shape[1]), np.inf, np.float32)
    np.copyto(feet[: len(falls)], heights[1:], where=falls)
    near, far = (over_runs(np.minimum, feet, cells)[: len(heights)] for cells in (_HEDGE_CELLS, _ROOF_CELLS))
    return heights - near, heights - far


def _jagged(slopes: np.ndarray) -> np.ndarray:
    """A closed canopy has steep faces towards all sides within 28 m. Rock faces look downhill."""
    jagged = np.ones((slopes.shape[1] // 2, slopes.shape[2] // 2), bool)
    least = _JAGGED_SHARE * 14**2
    for steep in (*(slopes > _EARTH_SLOPE), *(slopes < -_EARTH_SLOPE)):
        if not jagged.any() or np.count_nonzero(steep) <= least:
            return np.zeros(steep.shape, bool)
        jagged &= counts_around(block_sums(steep, 2), 3) > least
    return enlarged(jagged, 2)


def _wild_squares(slopes: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """The squares of any stretch that is rougher or steeper throughout than ground can be."""
    known, sheer = ~np.isnan(bends), (np.abs(slopes) > _WILD_SLOPE).any(0)
    cells = block_sums(known, SQUARE)
    wild = block_sums(np.fmax(bends, 0), SQUARE) > WILD_BEND * cells
    if sheer.any():
        wild |= block_sums(sheer & known, SQUARE) > _WILD_SHARE * cells
    if not wild.any():
        return wild
    counts, seen = (square_counts(squares, _WILD_SQUARES) for squares in (wild, cells > 0))
    return wild & covered((counts >= _LEAST_WILD_SQUARES) & (counts >= _WILD_SHARE * seen), _WILD_SQUARES)


def _cannot_be_trees(heights: np.ndarray, wild: np.ndarray) -> np.ndarray:
    """For each square, whether the wild ones around it span too much, or hold only whole numbers."""
    reach = _WILD_SQUARES // 2
    squares = heights.reshape(len(wild), SQUARE, -1, SQUARE)
    highest, lowest = (
        over_squares(
            extreme, np.pad(extreme.reduce(squares, (1, 3)), reach, constant_values=np.nan), _WILD_SQUARES
        )
        for extreme in (np.fmax, np.fmin)
    )
    whole = block_sums(are_whole(heights), SQUARE) > 0.9 * block_sums(~np.isnan(heights), SQUARE)
    return whole | (highest - lowest > _MOST_WOODED_SPAN_M)


def are_whole(values: np.ndarray) -> np.ndarray:
    """As metres with two decimals are, once multiplied by 100."""
    return np.abs(values - values.round()) < 0.02
