"""Joining the pieces of objects that cross from one block into the next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from osgeo import ogr

from ..core.grid import Window
from .outlines import joined, trace


@dataclass(frozen=True)
class Piece:
    """An object or part of one. The outline is in cells."""

    outline: ogr.Geometry
    cells: float
    class_index: int
    confidence: float
    relief: float


class Stitcher:
    """Takes blocks row by row, and keeps only the pieces that may still grow."""

    def __init__(self, search: Window) -> None:
        self._search = search
        self._count = 0
        self._pieces: dict[int, list[Piece]] = {}
        self._merged_into: dict[int, int] = {}
        # The number of the piece that runs on across each cell of an edge, or 0.
        self._from_above = np.zeros(search.width, np.int64)
        self._from_left = np.zeros(0, np.int64)

    def add(self, core: Window, found: Mapping[str, np.ndarray]) -> Iterator[Piece]:
        """Takes the engine's arrays for a block, and yields the objects that are now whole."""
        columns = core.within(self._search)[1]
        if core.left == self._search.left:
            self._from_left = np.zeros(core.height, np.int64)
        if "pieces" in found:
            yield from self._add_pieces(core, found, columns)
        else:
            self._from_left[:] = self._from_above[columns] = 0
        if core.right == self._search.right:
            if core.bottom == self._search.bottom:
                self._from_above[:] = 0
            yield from self._finish_row()

    def _add_pieces(self, core: Window, found: Mapping[str, np.ndarray], columns: slice) -> Iterator[Piece]:
        pieces, offset = found["pieces"], self._count
        self._count += len(found["classes"])
        top, left, bottom, right = (
            np.where(edge > 0, edge.astype(np.int64) + offset, 0)
            for edge in (pieces[0], pieces[:, 0], pieces[-1], pieces[:, -1])
        )
        on_edge = set(np.concatenate([top, left, bottom, right]).tolist())
        for number, outline in trace(pieces, core):
            class_index, confidence, relief = (
                found[name][number - 1].item() for name in ("classes", "confidence", "relief")
            )
            piece = Piece(outline, outline.GetArea(), class_index, confidence, relief)
            if number + offset in on_edge:
                self._pieces[number + offset] = [piece]
            else:
                yield piece
        for earlier, here in ((self._from_above[columns], top), (self._from_left, left)):
            for pair in set(zip(earlier.tolist(), here.tolist(), strict=True)):
                if all(pair):
                    self._merge(*pair)
        self._from_above[columns] = bottom * found["joins_below"]
        self._from_left = right * found["joins_right"]

    def _root(self, number: int) -> int:
        while number in self._merged_into:
            number = self._merged_into[number]
        return number

    def _merge(self, first: int, second: int) -> None:
        smaller, larger = sorted(
            (self._root(first), self._root(second)), key=lambda root: len(self._pieces[root])
        )
        if smaller != larger:
            self._pieces[larger] += self._pieces.pop(smaller)
            self._merged_into[smaller] = larger

    def _finish_row(self) -> Iterator[Piece]:
        self._from_above[:] = [self._root(number) for number in self._from_above.tolist()]
        self._merged_into.clear()
        for root in sorted(self._pieces.keys() - set(self._from_above.tolist())):
            yield _joined(self._pieces.pop(root))


def _joined(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    cells = sum(piece.cells for piece in pieces)
    largest = max(pieces, key=lambda piece: piece.cells)
    return Piece(
        joined([piece.outline for piece in pieces]),
        cells,
        largest.class_index,
        sum(piece.confidence * piece.cells for piece in pieces) / cells,
        largest.relief,
    )
