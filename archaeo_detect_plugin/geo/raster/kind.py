"""What kind of raster this is."""

from enum import Enum

import numpy as np
from osgeo import gdal

from .height_sample import declared_factor, height_sample
from .source import Source, stores_8_bits
from .terrain.units import is_wooded

# Terrain differs far more over many cells than over one. Shading and photographs do not.
_FAR_CELLS, _ROUGH_RATIO = 24, 0.2
# No terrain is this steep throughout. Finer cells count as this size, since their slopes are mostly noise.
_STEEP_SLOPE, _FINEST_SLOPE_M = 0.6, 0.5
# A hillshade or sky-view factor from 0 to 1 is mostly bright.
_LEAST_MEDIAN_LIGHT = 0.4
# Openness is an angle near that of level land, and changes by this many degrees or more from cell to cell.
_OPENNESS_DEGREES, _LEAST_OPENNESS_RISE = (80, 92), 0.1


class RasterKind(Enum):
    HEIGHTS = "heights"
    PICTURE = "picture"  # a photograph, a scan, a hillshade or another visualisation


def raster_kind(raster: Source | gdal.Dataset) -> RasterKind:
    """A bare dataset is judged by its header alone, which is quick enough for thousands of tiles."""
    if isinstance(raster, Source):
        is_picture = raster.band_count > 1 or raster.is_8_bit or _has_values_of_a_picture(raster)
    else:
        # Only its cells would tell whether a second band is an alpha band.
        is_picture = raster.RasterCount > 2 or stores_8_bits(raster.GetRasterBand(1))
    return RasterKind.PICTURE if is_picture else RasterKind.HEIGHTS


def doubt_about_heights(source: Source) -> str:
    """What else the raster may be, where flat land near sea level would look the same."""
    sample = height_sample(source)
    if source.input.height_factor is not None or not _typical_rise(sample, 1):
        return ""
    if _is_from_0_to_1(sample):
        return "a picture or a model stretched from 0 to 1"
    around_zero = abs(np.nanmedian(sample)) < 0.3 * np.nanstd(sample)
    return "a local relief model" if around_zero and _has_one_level(source, sample) else ""


def _has_values_of_a_picture(source: Source) -> bool:
    """For one band of numbers. A user who gives a height factor has said that they are heights."""
    if source.input.height_factor is not None:
        return False
    sample = height_sample(source)
    near, far = _typical_rise(sample, 1), _typical_rise(sample, _FAR_CELLS)
    if not far > 0:
        return False
    median, has_one_level = np.nanmedian(sample), _has_one_level(source, sample)
    if has_one_level and near > _LEAST_OPENNESS_RISE and _OPENNESS_DEGREES[0] < median < _OPENNESS_DEGREES[1]:
        return True
    if not (has_one_level or near > _ROUGH_RATIO * far):
        return False
    if _is_from_0_to_1(sample) and median > _LEAST_MEDIAN_LIGHT:
        return True
    slope = near * (declared_factor(source) or 1) / max(_FINEST_SLOPE_M, *source.cell_size_m)
    return slope > _STEEP_SLOPE and not is_wooded(source, sample)


def _is_from_0_to_1(sample: np.ndarray) -> bool:
    return bool(np.nanmin(sample) >= 0 and np.nanmax(sample) <= 1)


def _has_one_level(source: Source, sample: np.ndarray) -> bool:
    """Whether all parts have about the same level, as in a visualisation. Terrain seldom has."""
    squares = [square[np.isfinite(square)] for square in sample]
    squares = [square for square in squares if square.size > 1000]
    if min(source.window.shape) < 256 or len(squares) < 9:
        return False
    between = np.std([np.median(square) for square in squares])
    return bool(between < 0.4 * np.mean([square.std() for square in squares]))


def _typical_rise(squares: np.ndarray, lag: int) -> float:
    """The mean difference between cells this far apart, with cliffs and walls capped."""
    pairs = squares[:, lag:] - squares[:, :-lag], squares[..., lag:] - squares[..., :-lag]
    rises = np.abs(np.concatenate([pair[np.isfinite(pair)] for pair in pairs]))
    return float(np.minimum(rises, np.percentile(rises, 90)).mean()) if rises.size else 0.0
