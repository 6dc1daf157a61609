"""Telling from a sample of a raster that its heights cannot be metres, and that they are not just trees."""

import math

import numpy as np

from ....core.grid import Window
from ..source import Source
from .surface import COARSEST_M, DEEPEST_M, EXTREME_CURVATURE, HIGHEST_M, WHOLE_SHARE, are_whole

# Curvature is the change of slope over this distance, and is averaged over patches of this many such steps.
_LAG_M, _PATCH_LAGS = 2, 8
_LEAST_PATCH_CELLS = 8
# Of the smoothest quarter of a raster: 0.05 in hills, and up to 0.16 in 160 m of Alpine rock.
_MOST_CURVATURE, _SMOOTH_CURVATURE = 0.2, 0.06
_MOST_SLOPE = 2.0
# The share of smooth patches from which some of a raster is in metres, and from which it is open land.
_SOME_SMOOTH_SHARE, _OPEN_LAND_SHARE = 0.03, 0.2
# The curvature up to which each is likely, and the most units in a metre. Fields are smoother than woodland.
_UNITS = (
    (0.35, 10, "decimetres or feet"),
    (0.8, 100, "decimetres or centimetres"),
    (4, 100, "centimetres"),
    (8, 1000, "centimetres or millimetres"),
)
# Lets the slope stand in for curvature in that table, where the cells are too coarse to show any.
_SLOPE_PER_CURVATURE = 8
_WIDE_SAMPLE_M, _WIDE_SAMPLES = 160, 4
_MOST_REACH_CELLS = 1000
_LEAST_ACROSS_M = 64  # to tell rough terrain from a wood
# Fewer curved cells than this say nothing about trees.
_LEAST_CURVED_CELLS = 500
# Among scattered trees, the median curvature is less than this share of the mean.
_SCATTERED_RATIO = 0.15
# Under crowns, more than this share of the sharply curved cells are convex. On terrain it is half.
_CONVEX_SHARE = 0.56
# A wood's second difference over the width of a crown: its range, the least that it is of the one over
# 2 m, and the most that the one over 24 m is of it.
_CROWN_CURVATURE_M, _CROWN_OVER_NEAR, _FAR_OVER_CROWN = (2.5, 14), 1.4, 1.2


def likely_unit(source: Source, sample: np.ndarray) -> str:
    """The unit that these sampled squares seem to have, or nothing if they pass for metres."""
    if np.isnan(sample).all():
        return ""
    cell_m, level = max(source.cell_size_m), float(np.nanmedian(sample))
    curvatures, slopes = _patches(sample, cell_m)
    curvature = np.percentile(curvatures, 25) if len(curvatures) and cell_m <= COARSEST_M else 0
    slope = np.percentile(slopes, 25) if len(slopes) else 0
    if DEEPEST_M < level < HIGHEST_M and slope < _MOST_SLOPE:
        across_m = min(source.window.shape) * cell_m
        most = EXTREME_CURVATURE if across_m < _WIDE_SAMPLE_M else _MOST_CURVATURE
        if across_m < _LEAST_ACROSS_M or curvature < most:
            return ""
        # Then only its woods are rough, or only a part has another unit. That is judged in place.
        if np.mean(curvatures < _SMOOTH_CURVATURE) > _SOME_SMOOTH_SHARE or is_wooded(source, sample):
            return ""
    curvature = max(curvature, slope / _SLOPE_PER_CURVATURE)
    fitting = (name for most, units, name in _UNITS if curvature < most and abs(level) < HIGHEST_M * units)
    return next(fitting, "millimetres")


def is_wooded(source: Source, sample: np.ndarray) -> bool:
    """Whether rough values are tree tops, and not a picture or terrain in a small unit."""
    cell_m = max(source.cell_size_m)
    if cell_m > COARSEST_M or np.mean(are_whole(sample[~np.isnan(sample)])) > WHOLE_SHARE:
        return False
    return _is_domed(sample, cell_m) or _has_open_land(sample, cell_m) or _has_crown_sized_relief(source)


