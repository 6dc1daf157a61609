"""From a file's numbers to the numbers that a model expects."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Conversion:
    """`sentinels` are values that mean nodata although the file does not say so."""

    factor: float = 1.0
    sentinels: tuple[float, ...] = ()
    gives_heights: bool = False

    def applied(self, values: np.ndarray) -> np.ndarray:
        """Converts in place."""
        if self.sentinels and values.size:
            least, most = np.fmin.reduce(values, None), np.fmax.reduce(values, None)
            for sentinel in self.sentinels:
                if least <= sentinel <= most:
                    values[values == sentinel] = np.nan
        if self.factor != 1:
            values *= self.factor
        return values
