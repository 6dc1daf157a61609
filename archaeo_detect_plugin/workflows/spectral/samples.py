"""The pixels under a user's labels, as windows to train on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from osgeo import ogr

from ...core.grid import Window
from ...core.inventory import IGNORE_CLASS, Record
from ...core.progress import Progress
from ...geo.raster.reader import GridReader
from ...geo.vector.labels import CELLS, Label, on_grid, window_of
from ...geo.vector.shapes import Shapes

_PIECE = 512


@dataclass(frozen=True)
class Sampled:
    """What one label covers. `windows` is (pixels, bands, side, side), and may be a random part."""

    record: Record
    windows: np.ndarray


def sample_labels(
    reader: GridReader, records: Sequence[Record], side: int, most: int, seed: int, progress: Progress
) -> list[Sampled]:
    """Up to `most` pixels of each label that lies over the raster. Where labels overlap, the smaller wins."""
    labels = sorted(on_grid(progress.checked(records), reader.grid, 1), key=lambda label: -_area(label))
    shapes = Shapes((label.shape, number) for number, label in enumerate(labels, 1))
    pieces = {corner for label in labels for corner in _piece_corners(label, reader.grid.window)}
    chances = np.array([0, *(_chance(label, most) for label in labels)])  # by the number burnt in
    rng = np.random.default_rng(seed)
    found: list[list[np.ndarray]] = [[] for _ in labels]
    for top, left in sorted(pieces):
        piece = Window(top, left, top + _PIECE, left + _PIECE).clipped(reader.grid.window)
        numbers, values = np.zeros(piece.shape, np.int32), reader.read(piece.grown(side // 2))
        shapes.burn(numbers, CELLS, piece)
        windows = np.lib.stride_tricks.sliding_window_view(values, (side, side), (1, 2))
        taken = np.isfinite(windows[0, ..., side // 2, side // 2]) & (
            rng.random(piece.shape) < chances[numbers]
        )
        owners = numbers[taken]
        order = np.argsort(owners, kind="stable")
        present, starts = np.unique(owners[order], return_index=True)
        for number, part in zip(
            present, np.split(np.moveaxis(windows[:, taken], 0, 1)[order], starts[1:]), strict=False
        ):
            found[number - 1].append(part)
    nothing = np.empty((0, reader.source.band_count, side, side), np.float32)
    return [
        Sampled(label.record, np.concatenate([nothing, *parts]))
        for label, parts in zip(labels, found, strict=True)
        if label.key != IGNORE_CLASS
    ]


def _piece_corners(label: Label, extent: Window) -> Iterator[tuple[int, int]]:
    window = window_of(label.shape).grown(1).clipped(extent)
    tops = range(window.top // _PIECE * _PIECE, window.bottom, _PIECE)
    lefts = range(window.left // _PIECE * _PIECE, window.right, _PIECE)
    return product(tops, lefts)


def _chance(label: Label, most: int) -> float:
    """That a pixel of this label is taken."""
    return 0 if label.key == IGNORE_CLASS else min(1, most / max(1, _area(label)))


def _area(label: Label) -> float:
    shape: ogr.Geometry = label.shape
    return float(shape.GetArea()) if shape.GetDimension() == 2 else 0
