"""Where patches and blocks lie.

Patches sit on one lattice for the whole raster, so the way in which it is cut into blocks never
changes a result.
"""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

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
    """Overlapping square patches over this extent. Blocks are counted from the cell `origin`.

    A model that works `by_cell` has no patches, and its blocks need next to no halo.
    """

    size: int
    extent: Window
    origin: tuple[int, int] = (0, 0)
    by_cell: bool = False

    @classmethod
    def on_map(cls, size: int, grid: Grid, window: Window | None = None) -> "Lattice":
        """Tied to the map's origin, so that the same ground gets the same patches however its file is cut."""
        stride, (row, column) = size - _OVERLAP, grid.on_map
        # Or the cells on the edge would lack a patch that they get in a larger file.
        top, left, bottom, right = astuple((window or grid.window).grown(_OVERLAP))
        extent = Window(top - (top + row) % stride, left - (left + column) % stride, bottom, right)
        return cls(size, extent, (-row, -column))

    @property
    def overlap(self) -> int:
        return _OVERLAP

    @property
    def stride(self) -> int:
        return self.size - self.overlap

    @property
    def halo(self) -> int:
        # From a patch's centre to its neighbour's edge costs no further patch.
        return 1 if self.by_cell else max(64, self.size // 2 - self.overlap)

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
        patches = view if self.by_cell else self.covering(view)
        return Block(core, view, patches, patches.grown(CONTEXT))

    def blocks(self, search: Window, planes: int = 1) -> Iterator[Block]:
        """Blocks row by row. They shrink with `planes`, the count of bands and classes."""
        return (self.block(core.clipped(search)) for core in self.cores(search, planes))

    def cores(self, window: Window, planes: int) -> Iterator[Window]:
        """The whole cores that touch a window. Their edges run through patch centres."""
        side = self.core_side(planes)
        row, column = (cells + self.stride // 2 for cells in self.origin)
        for top in range(window.top - (window.top - row) % side, window.bottom, side):
            for left in range(window.left - (window.left - column) % side, window.right, side):
                yield Window(top, left, top + side, left + side)

    def core_side(self, planes: int) -> int:
        side = (_BLOCK_CELLS * min(1, _BLOCK_PLANES / planes)) ** 0.5
        return max(1, int(side // self.stride)) * self.stride

    @property
    def reach(self) -> int:
        """How far beyond its whole core a block reads."""
        core = Window(0, 0, self.stride, self.stride).shifted(*[self.stride // 2] * 2)
        around = replace(self, extent=core.shifted(*[-self.stride // 2] * 2).grown(4 * self.stride))
        return core.top - around.block(core).source.top

    def _span(self, start: int, stop: int, least: int, most: int) -> tuple[int, int]:
        origin = least - self.overlap // 2
        first = max(0, (start - origin - self.size) // self.stride + 1)
        last = min((stop - 1 - origin) // self.stride, (most - 1 - least) // self.stride)
        return origin + first * self.stride, origin + last * self.stride + self.size
