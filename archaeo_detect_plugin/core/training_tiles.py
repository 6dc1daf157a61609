"""Training ground on disk, so that training's memory does not grow with the rasters."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .grid import Window

BACKGROUND = 0
UNJUDGED = 254  # in a review: searched ground that has no verdict
IGNORE = 255


class TrainingTile(NamedTuple):
    """One square of the raster numbered `scene`. `row` and `column` count tiles of `side` cells."""

    scene: int
    row: int
    column: int
    side: int

    @property
    def window(self) -> Window:
        top, left = self.row * self.side, self.column * self.side
        return Window(top, left, top + self.side, left + self.side)

    def block(self, tiles: int) -> "TrainingTile":
        """The square of `tiles` × `tiles` that holds this one."""
        return TrainingTile(self.scene, self.row // tiles, self.column // tiles, self.side * tiles)


class TileStore:
    """A folder of tiles: values as float32 (bands, rows, columns), labels as uint8."""

    def __init__(self, folder: Path, bands: int, side: int) -> None:
        self.folder = folder
        self.bands = bands
        self.side = side

    def write(self, tile: TrainingTile, values: np.ndarray, labels: np.ndarray) -> None:
        self._path(tile).write_bytes(values.astype(np.float32).tobytes() + labels.tobytes())

    def read_tile(self, tile: TrainingTile) -> tuple[np.ndarray, np.ndarray]:
        data = np.fromfile(self._path(tile), np.uint8)
        values = data[: -(self.side**2)].view(np.float32).reshape(self.bands, self.side, self.side)
        return values, data[-(self.side**2) :].reshape(self.side, self.side)

    def read_labels(self, tile: TrainingTile) -> np.ndarray:
        return np.fromfile(self._path(tile), np.uint8, offset=4 * self.bands * self.side**2).reshape(
            self.side, self.side
        )

    def read(
        self, scene: int, window: Window, allowed: Collection[TrainingTile]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Any window. Other tiles read as nodata, which keeps training off validation ground."""
        values = np.full((self.bands, *window.shape), np.nan, np.float32)
        labels = np.full(window.shape, IGNORE, np.uint8)
        for tile in tiles_touching(scene, window, self.side):
            if tile in allowed:
                part = window.clipped(tile.window)
                tile_values, tile_labels = self.read_tile(tile)
                values[(..., *part.within(window))] = tile_values[(..., *part.within(tile.window))]
                labels[part.within(window)] = tile_labels[part.within(tile.window)]
        return values, labels

    def _path(self, tile: TrainingTile) -> Path:
        return self.folder / f"{tile.scene}_{tile.row}_{tile.column}.tile"


def tiles_touching(scene: int, window: Window, side: int) -> list[TrainingTile]:
    return [
        TrainingTile(scene, row, column, side)
        for row in range(window.top // side, (window.bottom - 1) // side + 1)
        for column in range(window.left // side, (window.right - 1) // side + 1)
        if window.cells
    ]


def span(tiles: Collection[TrainingTile]) -> Window:
    return Window.spanning(tile.window for tile in tiles)
