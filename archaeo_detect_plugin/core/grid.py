"""Windows of cells, and the north-up grid that ties them to the map."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

Bounds = tuple[float, float, float, float]  # x min, y min, x max, y max
GeoTransform = tuple[float, float, float, float, float, float]

# Edges this close to a cell boundary, in cells, differ from it only by rounding.
_ROUNDING = 1e-6
# Passing over fewer empty cells saves less than another window costs.
_LEAST_GAP = 32


@dataclass(frozen=True)
class Window:
    """Rows `top` up to `bottom` and columns `left` up to `right`. It may overhang a raster."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def around(cls, top: float, left: float, bottom: float, right: float) -> "Window":
        """The least window that covers these fractional edges."""
        return cls(
            math.floor(top + _ROUNDING),
            math.floor(left + _ROUNDING),
            math.ceil(bottom - _ROUNDING),
            math.ceil(right - _ROUNDING),
        )

    @classmethod
    def spanning(cls, windows: Iterable["Window"]) -> "Window":
        """The least window that holds them all."""
        edges = [(window.top, window.left, window.bottom, window.right) for window in windows] or [
            (0, 0, 0, 0)
        ]
        tops, lefts, bottoms, rights = zip(*edges, strict=True)
        return cls(min(tops), min(lefts), max(bottoms), max(rights))

    @property
    def height(self) -> int:
        return max(0, self.bottom - self.top)

    @property
    def width(self) -> int:
        return max(0, self.right - self.left)

    @property
    def shape(self) -> tuple[int, int]:
        return self.height, self.width

    @property
    def cells(self) -> int:
        return self.height * self.width

    def holds(self, row: float, column: float) -> bool:
        return bool(self.top <= row < self.bottom and self.left <= column < self.right)

    def grown(self, cells: int) -> "Window":
        return Window(self.top - cells, self.left - cells, self.bottom + cells, self.right + cells)

    def snapped(self, side: int) -> "Window":
        """Grown to the nearest multiples of `side`."""
        return Window(
            self.top // side * side,
            self.left // side * side,
            math.ceil(self.bottom / side) * side,
            math.ceil(self.right / side) * side,
        )

    def shifted(self, down: int, right: int) -> "Window":
        return Window(self.top + down, self.left + right, self.bottom + down, self.right + right)

    def clipped(self, limit: "Window") -> "Window":
        return Window(
            max(self.top, limit.top),
            max(self.left, limit.left),
            min(self.bottom, limit.bottom),
            min(self.right, limit.right),
        )

    def within(self, outer: "Window") -> tuple[slice, slice]:
        """Where this window lies in an array that holds `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)

    def split(self, height: int, width: int) -> Iterator["Window"]:
        """Pieces of at most this size, row by row."""
        for top in range(self.top, self.bottom, height):
            for left in range(self.left, self.right, width):
                yield Window(top, left, top + height, left + width).clipped(self)


@dataclass(frozen=True)
class Grid:
    """North-up cells, measured in the units of the raster's own CRS."""

    west: float
    north: float
    cell_width: float
    cell_height: float
    rows: int
    columns: int

    @property
    def window(self) -> Window:
        return Window(0, 0, self.rows, self.columns)

    @property
    def on_map(self) -> tuple[int, int]:
        """The row and column of the first cell, counted from the map's origin."""
        return math.floor(-self.north / self.cell_height + 1e-3), math.floor(
            self.west / self.cell_width + 1e-3
        )

    def position(self, row: float, column: float) -> tuple[float, float]:
        return self.west + column * self.cell_width, self.north - row * self.cell_height

    def geotransform(self, window: Window) -> GeoTransform:
        west, north = self.position(window.top, window.left)
        return west, self.cell_width, 0.0, north, 0.0, -self.cell_height

    def bounds(self, window: Window) -> Bounds:
        return (*self.position(window.bottom, window.left), *self.position(window.top, window.right))

    def covering(self, bounds: Bounds) -> Window:
        west, south, east, north = bounds
        return Window.around(
            (self.north - north) / self.cell_height,
            (west - self.west) / self.cell_width,
            (self.north - south) / self.cell_height,
            (east - self.west) / self.cell_width,
        )


def bounding_window(cells: np.ndarray) -> Window:
    """The least window that holds every cell that is set."""
    rows, columns = np.flatnonzero(cells.any(1)).tolist(), np.flatnonzero(cells.any(0)).tolist()
    return Window(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1) if rows else Window(0, 0, 0, 0)


def occupied_windows(cells: np.ndarray) -> Iterator[Window]:
    """Windows that hold every cell that is set, parted by empty rows and columns.

    Sites are sparse, so work that goes by the cell is far quicker on these than on the whole.
    """
    for top, bottom in _runs(cells.any(1)):
        for left, right in _runs(cells[top:bottom].any(0)):
            yield Window(top, left, bottom, right)


def _runs(occupied: ArrayLike) -> list[list[int]]:
    places = np.flatnonzero(occupied)
    gaps = np.flatnonzero(np.diff(places) > _LEAST_GAP)
    return (
        np.column_stack([places[np.append(0, gaps + 1)], places[np.append(gaps, -1)] + 1]).tolist()
        if places.size
        else []
    )
