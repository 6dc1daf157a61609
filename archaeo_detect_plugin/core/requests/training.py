"""The request to train a network, and what comes back while it trains and afterwards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..card import ModelCard
from ..training import ReviewedPlace, TrainingPlan
from ..training_tiles import TrainingTile
from ..validation_split import Split
from .base import Notice, Request


@dataclass(frozen=True)
class EpochRecord(Notice):
    epoch: int  # from 1
    steps: int  # since training began
    loss: float
    validation: dict[str, Any]  # the scores, as a model's card stores them
    seconds_left: float
    seconds_trained: float = 0


@dataclass(frozen=True)
class LabelledExample:
    """A patch with its labels, and the classes that the model reports in it."""

    picture: np.ndarray  # uint8 (3, side, side)
    truth: np.ndarray
    predicted: np.ndarray
    iou: float | None = None
    simulated: bool = False


@dataclass(frozen=True)
class RebuiltExample:
    """Pictures of a patch, of what a network in pretraining was given of it, and of what it rebuilt."""

    truth: np.ndarray
    given: np.ndarray
    rebuilt: np.ndarray


@dataclass(frozen=True)
class Examples:
    """Patches to show in the report."""

    labelled: Sequence[LabelledExample] = ()
    rebuilt: Sequence[RebuiltExample] = ()


@dataclass(frozen=True)
class TrainModel(Request[Examples]):
    """The model is saved at the plan's checkpoint. An EpochRecord comes after each epoch."""

    handled_in = "training.job"

    card: ModelCard
    plan: TrainingPlan
    tile_folder: Path
    tiles: Sequence[TrainingTile]
    cells_by_class: np.ndarray  # a row for each tile, background first
    split: Split
    lookalikes: Sequence[tuple[int, int, int]] = ()  # scene, row and column
    reviewed: Sequence[ReviewedPlace] = ()
    seconds_spent: float = 0  # of the time allowed, before this request
