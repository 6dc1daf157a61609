"""Bringing imagery of any bit depth to the scale that a model learned on."""

import numpy as np

from ...core.card import InputRecipe
from .conversion import Conversion
from .source import Source

_FULL_SCALES = (1, 255, 1023, 2047, 4095, 16383, 65535)


def full_scale(source: Source) -> float:
    """The least usual range that holds the raster's values."""
    return _possible_scales(source)[0]


def brightness_conversion(source: Source, recipe: InputRecipe) -> Conversion:
    scales = _possible_scales(source)
    # Deep imagery on both sides is calibrated counts or reflectance, where darker means darker.
    if scales[0] == recipe.full_scale or min(scales[0], recipe.full_scale) > 255:
        return Conversion()
    if scales[0] <= 255:
        return Conversion(recipe.full_scale / scales[0])
    # A 16-bit file may hold 10 to 16 bits, and seldom says which.
    wanted = float(np.mean(recipe.mean)) / recipe.full_scale
    mean = float(np.nanmean(source.sample))
    return Conversion(recipe.full_scale / min(scales, key=lambda scale: abs(mean / scale - wanted)))


def _possible_scales(source: Source) -> list[int]:
    values = source.sample[np.isfinite(source.sample)]
    if source.is_8_bit or not values.size:
        return [255]
    # Reflectance runs a little over 1 on bright ground.
    brightest = np.percentile(values, 99.9)
    return [scale for scale in _FULL_SCALES if brightest <= max(scale, 2)] or [_FULL_SCALES[-1]]
