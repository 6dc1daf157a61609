"""Recognising coarse heights that were saved in finer cells.

However they were enlarged, the ground then has no grain of its own, and bends in step with the coarse cells
along both axes. Smooth ground lacks that rhythm, and orchards or ploughland have grain.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....core.neighbourhoods import block_sums

SQUARE = 32
# Windows of 4 × 4 squares begin at every other square, from the second.
_WINDOW, _LEAST_SQUARES = 4, 4
# Bends are summed over this many rows, which lifts them above the rounding of heights.
_BAND = 4
_MOST_REACH = 3
_MOST_SAMPLES = 9
_FIRST_BIN = 4
_PERIODS = 256 / np.arange(_FIRST_BIN, 129)
# Of the bend over one cell to that over two: 0.25 on a smooth curve, 0.35 to 1 on measured ground.
_SMOOTH, _VERY_SMOOTH = 0.36, 0.31
_ROUNDING_M = 0.012  # a little over the mean bend that rounding to centimetres leaves
_REPEATED_SHARE = 0.58
_LEAST_BEND_M = 2e-4  # less is the last digit of a plane
_MOST_ALIKE, _PEAK_BINS = 0.65, 5
_LEAST_STRENGTH = 0.12


class _Probe(NamedTuple):
    """A difference of this order over `lag` cells, and the strength from which each period counts.

    Strength runs from 0 to 1. Over a lag of 2 or 3, measured ground reaches 0.07. Over a lag of 1, ground
    that was resampled to nearly its own cell size reaches 0.3, so that is tried on fewer squares.
    """

    order: int
    lag: int
    least: np.ndarray


class _Grainless(NamedTuple):
    """The squares that may lack grain: smooth as far as rounding lets one see, clearly so, or in steps."""

    smooth: np.ndarray
    very_smooth: np.ndarray
    stepped: np.ndarray


# Rows of mounds give long periods too, though never sharp kinks.
_OVER_SEVERAL_CELLS = np.where((_PERIODS > 3.6) & (_PERIODS < 16), _LEAST_STRENGTH, np.inf)
_OVER_TWO, _OVER_THREE = _Probe(2, 2, _OVER_SEVERAL_CELLS), _Probe(2, 3, _OVER_SEVERAL_CELLS)
_OVER_ONE = _Probe(2, 1, np.select([_PERIODS < 3.6, _PERIODS < 16], [0.17, 0.55], 0.7))
_OF_SPLINES = _Probe(4, 1, np.full(len(_PERIODS), 0.45))


def coarse_cells(heights: np.ndarray) -> np.ndarray:
    """For each square, the side of the cells that it was enlarged from, in its own cells, or 0.

    The sides of `heights` are even multiples of `SQUARE`. Its three outer squares are only context.
    """
    smooth, very_smooth, stepped = _grainless(heights)
    sides = np.zeros(smooth.shape, np.float32)
    stretches = cache(partial(_stretches, heights))
    for probe, usable in (
        (_OVER_TWO, smooth | stepped),
        (_OVER_THREE, smooth),
        (_OVER_ONE, very_smooth | stepped),
        (_OF_SPLINES, very_smooth),
    ):
        for row, column, period in _rhythms(stretches, usable, probe):
            window = np.s_[row : row + _WINDOW, column : column + _WINDOW]
            sides[window] = np.maximum(sides[window], period * usable[window])
    return sides


def enlargement_of(sample: np.ndarray, pitch: int) -> float:
    """How many times most of these squares of up to 64 × 64 cells were enlarged, or 1.

    `pitch` cells make about a metre.
    """
    sample = sample[~np.isnan(sample).all((1, 2))]
    if not len(sample):
        return 1
    sample = sample[:: -(-len(sample) // _MOST_SAMPLES)]
    count, rows, columns = sample.shape
    apart = np.full((count, 6 * SQUARE, 6 * SQUARE), np.nan, np.float32)
    apart[:, SQUARE : SQUARE + rows, SQUARE : SQUARE + columns] = sample
    sides = coarse_cells(apart.reshape(-1, 6 * SQUARE)).reshape(count, -1).max(1)
    if 2 * np.count_nonzero(sides) > len(sides):
        return float(np.median(sides[sides > 0]))
    for step in (pitch, 1):
        if all(_is_doubled(axis[:, ::2, ::step]) for axis in (sample, sample.swapaxes(1, 2))):
            return 2 * step
    return 1


def _is_doubled(sample: np.ndarray) -> bool:
    """Whether every other column bends far more. Which order shows it depends on how the cells line up."""
    for order in (1, 2, 3):
        bends = np.abs(np.diff(sample, order))
        pairs = bends.shape[2] // 2
        even, odd = (bends[..., first : 2 * pairs : 2] for first in (0, 1))
        more, less = (even > 1.5 * odd).sum((1, 2)), (odd > 1.5 * even).sum((1, 2))
        telling = (more + less >= 100) & (np.nansum(bends, (1, 2)) > _LEAST_BEND_M * bends[0].size)
        if 2 * np.count_nonzero((np.abs(more - less) > 0.3 * (more + less))[telling]) > telling.sum():
            return True
    return False


def _bends(lines: np.ndarray, lag: int, order: int = 2) -> np.ndarray:
    bends, reach = np.full(lines.shape, np.nan, np.float32), order * lag // 2
    for _ in range(order):
        lines = lines[..., lag:] - lines[..., :-lag]
    bends[..., reach:-reach] = lines
    return bends


def _by_square(lines: np.ndarray) -> np.ndarray:
    """One line for each band becomes (rows of squares, bands, columns of squares, cells)."""
    return lines.reshape(-1, SQUARE // _BAND, lines.shape[1] // SQUARE, SQUARE)


def _grainless(heights: np.ndarray) -> _Grainless:
    lines = heights[::_BAND]
    near, far = np.abs(_bends(lines, 1)), np.abs(_bends(lines, 2))
    known = ~np.isnan(near + far)
    repeats = np.zeros(lines.shape, bool)
    repeats[:, 1:] = lines[:, 1:] == lines[:, :-1]
    cells, near, far, repeated = (
        _by_square(values).sum(1).sum(2)
        for values in (known, np.where(known, near, 0), np.where(known, far, 0), repeats & known)
    )
    smooth = (near < _SMOOTH * far) | (near < _ROUNDING_M * cells)
    stepped = repeated > _REPEATED_SHARE * cells
    bent = far > _LEAST_BEND_M * cells
    return _Grainless(smooth & bent, (near < _VERY_SMOOTH * far) & bent, stepped & bent)


def _stretches(heights: np.ndarray, axis: int) -> np.ndarray:
    """Along the rows (0) or columns (1): by square, then by band, with a few cells more on each side."""
    lines = heights.T if axis else heights
    bands = sum((lines[row::_BAND] for row in range(1, _BAND)), lines[::_BAND])
    bands = np.pad(bands, ((0, 0), (_MOST_REACH, _MOST_REACH)), constant_values=np.nan)
    stretches = sliding_window_view(bands, SQUARE + 2 * _MOST_REACH, 1)[:, ::SQUARE]
    return stretches.reshape(-1, SQUARE // _BAND, *stretches.shape[1:]).swapaxes(1, 2)


def _rhythms(
    stretches: Callable[[int], np.ndarray], usable: np.ndarray, probe: _Probe
) -> Iterator[tuple[int, int, float]]:
    """The first square and the period of each window that bends in one rhythm along both axes."""
    pairs = block_sums(usable[1:-1, 1:-1], 2)
    counts = pairs[:-1, :-1] + pairs[1:, :-1] + pairs[:-1, 1:] + pairs[1:, 1:]
    corners = 2 * np.argwhere(counts >= _LEAST_SQUARES) + 1
    if not len(corners):
        return
    # Fewer squares give a rhythm by chance more easily.
    least = np.maximum(
        probe.least, _LEAST_STRENGTH * _WINDOW / np.sqrt(counts[counts >= _LEAST_SQUARES])[:, None]
    )
    across = _strengths(stretches(0), usable, corners, probe)
    beating = (across >= least).any(1)
    if not beating.any():
        return
    corners = corners[beating]
    both = np.minimum(across[beating], _strengths(stretches(1), usable.T, corners[:, ::-1], probe))
    for (row, column), strengths, limits in zip(corners, both, least[beating], strict=True):
        # The longest period is the true one: sharp bends show at a half or a third of it too.
        peak = np.argmax(strengths >= max(0.35 * strengths.max(), min(limits.min(), strengths.max())))
        peak += np.argmax(strengths[peak : peak + _PEAK_BINS])
        if strengths[peak] >= limits[peak]:
            yield row, column, float(_PERIODS[peak])


def _strengths(stretches: np.ndarray, usable: np.ndarray, corners: np.ndarray, probe: _Probe) -> np.ndarray:
    """For each window and period, how much of the bending along the rows keeps to that period."""
    bends = _bends(stretches[usable], probe.lag, probe.order)[..., _MOST_REACH:-_MOST_REACH]
    known = ~np.isnan(bends)
    bends[~known] = 0
    # Each stretch counts alike, so that a ditch or a bank does not drown the rest.
    bends /= (np.abs(bends).sum(2, keepdims=True) / known.sum(2, keepdims=True).clip(1)).clip(1e-9)
    bends = bends.clip(-4, 4)
    counts, sizes = known.sum(1, dtype=np.int16), np.abs(bends).sum(1)
    rows, columns = (first[:, None] + np.arange(_WINDOW) for first in corners.T)

    def profiles(values: np.ndarray) -> np.ndarray:
        by_square = np.zeros((*usable.shape, SQUARE), np.float32)
        by_square[usable] = values
        return by_square[rows[:, :, None], columns[:, None, :]].sum(1).reshape(len(corners), -1)

    means = sizes.sum(1, keepdims=True) / counts.sum(1, keepdims=True).clip(1)
    spectra = np.abs(np.fft.rfft(profiles(sizes - means * counts), 256)) / profiles(counts).sum(1)[
        :, None
    ].clip(1)
    # One mound gives a broad peak. Rows of them bend the same way all down a column, and coarse cells do not.
    beside = np.pad(spectra, ((0, 0), (_PEAK_BINS, _PEAK_BINS)))
    sharp = spectra > (beside[:, : -2 * _PEAK_BINS] + beside[:, 2 * _PEAK_BINS :])
    varied = np.abs(profiles(bends.sum(1))).sum(1) < _MOST_ALIKE * profiles(sizes).sum(1)
    return (spectra * sharp * varied[:, None])[:, _FIRST_BIN:]
