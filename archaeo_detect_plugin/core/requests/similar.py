"""The requests of a search by example. Places are rows and columns on the search's grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..card import ModelCard
from ..grid import Window
from ..patches import Block
from .base import Request
from .detection import ObjectPieces


@dataclass(frozen=True)
class Saved:
    """The file that was asked for is whole."""


@dataclass(frozen=True)
class MeasureRaster(Request[Saved]):
    """Learn what is usual in a raster, and save that as a model which has no classes yet.

    Without a `weights_folder`, the pretrained weights must be in the model hub's cache.
    """

    handled_in = "similar.handlers"

    card: ModelCard
    weights_folder: Path | None
    device: str
    samples: Sequence[np.ndarray]
    output: Path


@dataclass(frozen=True)
class DescribeBlock(Request[Saved]):
    """Save the features of a block."""

    handled_in = "similar.handlers"

    model: Path
    device: str
    block: Block
    values: np.ndarray
    output: Path


@dataclass(frozen=True)
class Chip:
    """`values` covers a square of CHIP_CELLS. `row` and `column` give the middle of the site in it."""

    values: np.ndarray
    row: float
    column: float


@dataclass(frozen=True)
class Descriptions:
    vectors: np.ndarray  # one row for each chip


@dataclass(frozen=True)
class DescribeSites(Request[Descriptions]):
    """`from_all_sides` is slower, and makes a description that suits the site at any orientation."""

    handled_in = "similar.handlers"

    model: Path
    device: str
    chips: Sequence[Chip]
    from_all_sides: bool


@dataclass(frozen=True)
class ClassExamples:
    vectors: np.ndarray
    radius_cells: float


@dataclass(frozen=True)
class FitSearch(Request[Saved]):
    """Save `model` with the classes of `card`. It also learns from its sure finds in the described blocks."""

    handled_in = "similar.handlers"

    model: Path
    card: ModelCard
    examples: Sequence[ClassExamples]
    counter_examples: np.ndarray
    described: Sequence[Path]
    output: Path


@dataclass(frozen=True)
class Candidate:
    """One object, in a window of its own."""

    window: Window
    pieces: ObjectPieces


@dataclass(frozen=True)
class Candidates:
    best_first: Sequence[Candidate]


@dataclass(frozen=True)
class FindCandidates(Request[Candidates]):
    """The best `count` in the described blocks that lie in `area`, and in none of the `excluded` circles."""

    handled_in = "similar.handlers"

    model: Path
    described: Sequence[Path]
    count: int
    area: Window
    excluded: np.ndarray  # rows of row, column and radius


@dataclass(frozen=True)
class InstallWeights(Request[Saved]):
    """Copy the pretrained weights into `output`: from a folder, or else from the model hub."""

    handled_in = "similar.handlers"

    weights_folder: Path | None
    output: Path
