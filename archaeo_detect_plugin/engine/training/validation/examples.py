"""The best and worst patches of the validation ground, as pictures for the report."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.reporting import ReportingRule
from ....core.requests.training import LabelledExample
from ....core.training_tiles import BACKGROUND, IGNORE
from ...channels import input_channels
from ...inference.objects import find_objects
from ...inference.predictor import Predictor
from .samples import Sample, predict

_SHOWN = 4


class _Candidate(NamedTuple):
    iou: float
    wrong_cells: int
    values: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    simulated: bool


def best_and_worst(predictor: Predictor, card: ModelCard, samples: Iterable[Sample]) -> list[LabelledExample]:
    """Best first."""
    side = card.patch_size
    kept: list[_Candidate] = []
    for sample in samples:
        predicted = reported_classes(predict(predictor, card, sample), sample, card)
        whole = Window(0, 0, *sample.labels.shape)
        for core in sample.core.split(side, side):
            part = core.within(whole)
            truth, guess = sample.labels[part], predicted[part]
            either = ((truth != BACKGROUND) | (guess != BACKGROUND)) & (truth != IGNORE)
            # A corner of an object says little either way.
            if either.sum() >= side**2 / 200:
                wrong = int((truth != guess)[either].sum())
                iou = float(1 - wrong / either.sum())
                values = sample.values[(..., *part)].copy()
                kept.append(_Candidate(iou, wrong, values, truth.copy(), guess.copy(), sample.simulated))
        kept.sort(key=lambda patch: (-patch.iou, patch.wrong_cells))
        del kept[_SHOWN:-_SHOWN]
    return [
        replace(
            labelled_example(patch.values, patch.truth, patch.predicted, side, card),
            iou=patch.iou,
            simulated=patch.simulated,
        )
        for patch in kept
    ]


def labelled_example(
    values: np.ndarray, truth: np.ndarray, predicted: np.ndarray, side: int, card: ModelCard
) -> LabelledExample:
    """A patch on the edge of the ground is filled up to `side` cells."""
    channels = input_channels(torch.from_numpy(_padded(values, side, np.nan))[None], card)[0]
    return LabelledExample(
        picture(channels.numpy(), card), _padded(truth, side, IGNORE), _padded(predicted, side, BACKGROUND)
    )


def reported_classes(probabilities: np.ndarray, sample: Sample, card: ModelCard) -> np.ndarray:
    """The label value of each cell, in the objects that detection would report."""
    objects = find_objects(probabilities, np.isfinite(sample.values[0]), card, card.threshold)
    rule = ReportingRule.of(card)
    classes = np.full(objects.labels.shape, BACKGROUND, np.uint8)
    for index, class_index in enumerate(objects.classes.tolist()):
        cells = objects.cells(index)
        if rule.reports(class_index, objects.confidence(index), cells.sum() * card.cell_size_m**2):
            classes[objects.boxes[index]][cells] = class_index + 1
    return classes


def _padded(array: np.ndarray, side: int, fill: float) -> np.ndarray:
    widths = [(0, 0)] * (array.ndim - 2) + [(0, side - length) for length in array.shape[-2:]]
    return np.pad(array, widths, constant_values=fill)


def picture(channels: np.ndarray, card: ModelCard) -> np.ndarray:
    """Local relief for terrain, and the first bands of imagery."""
    shown = channels[[0, 0, 0]] if card.input.is_terrain or len(channels) < 3 else channels[:3]
    return np.clip(128 + 50 * shown, 0, 255).astype(np.uint8)
