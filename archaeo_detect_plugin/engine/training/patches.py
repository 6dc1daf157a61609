"""What every source of training patches offers."""

from typing import NamedTuple, Protocol

import numpy as np

from .hard_negatives import Place


class Patch(NamedTuple):
    values: np.ndarray  # (bands, size, size), NaN for nodata
    labels: np.ndarray
    place: Place


class PatchSource(Protocol):
    def draw(self) -> Patch: ...

    def false_alarm(self, place: Place) -> None:
        """The network saw a site in the background of the patch from this place."""
