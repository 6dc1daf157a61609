"""Telling from a sample of a raster that its heights cannot be metres, and that they are not just trees."""

import numpy as np

from ....core.grid import Window
from ..source import Source
from .surface import COARSEST_M, DEEPEST_M, HIGHEST_M, WILD_BEND, are_whole

_LAG_M, _PATCH_LAGS = 2, 8
# Of the smoothest quarter of a raster: 0.05 in hills, and up to 0.16 in 160 m of Alpine rock.
_MOST_BEND, _CALM_BEND = 0.2, 0.06
_MOST_SLOPE = 2.0
# The bend up to which each is likely, and the most units in a metre. Fields are smoother than woodland.
_UNITS = (
    (0.35, 10, "decimetres or feet"),
    (0.8, 100, "decimetres or centimetres"),
    (4, 100, "centimetres"),
    (8, 1000, "centimetres or millimetres"),
)
_SLOPE_PER_BEND = 8
_WIDE_SAMPLE_M, _WIDE_SAMPLES = 160, 4
_LEAST_ACROSS_M = 64  # to tell rough ground from a wood
# How far a wood's surface bends over the width of a crown.
_CROWN_BENDS_M = 2.5, 14


def likely_unit(source: Source, ground: np.ndarray) -> str:
    """The unit that these sampled squares seem to have, or nothing if they pass for metres."""
    if np.isnan(ground).all():
        return ""
    cell_m, level = max(source.cell_size_m), float(np.nanmedian(ground))
    bends, slopes = _patches(ground, cell_m)
    bend = np.percentile(bends, 25) if len(bends) and cell_m <= COARSEST_M else 0
    slope = np.percentile(slopes, 25) if len(slopes) else 0
    if DEEPEST_M < level < HIGHEST_M and slope < _MOST_SLOPE:
        across_m = min(source.window.shape) * cell_m
        if across_m < _LEAST_ACROSS_M or bend < (WILD_BEND if across_m < _WIDE_SAMPLE_M else _MOST_BEND):
            return ""
        # With calm ground, only its woods are rough or only a part has another unit: that is judged in place.
        if np.mean(bends < _CALM_BEND) > 0.03 or is_wooded(source, ground):
            return ""
    bend = max(bend, slope / _SLOPE_PER_BEND)
    fitting = (name for most, units, name in _UNITS if bend < most and abs(level) < HIGHEST_M * units)
    return next(fitting, "millimetres")


def is_wooded(source: Source, ground: np.ndarray) -> bool:
    """Whether rough values are tree tops, and not a picture or ground in a small unit."""
    cell_m = max(source.cell_size_m)
    if cell_m > COARSEST_M or np.mean(are_whole(ground[~np.isnan(ground)])) > 0.9:
        return False
    return _is_domed(ground, cell_m) or _has_ground_between(ground, cell_m) or _has_crown_sized_bends(source)


def _has_ground_between(ground: np.ndarray, cell_m: float) -> bool:
    """Between woods there are calm patches. Among scattered trees, most cells bend far less than the mean."""
    patches, _ = _patches(ground, cell_m)
    if np.count_nonzero(patches < _CALM_BEND) > 0.2 * len(patches):
        return True
    lag = _lag(ground, cell_m)
    bends = _least_bends(ground, lag) / (lag * cell_m) if lag else np.empty(0)
    bends = bends[bends > 0]
    return len(bends) > 500 and bool(np.median(bends) < min(2 * _CALM_BEND, 0.15 * bends.mean()))


def _is_domed(ground: np.ndarray, cell_m: float) -> bool:
    """Crowns are round on top, with clefts between. Ground, or a picture of it, bends both ways alike."""
    lag = _lag(ground, cell_m)
    curves = np.add(*_second_differences(ground, lag)) if lag else np.empty(0)
    curves = curves[np.abs(curves) > _MOST_BEND * lag * cell_m]
    return bool(len(curves) > 500 and np.mean(curves < 0) > 0.56)


def _lag(ground: np.ndarray, cell_m: float) -> int:
    return min(max(1, round(_LAG_M / cell_m)), min(ground.shape[1:]) // 4)


def _second_differences(squares: np.ndarray, lag: int) -> tuple[np.ndarray, np.ndarray]:
    inner = slice(lag, -lag)
    middle = 2 * squares[:, inner, inner]
    return (
        squares[:, 2 * lag :, inner] + squares[:, : -2 * lag, inner] - middle,
        squares[:, inner, 2 * lag :] + squares[:, inner, : -2 * lag] - middle,
    )


def _least_bends(squares: np.ndarray, lag: int) -> np.ndarray:
    return np.abs(_second_differences(squares, lag)).min(0)


def _patches(ground: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The mean bend and slope of patches of about 16 m, without those of level water."""
    lag = _lag(ground, cell_m)
    if not lag:
        return np.empty(0), np.empty(0)
    bends, inner = _least_bends(ground, lag), slice(lag, -lag)
    middle = ground[:, inner, inner]
    rises = ground[:, 2 * lag :, inner] - middle, ground[:, inner, 2 * lag :] - middle
    side = min(_PATCH_LAGS * lag, *bends.shape[1:])
    rows, columns = (length // side for length in bends.shape[1:])

    def sums(values: np.ndarray) -> np.ndarray:
        patches = values[:, : rows * side, : columns * side].reshape(-1, rows, side, columns, side)
        return patches.sum((2, 4)).ravel()

    known = ~np.isnan(bends)
    cells = sums(known)
    bends, south, east = (sums(np.where(known, values, 0)) for values in (bends, *rises))
    slopes = np.hypot(south, east)
    used = (cells >= 8) & (slopes > 0)
    return bends[used] / cells[used] / (lag * cell_m), slopes[used] / cells[used] / (lag * cell_m)


def _has_crown_sized_bends(source: Source) -> bool:
    """A wood bends more over 8 m than over 2 m, unlike a hillshade, and no more over 24 m, unlike ground."""
    cell_m = max(source.cell_size_m)
    step, reach = max(1, round(_LAG_M / cell_m)), min(1000, round(_WIDE_SAMPLE_M / cell_m / 2))
    places = [
        window
        for window, square in zip(source.sample_windows, source.sample, strict=True)
        if not np.isnan(square).all()
    ]
    votes = []
    for place in places[len(places) // (2 * _WIDE_SAMPLES) :: -(-len(places) // _WIDE_SAMPLES)]:
        row, column = (place.top + place.bottom) // 2, (place.left + place.right) // 2
        wide = source.read(Window(row, column, row, column).grown(reach).clipped(source.window))
        bends = [_least_bends(wide[:, ::step, ::step], lag) for lag in (1, 4, 12)]
        if all((values > 0).any() for values in bends):
            near, crown, far = (values[values > 0].mean() for values in bends)
            votes.append(
                _CROWN_BENDS_M[0] < crown < _CROWN_BENDS_M[1] and 1.4 * near < crown and far < 1.2 * crown
            )
    return 2 * sum(votes) > len(votes)
