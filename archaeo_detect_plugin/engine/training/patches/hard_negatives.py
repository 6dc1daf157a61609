"""Remembering where the network raised false alarms, so that it sees those places again."""

from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from ....core.grid import Window

_SHARE = 0.35
# A place that stays wrong may hold a real, unrecorded site, and must not be trained away.
_MOST_RETURNS = 4


@dataclass(frozen=True)
class Place:
    """The centre of a patch, in cells. `zoom` is source cells to one patch cell."""

    scene: int
    row: int
    column: int
    zoom: int = 1
    returns: int = 0

    def square(self, side: int) -> Window:
        return Window(self.row, self.column, self.row, self.column).grown(side // 2)

    def jittered(self, cells: int, rng: np.random.Generator) -> "Place":
        down, right = rng.integers(-cells, cells + 1, 2).tolist()
        return replace(self, row=self.row + down, column=self.column + right)


class HardNegatives:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._places: deque[Place] = deque(maxlen=1000)

    def add(self, place: Place) -> None:
        if place.returns < _MOST_RETURNS:
            self._places.append(replace(place, returns=place.returns + 1))

    def draw(self, jitter: int) -> Place | None:
        """Now and then, a place near one that went wrong."""
        if len(self._places) < 20 or self._rng.random() >= _SHARE:
            return None
        self._places.rotate(int(self._rng.integers(len(self._places))))
        return self._places.pop().jittered(jitter, self._rng)
