"""Recognising heights that no bare earth has: trees, buildings, and numbers in a smaller unit than metres.

Heights come in cells of about 2 m. Slope and curvature (the change of slope) are divided by the cell's side.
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

# Roughness is averaged over squares of this many cells a side.
SQUARE = 8
# In coarser cells, mountains are as rough as woods.
COARSEST_M = 2.7
HIGHEST_M, DEEPEST_M = 9000, -11000
# Loose earth stands at a slope of 0.8 at most. The wall of one storey gives 1.25 from cell to cell.
_EARTH_SLOPE, _WALL_SLOPE = 0.8, 1.25
# The furthest that a cell of a roof, or of a row of trees, lies from the foot of its wall.
_ROOF_CELLS, _TREE_ROW_CELLS = 28, 6
_TREE_ROW_STOREYS = 2.5
# A wall stands on terrain that is no steeper than this.
_FOOT_SLOPE = 0.6
_LEAST_STANDING_CELLS = 4
# A canopy has steep faces towards each side in this share of the cells of a square of about 28 m.
_CANOPY_SHARE, _CANOPY_CELLS = 0.05, 14
# Among rough cells, those that curve less than this are bare earth.
_BARE_CURVATURE = 0.15
# A narrower opening among trees or buildings counts with them.
_LEAST_CLEARING_CELLS = 5
# Over 80 m, Alpine rock curves by 0.24 at most, and the smoothest fields in centimetres by 0.45.
EXTREME_CURVATURE, _EXTREME_SLOPE, _STRETCH_SQUARES = 0.33, 2.5, 5
# How much of such a stretch must be extreme: a share of its squares with data, and a number.
_EXTREME_SHARE, _LEAST_EXTREME_SQUARES = 0.85, 12
# The tallest trees on the steepest wooded slope span less than this over those 80 m.
_MOST_WOODED_SPAN_M = 160
# Metres with decimals are seldom whole numbers. With more than this share, the unit is a smaller one.
WHOLE_SHARE = 0.9


def judge_surface(heights: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The cells that are above the ground, and those in another unit. Sides are multiples of `SQUARE`.

    A cell's status depends on the 45 cells to each side of it.
    """
    above, other_unit = np.zeros(heights.shape, bool), (heights > HIGHEST_M) | (heights < DEEPEST_M)
    if cell_m > COARSEST_M:
        return above, other_unit
    slopes = _slopes(heights, cell_m)
    curvature = _least_curvature(slopes)
    extreme = _extreme_squares(slopes, curvature)
    rough = _canopy(slopes)
    if extreme.any():
        rough |= enlarged(extreme, SQUARE)
        # The step up to such ground lies anywhere in the next square.
        other_unit |= enlarged(grown(extreme & _cannot_be_trees(heights, extreme), 1), SQUARE)
    above = _standing(heights, slopes, _WALL_SLOPE * cell_m)
    if rough.any():
        above |= rough & (curvature > _BARE_CURVATURE)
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


def _least_curvature(slopes: np.ndarray) -> np.ndarray:
    """The lesser of the two axes, so that a bank, a ditch or a terrace along one of them does not count."""
    south, east = slopes
    curvature = np.full(south.shape, np.nan, np.float32)
    np.minimum(
        np.abs(south[1:, 1:] - south[:-1, 1:]), np.abs(east[1:, 1:] - east[1:, :-1]), out=curvature[1:, 1:]
    )
    return curvature


def _standing(heights: np.ndarray, slopes: np.ndarray, storey_m: float) -> np.ndarray:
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
        turned(narrow)[:, lines] |= np.minimum(near_ahead, near_behind[::-1]) > _TREE_ROW_STOREYS * storey_m
        turned(enclosed)[:, lines] &= np.minimum(far_ahead, far_behind[::-1]) > storey_m
        turned(enclosed)[:, ~lines] = False
    found = enclosed | narrow
    return found & (counts_around(found, 3) >= _LEAST_STANDING_CELLS) if found.any() else found


def _drops(heights: np.ndarray, falls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How high each cell is above the lowest foot of a wall in the rows ahead: close by, and further."""
    feet = np.full((len(heights) + _ROOF_CELLS - 1, heights.shape[1]), np.inf, np.float32)
    np.copyto(feet[: len(falls)], heights[1:], where=falls)
    near, far = (
        over_runs(np.minimum, feet, cells)[: len(heights)] for cells in (_TREE_ROW_CELLS, _ROOF_CELLS)
    )
    return heights - near, heights - far


def _canopy(slopes: np.ndarray) -> np.ndarray:
    """A closed canopy has steep faces towards all sides within 28 m. Rock faces look downhill."""
    canopy = np.ones((slopes.shape[1] // 2, slopes.shape[2] // 2), bool)
    least = _CANOPY_SHARE * _CANOPY_CELLS**2
    for steep in (*(slopes > _EARTH_SLOPE), *(slopes < -_EARTH_SLOPE)):
        if not canopy.any() or np.count_nonzero(steep) <= least:
            return np.zeros(steep.shape, bool)
        canopy &= counts_around(block_sums(steep, 2), 3) > least
    return enlarged(canopy, 2)


def _extreme_squares(slopes: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The squares of any stretch that is rougher or steeper throughout than terrain can be."""
    known, sheer = ~np.isnan(curvature), (np.abs(slopes) > _EXTREME_SLOPE).any(0)
    cells = block_sums(known, SQUARE)
    extreme = block_sums(np.fmax(curvature, 0), SQUARE) > EXTREME_CURVATURE * cells
    if sheer.any():
        extreme |= block_sums(sheer & known, SQUARE) > _EXTREME_SHARE * cells
    if not extreme.any():
        return extreme
    counts, seen = (square_counts(squares, _STRETCH_SQUARES) for squares in (extreme, cells > 0))
    return extreme & covered(
        (counts >= _LEAST_EXTREME_SQUARES) & (counts >= _EXTREME_SHARE * seen), _STRETCH_SQUARES
    )


def _cannot_be_trees(heights: np.ndarray, extreme: np.ndarray) -> np.ndarray:
    """For each square, whether the extreme ones around it span too much, or hold only whole numbers."""
    reach = _STRETCH_SQUARES // 2
    squares = heights.reshape(len(extreme), SQUARE, -1, SQUARE)
    highest, lowest = (
        over_squares(
            bound, np.pad(bound.reduce(squares, (1, 3)), reach, constant_values=np.nan), _STRETCH_SQUARES
        )
        for bound in (np.fmax, np.fmin)
    )
    whole = block_sums(are_whole(heights), SQUARE) > WHOLE_SHARE * block_sums(~np.isnan(heights), SQUARE)
    return whole | (highest - lowest > _MOST_WOODED_SPAN_M)


def are_whole(values: np.ndarray) -> np.ndarray:
    """As metres with two decimals are, once multiplied by 100."""
    return np.abs(values - values.round()) < 0.02
