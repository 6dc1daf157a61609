"""Random sizes and random surfaces."""

import math
from functools import cache

import numpy as np
from scipy import ndimage

_NOISE_SIDE = 1024


def log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def noise(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> np.ndarray:
    """Smooth noise of unit deviation, with lumps about `grain` cells in radius."""
    field = _noise_field(min(5, max(-1, round(math.log2(grain)))))
    top, left = (rng.integers(_NOISE_SIDE - side + 1) for side in shape)
    return field[top : top + shape[0], left : left + shape[1]]


@cache
def _noise_field(octave: int) -> np.ndarray:
    white = np.random.default_rng(octave + 1).standard_normal((_NOISE_SIDE,) * 2, np.float32)
    field = ndimage.gaussian_filter(white, 2.0**octave, mode="wrap")
    return field / field.std()
