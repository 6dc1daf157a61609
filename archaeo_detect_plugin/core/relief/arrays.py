"""What lets one formula run on numpy's arrays and on torch's tensors."""

import math
from typing import Any

import numpy as np

Array = Any  # numpy's or torch's


class ArrayOperations:
    """For numpy. The engine overrides each one for torch, which does most of them in a single pass.

    Functions that have the same name in both are called on `library`.
    """

    library: Any = np

    def add_scaled(self, base: Array, values: Array, factor: float, out: Array = None) -> Array:
        return np.add(base, values * factor, out=out)

    def add_product(self, base: Array, first: Array, second: Array, out: Array) -> Array:
        return np.add(base, first * second, out=out)

    def add_quotient(self, base: Array, dividend: Array, divisor: Array, out: Array) -> Array:
        return np.add(base, dividend / divisor, out=out)

    def interpolate(self, start: Array, end: Array, share: float, out: Array) -> Array:
        return np.add(start, (end - start) * share, out=out)

    def copy(self, values: Array) -> Array:
        """Laid out row by row."""
        return values.copy()

    def as_float64(self, values: Array) -> Array:
        return values.astype(np.float64)

    def converted(self, values: Array, like: Array) -> Array:
        """To the number type and the device of `like`. `values` may be numpy's."""
        return values.astype(like.dtype)

    def with_nodata_of(self, values: Array, source: Array) -> Array:
        """NaN where `source` is. `values` may be overwritten."""
        return np.where(np.isnan(source), np.float32(np.nan), values)


NUMPY = ArrayOperations()


def has_gaps(values: Array) -> bool:
    """Most ground has none, and is done in a third of the time."""
    return math.isnan(values.sum().item())
