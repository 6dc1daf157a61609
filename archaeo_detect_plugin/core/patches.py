"""Where patches and blocks lie.

Patches sit on one lattice for the whole raster, so the way in which it is cut into blocks never
changes a result.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from .grid import Grid, Window

# Local relief fits its trend to squares of this side, so whatever it is given is aligned to them.
TREND_CELLS = 8
# How far relief looks beyond a cell.
CONTEXT = 64
_OVERLAP = 16
# Larger blocks repeat less work along their edges, and take more memory.
_BLOCK_CELLS = 1680**2
_BLOCK_PLANES = 8


@dataclass(frozen=True)
class Block:
    """One piece of work. Each window holds the one before."""

    core: Window  # the cells that this block reports
    view: Window  # the core and a halo, in which an object on the core's edge is seen whole
    patches: Window  # what the patches that touch the view cover
    source: Window  # the cells to read


@dataclass(frozen=True)
class Lattice:
    """Overlapping square patches over a raster of this extent."""

    size: int
    extent: Window

    @classmethod
    def on_map(cls, size: int, grid: Grid) -> "Lattice":
        """Tied to the map's origin, so that the same ground gets the same patches however its file is cut."""
        stride = cls(size, grid.window).stride
        row, column = (
            math.floor(cells + 1e-3)
            for cells in (-grid.north / grid.cell_height, grid.west / grid.cell_width)
        )
        return cls(size, Window(-(row % stride), -(column % stride), grid.rows, grid.columns))

    @property
    def overlap(self) -> int:
        return _OVERLAP

    @property
    def stride(self) -> int:
        return self.size - self.overlap

    @property
    def halo(self) -> int:
        # From a patch's centre to its neighbour's edge costs no further patch.
        return max(64, self.size // 2 - self.overlap)

    def covering(self, window: Window) -> Window:
        """The span of all patches that touch the window."""
        top, bottom = self._span(window.top, window.bottom, self.extent.top, self.extent.bottom)
        left, right = self._span(window.left, window.right, self.extent.left, self.extent.right)
        return Window(top, left, bottom, right)

    def starts(self, length: int) -> range:
        """Where patches begin along one side of a window from `covering`."""
        return range(0, length - self.size + 1, self.stride)

    def block(self, core: Window) -> Block:
        view = core.grown(self.halo).clipped(self.extent)
        patches = self.covering(view)
        return Block(core, view, patches, patches.grown(CONTEXT))

    def blocks(self, search: Window, planes: int = 1) -> Iterator[Block]:
        """Blocks row by row. They shrink with `planes`, the count of bands and classes."""
        side = (_BLOCK_CELLS * min(1, _BLOCK_PLANES / planes)) ** 0.5
        step = max(1, int(side // self.stride)) * self.stride
        for top, bottom in pairwise(self._cuts(search.top, search.bottom, self.extent.top, step)):
            for left, right in pairwise(self._cuts(search.left, search.right, self.extent.left, step)):
                yield self.block(Window(top, left, bottom, right))

    def _span(self, start: int, stop: int, least: int, most: int) -> tuple[int, int]:
        origin = least - self.overlap // 2
        first = max(0, (start - origin - self.size) // self.stride + 1)
        last = min((stop - 1 - origin) // self.stride, (most - 1 - least) // self.stride)
        return origin + first * self.stride, origin + last * self.stride + self.size

    def _cuts(self, start: int, stop: int, least: int, step: int) -> list[int]:
        """Cuts run through patch centres, and leave no sliver at the end."""
        centre = start - (start - least) % self.stride + self.stride // 2
        return [start, *range(centre + step, stop - self.stride // 2, step), stop]
