"""Recognising coarse heights that were saved in finer cells.

However they were enlarged, the terrain then has no fine texture, and its curvature repeats with the coarse
cells along both axes. Smooth terrain has no such period, and orchards or ploughland have fine texture.
Curvature here is a second difference of heights, and its period is found by a Fourier transform.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....core.neighbourhoods import block_sums

# Heights are judged in squares of this many cells a side.
SQUARE = 32
# A period is sought in windows of 4 × 4 squares, which begin at every other square, from the second.
_WINDOW, _LEAST_SQUARES = 4, 4
# Curvature is summed over a strip of this many rows, which lifts it above the rounding of heights.
_STRIP_ROWS = 4
# The widest difference that a probe takes reaches this many cells to each side.
_MOST_REACH = 3
_MOST_SAMPLES = 9
# A window's cells, padded to twice as many. The first bins have periods too long to be cells.
_FFT_LENGTH, _FIRST_BIN = 2 * _WINDOW * SQUARE, 4
_PERIODS = _FFT_LENGTH / np.arange(_FIRST_BIN, _FFT_LENGTH // 2 + 1)
# In cells. Each probe trusts the periods below, between and above these differently.
_SHORT_PERIOD, _LONG_PERIOD = 3.6, 16
# Curvature over one cell divided by that over two: 0.25 on a smooth curve, 0.35 to 1 on measured terrain.
_SMOOTH_RATIO, _VERY_SMOOTH_RATIO = 0.36, 0.31
_ROUNDING_M = 0.012  # a little over the mean curvature that rounding to centimetres leaves
# Nearest-neighbour enlargement makes more than this share of the cells repeat the one before.
_REPEATED_SHARE = 0.58
_LEAST_CURVATURE_M = 2e-4  # less is the last digit of a plane
# Curvature is capped at this many times the mean of its stretch.
_MOST_RELATIVE_CURVATURE = 4
# Rows of mounds curve the same way all down a column, and coarse cells do not. 1 is wholly the same way.
_MOST_ALIKE = 0.65
# One mound gives a broad peak in the spectrum. A period's peak has fallen by half this many bins away.
_PEAK_BINS = 5
# A longer period is preferred if it has this share of the strongest one's strength.
_FUNDAMENTAL_SHARE = 0.35
_LEAST_STRENGTH = 0.12
# Cells that were only doubled show in pairs of columns, of which one curves this many times the other.
_UNEQUAL_RATIO, _LEAST_UNEQUAL_PAIRS = 1.5, 100
# The lead of the even columns over the odd, or the reverse, as a share of those pairs.
_LEAST_LEAD = 0.3


class _Probe(NamedTuple):
    """A difference of this order over `lag` cells, and the strength from which each period counts.

    Strength runs from 0 to 1. Over a lag of 2 or 3, measured terrain reaches 0.07. Over a lag of 1, terrain
    that was resampled to nearly its own cell size reaches 0.3, so that is tried on fewer squares.
    """

    order: int
    lag: int
    least_strength: np.ndarray


class _Untextured(NamedTuple):
    """Squares that may lack fine texture: smooth as far as rounding lets one see, clearly so, or stepped."""

    smooth: np.ndarray
    very_smooth: np.ndarray
    stepped: np.ndarray


# Rows of mounds give long periods too, though never sharp kinks.
_OVER_SEVERAL_CELLS = np.where(
    (_PERIODS > _SHORT_PERIOD) & (_PERIODS < _LONG_PERIOD), _LEAST_STRENGTH, np.inf
)
_OVER_TWO, _OVER_THREE = _Probe(2, 2, _OVER_SEVERAL_CELLS), _Probe(2, 3, _OVER_SEVERAL_CELLS)
_OVER_ONE = _Probe(2, 1, np.select([_PERIODS < _SHORT_PERIOD, _PERIODS < _LONG_PERIOD], [0.17, 0.55], 0.7))
_OF_SPLINES = _Probe(4, 1, np.full(len(_PERIODS), 0.45))


def coarse_cells(heights: np.ndarray) -> np.ndarray:
    """For each square, the side of the cells that it was enlarged from, in its own cells, or 0.

    The sides of `heights` are even multiples of `SQUARE`. Its three outer squares are only context.
    """
    smooth, very_smooth, stepped = _untextured(heights)
    sides = np.zeros(smooth.shape, np.float32)
    stretches = cache(partial(_stretches, heights))
    for probe, usable in (
        (_OVER_TWO, smooth | stepped),
        (_OVER_THREE, smooth),
        (_OVER_ONE, very_smooth | stepped),
        (_OF_SPLINES, very_smooth),
    ):
        for row, column, period in _periodic_windows(stretches, usable, stepped, probe):
            window = np.s_[row : row + _WINDOW, column : column + _WINDOW]
            sides[window] = np.maximum(sides[window], np.where(usable[window], period, 0))
    return sides


def enlargement_of(sample: np.ndarray, cells_per_metre: int) -> float:
    """How many times most of these squares of up to 64 × 64 cells were enlarged, or 1."""
    sample = sample[~np.isnan(sample).all((1, 2))]
    if not len(sample):
        return 1
    sample = sample[:: math.ceil(len(sample) / _MOST_SAMPLES)]
    count, rows, columns = sample.shape
    # Each square gets a margin of nodata, so that no window holds two of them.
    apart = np.full((count, 6 * SQUARE, 6 * SQUARE), np.nan, np.float32)
    apart[:, SQUARE : SQUARE + rows, SQUARE : SQUARE + columns] = sample
    sides = coarse_cells(apart.reshape(-1, 6 * SQUARE)).reshape(count, -1).max(1)
    if 2 * np.count_nonzero(sides) > len(sides):
        return float(np.median(sides[sides > 0]))
    for step in (cells_per_metre, 1):
        if all(_is_doubled(axis[:, ::2, ::step]) for axis in (sample, sample.swapaxes(1, 2))):
            return 2 * step
    return 1


def _is_doubled(sample: np.ndarray) -> bool:
    """Whether every other column curves far more. Which order shows it depends on how the cells line up."""
    for order in (1, 2, 3):
        curvature = np.abs(np.diff(sample, order))
        pairs = curvature.shape[2] // 2
        even, odd = (curvature[..., first : 2 * pairs : 2] for first in (0, 1))
        more, less = (even > _UNEQUAL_RATIO * odd).sum((1, 2)), (odd > _UNEQUAL_RATIO * even).sum((1, 2))
        curved = np.nansum(curvature, (1, 2)) > _LEAST_CURVATURE_M * curvature[0].size
        decisive = curved & (more + less >= _LEAST_UNEQUAL_PAIRS)
        one_sided = np.abs(more - less) > _LEAST_LEAD * (more + less)
        if 2 * np.count_nonzero(one_sided & decisive) > decisive.sum():
            return True
    return False


def _curvature(lines: np.ndarray, lag: int, order: int = 2) -> np.ndarray:
    curvature, reach = np.full(lines.shape, np.nan, np.float32), order * lag // 2
    for _ in range(order):
        lines = lines[..., lag:] - lines[..., :-lag]
    curvature[..., reach:-reach] = lines
    return curvature


def _by_square(lines: np.ndarray) -> np.ndarray:
    """One line for each strip becomes (rows of squares, strips, columns of squares, cells)."""
    return lines.reshape(-1, SQUARE // _STRIP_ROWS, lines.shape[1] // SQUARE, SQUARE)


def _untextured(heights: np.ndarray) -> _Untextured:
    lines = heights[::_STRIP_ROWS]
    near, far = np.abs(_curvature(lines, 1)), np.abs(_curvature(lines, 2))
    known = ~np.isnan(near + far)
    repeats = np.zeros(lines.shape, bool)
    repeats[:, 1:] = lines[:, 1:] == lines[:, :-1]
    cells, near, far, repeated = (
        _by_square(values).sum(1).sum(2)
        for values in (known, np.where(known, near, 0), np.where(known, far, 0), repeats & known)
    )
    smooth = (near < _SMOOTH_RATIO * far) | (near < _ROUNDING_M * cells)
    stepped = repeated > _REPEATED_SHARE * cells
    curved = far > _LEAST_CURVATURE_M * cells
    return _Untextured(smooth & curved, (near < _VERY_SMOOTH_RATIO * far) & curved, stepped & curved)


def _stretches(heights: np.ndarray, axis: int) -> np.ndarray:
    """Along the rows (0) or columns (1): by square, then by strip, with a few cells more on each side."""
    lines = heights.T if axis else heights
    strips = sum((lines[row::_STRIP_ROWS] for row in range(1, _STRIP_ROWS)), lines[::_STRIP_ROWS])
    strips = np.pad(strips, ((0, 0), (_MOST_REACH, _MOST_REACH)), constant_values=np.nan)
    stretches = sliding_window_view(strips, SQUARE + 2 * _MOST_REACH, 1)[:, ::SQUARE]
    return stretches.reshape(-1, SQUARE // _STRIP_ROWS, *stretches.shape[1:]).swapaxes(1, 2)


def _periodic_windows(
    stretches: Callable[[int], np.ndarray], usable: np.ndarray, stepped: np.ndarray, probe: _Probe
) -> Iterator[tuple[int, int, float]]:
    """The first square and the period of each window whose curvature has one period along both axes."""
    pairs = block_sums(usable[1:-1, 1:-1], 2)
    counts = pairs[:-1, :-1] + pairs[1:, :-1] + pairs[:-1, 1:] + pairs[1:, 1:]
    corners = 2 * np.argwhere(counts >= _LEAST_SQUARES) + 1
    if not len(corners):
        return
    # Fewer squares give a period by chance more easily.
    least_strength = np.maximum(
        probe.least_strength, _LEAST_STRENGTH * _WINDOW / np.sqrt(counts[counts >= _LEAST_SQUARES])[:, None]
    )
    across = _strengths(stretches(0), usable, stepped, corners, probe)
    periodic = (across >= least_strength).any(1)
    if not periodic.any():
        return
    corners = corners[periodic]
    both = np.minimum(
        across[periodic], _strengths(stretches(1), usable.T, stepped.T, corners[:, ::-1], probe)
    )
    for (row, column), strengths, limits in zip(corners, both, least_strength[periodic], strict=True):
        # The longest period is the true one: sharp kinks show at a half or a third of it too.
        peak = np.argmax(
            strengths >= max(_FUNDAMENTAL_SHARE * strengths.max(), min(limits.min(), strengths.max()))
        )
        peak += np.argmax(strengths[peak : peak + _PEAK_BINS])
        if strengths[peak] >= limits[peak]:
            yield row, column, float(_PERIODS[peak])


def _strengths(
    stretches: np.ndarray, usable: np.ndarray, stepped: np.ndarray, corners: np.ndarray, probe: _Probe
) -> np.ndarray:
    """For each window and period, how much of the curvature along the rows keeps to that period."""
    curvature = _curvature(stretches[usable], probe.lag, probe.order)[..., _MOST_REACH:-_MOST_REACH]
    known = ~np.isnan(curvature)
    curvature[~known] = 0
    # Each stretch counts alike, so that a ditch or a bank does not drown the rest.
    curvature /= (np.abs(curvature).sum(2, keepdims=True) / known.sum(2, keepdims=True).clip(1)).clip(1e-9)
    curvature = curvature.clip(-_MOST_RELATIVE_CURVATURE, _MOST_RELATIVE_CURVATURE)
    counts, sizes = known.sum(1, dtype=np.int16), np.abs(curvature).sum(1)
    rows, columns = (first[:, None] + np.arange(_WINDOW) for first in corners.T)

    def profiles(values: np.ndarray) -> np.ndarray:
        by_square = np.zeros((*usable.shape, SQUARE), np.float32)
        by_square[usable] = values
        return by_square[rows[:, :, None], columns[:, None, :]].sum(1).reshape(len(corners), -1)

    means = sizes.sum(1, keepdims=True) / counts.sum(1, keepdims=True).clip(1)
    known_cells = profiles(counts).sum(1, keepdims=True).clip(1)
    spectra = np.abs(np.fft.rfft(profiles(sizes - means * counts), _FFT_LENGTH)) / known_cells
    beside = np.pad(spectra, ((0, 0), (_PEAK_BINS, _PEAK_BINS)))
    sharp = spectra > (beside[:, : -2 * _PEAK_BINS] + beside[:, 2 * _PEAK_BINS :])
    # Steps on a slope, and the kinks along a valley, also curve one way down a column. They do not count.
    signed = np.where(stepped[usable][:, None], 0, curvature.sum(1))
    signed = profiles(signed).reshape(len(corners), _WINDOW, SQUARE)
    up_and_down = np.abs(signed).sum((1, 2)) - np.abs(signed.sum(2)).sum(1)
    varied = up_and_down < _MOST_ALIKE * profiles(sizes).sum(1)
    return np.where(sharp & varied[:, None], spectra, 0)[:, _FIRST_BIN:]
