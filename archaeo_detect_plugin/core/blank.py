"""Recognising the blank tiles that map servers send where they have no picture."""

import numpy as np


def blank_cells(colours: np.ndarray, side: int) -> np.ndarray:
    """The cells that lie in some square of this side with only one colour."""
    if min(colours.shape) < side:
        return np.zeros(colours.shape, bool)
    corner = colours[:-1, :-1]
    varied = (corner != colours[1:, :-1]) | (corner != colours[:-1, 1:]) | (corner != colours[1:, 1:])
    return covered_by_squares(varied, side)


def covered_by_squares(varied: np.ndarray, side: int) -> np.ndarray:
    """The cells in some square with no variation. `varied` has one value for each 2 × 2 cells."""
    plain_squares = _square_sums(varied, side - 1) == 0
    return _square_sums(np.pad(plain_squares, side - 1), side) > 0


def _square_sums(cells: np.ndarray, side: int) -> np.ndarray:
    sums = np.pad(cells, ((1, 0), (1, 0))).cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32)
    return sums[side:, side:] - sums[side:, :-side] - sums[:-side, side:] + sums[:-side, :-side]
