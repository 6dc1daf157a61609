"""Sums, minima and the like over the cells around each cell. A result never depends on the array's extent."""

import numpy as np


def over_runs(combine: np.ufunc, values: np.ndarray, length: int) -> np.ndarray:
    """Over each run of this many rows, so the result has `length` - 1 rows fewer.

    Runs are built by doubling, so `combine` must not mind seeing a cell twice: no sums.
    """
    covered = 1
    while covered < length:
        step = min(covered, length - covered)
        values, covered = combine(values[:-step], values[step:]), covered + step
    return values


def over_squares(combine: np.ufunc, values: np.ndarray, side: int) -> np.ndarray:
    """Like `over_runs`, along both axes."""
    return over_runs(combine, over_runs(combine, values, side).T, side).T


def grown(cells: np.ndarray, by: int) -> np.ndarray:
    return over_squares(np.logical_or, np.pad(cells, by), 2 * by + 1)


def covered(corners: np.ndarray, side: int) -> np.ndarray:
    """The cells of the squares that start at these corners. It undoes the shrinking of `over_squares`."""
    return over_squares(np.logical_or, np.pad(corners, side - 1), side)


def square_counts(cells: np.ndarray, side: int) -> np.ndarray:
    """The sum of whole numbers over each square, so the result has `side` - 1 rows and columns fewer."""
    sums = np.pad(cells, ((1, 0), (1, 0))).cumsum(0, dtype=np.int32).cumsum(1, dtype=np.int32)
    return sums[side:, side:] - sums[side:, :-side] - sums[:-side, side:] + sums[:-side, :-side]


def counts_around(cells: np.ndarray, reach: int) -> np.ndarray:
    return square_counts(np.pad(cells, reach), 2 * reach + 1)


def block_sums(values: np.ndarray, side: int) -> np.ndarray:
    """Over squares that lie side by side in the last two axes, whose lengths are multiples of `side`."""
    values = values.astype(np.int16) if values.dtype == bool else values
    rows = sum((values[..., row::side, :] for row in range(1, side)), values[..., ::side, :])
    return sum((rows[..., column::side] for column in range(1, side)), rows[..., ::side])


def enlarged(values: np.ndarray, factor: int) -> np.ndarray:
    return values.repeat(factor, 0).repeat(factor, 1)
