"""Joining the pieces of objects that cross from one block into the next."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from osgeo import ogr

from ...core.grid import Window
from ...core.requests.detection import ObjectPieces
from .outlines import joined, trace


@dataclass(frozen=True)
class Piece:
    """An object or part of one. The outline is in cells."""

    outline: ogr.Geometry
    class_index: int
    confidence: float
    relief: float


@dataclass(frozen=True)
class BlockPieces:
    """The edges hold a piece's number, from 1, where it runs on across that cell, and 0 elsewhere."""

    core: Window
    pieces: list[Piece]
    top: np.ndarray
    left: np.ndarray
    bottom: np.ndarray
    right: np.ndarray


def traced(core: Window, found: ObjectPieces | None) -> BlockPieces:
    """With outlines in place of the engine's numbered cells."""
    if found is None:
        across, down = np.zeros(core.width, np.int32), np.zeros(core.height, np.int32)
        return BlockPieces(core, [], top=across, left=down, bottom=across, right=down)
    numbers, outlines = found.numbers, dict(trace(found.numbers, core))
    measures = zip(found.classes.tolist(), found.confidence.tolist(), found.relief_m.tolist(), strict=True)
    return BlockPieces(
        core,
        [Piece(outlines[number], *measured) for number, measured in enumerate(measures, 1)],
        # Copies, so that the block's cells can be freed.
        top=numbers[0].copy(),
        left=numbers[:, 0].copy(),
        bottom=np.where(found.joins_below, numbers[-1], 0),
        right=np.where(found.joins_right, numbers[:, -1], 0),
    )


def stitched(blocks: Iterable[BlockPieces]) -> Iterator[Piece]:
    """Whole objects, from blocks that come row by row. Empty blocks may be left out.

    Only the pieces that may still grow are kept.
    """
    growing = _Growing()
    above: dict[tuple[int, int], np.ndarray] = {}
    for _, row in groupby(blocks, lambda block: block.core.top):
        below = {}
        beside: dict[int, np.ndarray] = {}
        for block in row:
            core, edges = block.core, (block.top, block.left, block.bottom, block.right)
            on_edge, offset = set(np.concatenate(edges).tolist()), growing.count
            growing.count += len(block.pieces)
            for number, piece in enumerate(block.pieces, 1):
                if number in on_edge:
                    growing.pieces[number + offset] = [piece]
                else:
                    yield piece
            top, left, bottom, right = (np.where(edge, edge.astype(np.int64) + offset, 0) for edge in edges)
            for earlier, here in ((above.get((core.top, core.left)), top), (beside.get(core.left), left)):
                if earlier is not None:
                    growing.join(earlier, here)
            beside = {core.right: right}
            if bottom.any():
                below[core.bottom, core.left] = bottom
        above = {corner: growing.roots(edge) for corner, edge in below.items()}
        yield from growing.finish_all_but({root for edge in above.values() for root in edge.tolist()})
    yield from growing.finish_all_but(set())


class _Growing:
    """The pieces of each unfinished object, under the number of one of them."""

    def __init__(self) -> None:
        self.count = 0
        self.pieces: dict[int, list[Piece]] = {}
        self._merged_into: dict[int, int] = {}

    def join(self, first: np.ndarray, second: np.ndarray) -> None:
        meet = (first > 0) & (second > 0)
        for pair in set(zip(first[meet].tolist(), second[meet].tolist(), strict=True)):
            smaller, larger = sorted(map(self._root, pair), key=lambda root: len(self.pieces[root]))
            if smaller != larger:
                self.pieces[larger] += self.pieces.pop(smaller)
                self._merged_into[smaller] = larger

    def roots(self, edge: np.ndarray) -> np.ndarray:
        return np.array([self._root(number) for number in edge.tolist()])

    def finish_all_but(self, roots: set[int]) -> Iterator[Piece]:
        self._merged_into.clear()
        for root in sorted(self.pieces.keys() - roots):
            yield _joined(self.pieces.pop(root))

    def _root(self, number: int) -> int:
        while number in self._merged_into:
            number = self._merged_into[number]
        return number


def _joined(pieces: list[Piece]) -> Piece:
    if len(pieces) == 1:
        return pieces[0]
    cells = [piece.outline.GetArea() for piece in pieces]
    largest = pieces[int(np.argmax(cells))]
    confidence = math.fsum(piece.confidence * area for piece, area in zip(pieces, cells, strict=True)) / sum(
        cells
    )
    return Piece(joined([piece.outline for piece in pieces]), largest.class_index, confidence, largest.relief)