def _has_open_land(sample: np.ndarray, cell_m: float) -> bool:
    """Between woods there are smooth patches. Among scattered trees, most cells hardly curve."""
    patches, _ = _patches(sample, cell_m)
    if np.count_nonzero(patches < _SMOOTH_CURVATURE) > _OPEN_LAND_SHARE * len(patches):
        return True
    lag = _lag(sample, cell_m)
    curvatures = _least_curvature(sample, lag) / (lag * cell_m) if lag else np.empty(0)
    curvatures = curvatures[curvatures > 0]
    return len(curvatures) > _LEAST_CURVED_CELLS and bool(
        np.median(curvatures) < min(2 * _SMOOTH_CURVATURE, _SCATTERED_RATIO * curvatures.mean())
    )


def _is_domed(sample: np.ndarray, cell_m: float) -> bool:
    """Crowns are round on top, with clefts between. Terrain or a picture curves both ways alike."""
    lag = _lag(sample, cell_m)
    laplacian = np.add(*_second_differences(sample, lag)) if lag else np.empty(0)
    laplacian = laplacian[np.abs(laplacian) > _MOST_CURVATURE * lag * cell_m]
    return bool(len(laplacian) > _LEAST_CURVED_CELLS and np.mean(laplacian < 0) > _CONVEX_SHARE)


def _lag(sample: np.ndarray, cell_m: float) -> int:
    return min(max(1, round(_LAG_M / cell_m)), min(sample.shape[1:]) // 4)


def _second_differences(squares: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    inner = slice(lag, -lag)
    middle = 2 * squares[:, inner, inner]
    return (
        squares[:, 2 * lag :, inner] + squares[:, : -2 * lag, inner] - middle,
        squares[:, inner, 2 * lag :] + squares[:, inner, : -2 * lag] - middle,
    )


def _least_curvature(squares: np.ndarray, lag: int) -> np.ndarray:
    return np.abs(_second_differences(squares, lag)).min(0)


def _patches(sample: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean curvature and slope of patches of about 16 m, without those of level water."""
    lag = _lag(sample, cell_m)
    if not lag:
        return np.empty(0), np.empty(0)
    curvatures, inner = _least_curvature(sample, lag), slice(lag, -lag)
    middle = sample[:, inner, inner]
    rises = sample[:, 2 * lag :, inner] - middle, sample[:, inner, 2 * lag :] - middle
    side = min(_PATCH_LAGS * lag, *curvatures.shape[1:])
    rows, columns = (length // side for length in curvatures.shape[1:])

    def sums(values: np.ndarray) -> np.ndarray:
        patches = values[:, : rows * side, : columns * side].reshape(-1, rows, side, columns, side)
        return patches.sum((2, 4)).ravel()

    known = ~np.isnan(curvatures)
    cells = sums(known)
    curvatures, south, east = (sums(np.where(known, values, 0)) for values in (curvatures, *rises))
    slopes = np.hypot(south, east)
    used = (cells >= _LEAST_PATCH_CELLS) & (slopes > 0)
    return curvatures[used] / cells[used] / (lag * cell_m), slopes[used] / cells[used] / (lag * cell_m)


def _has_crown_sized_relief(source: Source) -> bool:
    """A wood curves more over 8 m than over 2 m, unlike a hillshade, and no more over 24 m, unlike land."""
    cell_m = max(source.cell_size_m)
    step, reach = max(1, round(_LAG_M / cell_m)), min(_MOST_REACH_CELLS, round(_WIDE_SAMPLE_M / cell_m / 2))
    places = [
        window
        for window, square in zip(source.sample_windows, source.sample, strict=True)
        if not np.isnan(square).all()
    ]
    votes = []
    first, stride = len(places) // (2 * _WIDE_SAMPLES), math.ceil(len(places) / _WIDE_SAMPLES)
    for place in places[first::stride]:
        row, column = (place.top + place.bottom) // 2, (place.left + place.right) // 2
        wide = source.read(Window(row, column, row, column).grown(reach).clipped(source.window))
        curvatures = [_least_curvature(wide[:, ::step, ::step], lag) for lag in (1, 4, 12)]
        if all((values > 0).any() for values in curvatures):
            near, crown, far = (values[values > 0].mean() for values in curvatures)
            votes.append(
                _CROWN_CURVATURE_M[0] < crown < _CROWN_CURVATURE_M[1]
                and _CROWN_OVER_NEAR * near < crown
                and far < _FAR_OVER_CROWN * crown
            )
    return 2 * sum(votes) > len(votes)
