"""Finding the tiles under a window quickly."""

from collections.abc import Callable, Sequence
from dataclasses import astuple

import numpy as np

from ...core.grid import Window
from .headers import Tile


class TileIndex:
    def __init__(self, tiles: Sequence[Tile], window_of: Callable[[Tile], Window]) -> None:
        self._tiles = tiles
        self._edges = np.array([astuple(window_of(tile)) for tile in tiles]).T

    def under(self, window: Window) -> list[Tile]:
        """In the order in which they were given."""
        tops, lefts, bottoms, rights = self._edges
        in_rows = (tops < window.bottom) & (bottoms > window.top)
        in_columns = (lefts < window.right) & (rights > window.left)
        return [self._tiles[index] for index in np.flatnonzero(in_rows & in_columns).tolist()]
