"""Recognising the blank tiles that map servers send where they have no picture."""

import numpy as np

from .neighbourhoods import covered, over_squares


def blank_cells(colours: np.ndarray, side: int) -> np.ndarray:
    """The cells that lie in some square of this side with only one colour."""
    if min(colours.shape) < side:
        return np.zeros(colours.shape, bool)
    corner = colours[:-1, :-1]
    varied = (corner != colours[1:, :-1]) | (corner != colours[:-1, 1:]) | (corner != colours[1:, 1:])
    return covered_by_squares(varied, side)


def covered_by_squares(varied: np.ndarray, side: int) -> np.ndarray:
    """The cells in some square with no variation. `varied` has one value for each 2 × 2 cells."""
    return covered(~over_squares(np.logical_or, varied, side - 1), side)
