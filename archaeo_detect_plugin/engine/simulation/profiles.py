"""The cross-sections that simulated features are made of."""

import numpy as np


def step(values: np.ndarray, start: float, end: float) -> np.ndarray:
    """1 up to `start`, easing to 0 at `end`."""
    t = np.clip((end - values) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)


def ridge(distance: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.square(distance / width))
