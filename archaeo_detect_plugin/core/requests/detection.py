"""The requests of a search: load a model, then run it on block after block."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..patches import Block
from .base import Request


@dataclass(frozen=True)
class LoadModel(Request[None]):
    """For the blocks that follow."""

    handled_in = "inference.detection"

    model: Path
    device: str


@dataclass(frozen=True)
class ObjectPieces:
    """The connected parts of objects inside a block's core."""

    numbers: np.ndarray  # for each cell: 0, or its piece's number, from 1
    # For each piece:
    classes: np.ndarray
    confidence: np.ndarray
    relief_m: np.ndarray
    # For each cell of the last column, or of the last row: whether its object runs on into the next block.
    joins_right: np.ndarray
    joins_below: np.ndarray


@dataclass(frozen=True)
class BlockDetections:
    """Each covers the block's core, and is None unless it was wanted."""

    pieces: ObjectPieces | None = None  # None too where there is no object
    class_map: np.ndarray | None = None  # 0, or the class's number, from 1
    probabilities: np.ndarray | None = None  # (classes, rows, columns), without background


@dataclass(frozen=True)
class DetectInBlock(Request[BlockDetections]):
    handled_in = "inference.detection"

    block: Block
    values: np.ndarray  # (bands, rows, columns) over `block.source`, with NaN for nodata
    threshold: float
    least_cells: Sequence[float] = ()  # by class: smaller areas may be left out
    wants_pieces: bool = False
    wants_class_map: bool = False
    wants_probabilities: bool = False
    # Set when the blocks before and after may have seen other values on the same ground.
    stands_alone: bool = False
