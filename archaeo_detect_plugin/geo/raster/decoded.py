"""Decoding each part of a raster once, however the windows that are read overlap."""

import tempfile
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...core.grid import Window
from .source import RasterInput, Source

_CHUNK_VALUES = 2**18
_STRIP_VALUES = 2**22
_TILE_VALUES = 2**24
_MOST_BYTES = 2**31
# Windows in one row of blocks may reach a little above one another.
_ROWS_KEPT_ABOVE = 16


class DecodedCells:
    """Windows should come row by row. Decoded chunks wait in a scratch file until the rows have passed.

    That is what makes a wide file in strips as quick as a tiled one, in memory that stays flat.
    """

    def __init__(
        self,
        decode: Callable[[Window], np.ndarray],
        extent: Window,
        bands: int,
        block: tuple[int, int],
        keep_all: bool = False,
    ) -> None:
        """`block` is the rows and columns that the file stores together."""
        self._decode, self._extent, self._bands = decode, extent, bands
        self._kept_above = extent.height if keep_all else _ROWS_KEPT_ABOVE
        self._in_strips = block[1] >= extent.width
        if self._in_strips:
            rows = max(1, min(256, _STRIP_VALUES // (bands * extent.width)))
            self._shape = rows, min(extent.width, max(1, _CHUNK_VALUES // (bands * rows)))
        else:
            self._shape = _whole_blocks(block[0], 256), _whole_blocks(block[1], 512 if bands <= 4 else 256)
        self._bytes = 4 * bands * self._shape[0] * self._shape[1]
        self._slots: dict[tuple[int, int], int] = {}
        self._free: list[int] = []
        self._needed_from = extent.bottom

    def keep_from(self, row: int) -> None:
        """Until the next call, windows may come back up to this row."""
        self._needed_from = row

    @cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def forget(self) -> None:
        """Give back the scratch file."""
        if self._slots or self._free:
            self._file.close()
            del self._file
            self._slots, self._free = {}, []

    def read(self, window: Window, into: np.ndarray | None = None) -> np.ndarray:
        """`window` lies inside the raster."""
        into = np.empty((self._bands, *window.shape), np.float32) if into is None else into
        rows, columns = self._shape
        passed = min(window.top, self._needed_from) - self._kept_above
        for key in [key for key in self._slots if key[0] + rows <= passed]:
            self._free.append(self._slots.pop(key))
        for top in range(window.top // rows * rows, window.bottom, rows):
            for left in range(window.left // columns * columns, window.right, columns):
                chunk = Window(top, left, top + rows, left + columns).clipped(self._extent)
                part = chunk.clipped(window)
                into[(..., *part.within(window))] = self._chunk(chunk)[(..., *part.within(chunk))]
        return into

    def _chunk(self, chunk: Window) -> np.ndarray:
        if (slot := self._slots.get((chunk.top, chunk.left))) is not None:
            values = np.empty((self._bands, *chunk.shape), np.float32)
            self._file.seek(slot * self._bytes)
            self._file.readinto(values.data.cast("B"))
            return values
        span = Window(chunk.top, 0, chunk.bottom, self._extent.right) if self._in_strips else chunk
        values = self._decode(span)
        for part in span.split(*self._shape):
            self._store(part, values[(..., *part.within(span))])
        return values[(..., *chunk.within(span))]

    def _store(self, chunk: Window, values: np.ndarray) -> None:
        key = chunk.top, chunk.left
        if key in self._slots:
            return
        if not self._free and len(self._slots) * self._bytes >= _MOST_BYTES:
            self._free.append(self._slots.pop(next(iter(self._slots))))
        slot = self._free.pop() if self._free else len(self._slots)
        self._file.seek(slot * self._bytes)
        data = np.ascontiguousarray(values).data.cast("B")
        if self._file.write(data) != len(data):
            raise OSError("the folder for temporary files is full")
        self._slots[key] = slot


class CachedSource(Source):
    """For a tile, whose sample would otherwise be decoded twice. Windows must lie inside it."""

    def __init__(self, raster: RasterInput) -> None:
        super().__init__(raster)
        columns, rows = self.bands[0].GetBlockSize()
        small = self.window.cells * self.band_count <= _TILE_VALUES
        # Weakly, so that its files close as soon as it is dropped.
        decode = partial(Source.read, weakref.proxy(self))
        self._cells = DecodedCells(decode, self.window, self.band_count, (rows, columns), keep_all=small)

    def read(self, window: Window) -> np.ndarray:
        return self._cells.read(window)


def _whole_blocks(block: int, about: int) -> int:
    return about if block > 2048 else max(1, about // block) * block
