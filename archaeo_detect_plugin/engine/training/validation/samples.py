"""Pieces of held-out ground, and running a network over one as detection would."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.patches import Lattice
from ...inference.predictor import Predictor
from ..dataset import Dataset

_MARGIN = 48


@dataclass(frozen=True)
class Sample:
    """Only `core` is scored; the rest is context."""

    values: np.ndarray
    labels: np.ndarray
    core: Window
    simulated: bool = False


def held_out_samples(dataset: Dataset) -> Iterator[Sample]:
    for scene, *edges in dataset.validation.tolist():
        core = Window(*edges)
        values, labels = dataset.store.read(scene, core.grown(_MARGIN), dataset.everything)
        yield Sample(values, labels, Window(0, 0, *labels.shape).grown(-_MARGIN))


def validation_cells(dataset: Dataset, card: ModelCard) -> int:
    """How many cells the network sees in one validation, overlaps included."""
    windows = (Window(*edges).grown(_MARGIN) for _, *edges in dataset.validation.tolist())
    stride = Lattice(card.patch_size, Window(0, 0, 0, 0)).stride
    return (
        sum(math.ceil(window.height / stride) * math.ceil(window.width / stride) for window in windows)
        * card.patch_size**2
    )


def predict(predictor: Predictor, card: ModelCard, sample: Sample) -> np.ndarray:
    whole = Window(0, 0, *sample.labels.shape)
    block = Lattice(card.patch_size, whole).block(whole)
    values = np.full((len(sample.values), *block.source.shape), np.nan, np.float32)
    values[(..., *whole.within(block.source))] = sample.values
    return predictor.probabilities(values, block)
