"""The best and worst patches of the validation ground, as pictures for the report."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.training_tiles import BACKGROUND, IGNORE
from ...channels import input_channels
from ...inference.objects import find_objects
from ...inference.predictor import Predictor
from .samples import Sample, predict

_SHOWN = 4


def examples(predictor: Predictor, card: ModelCard, samples: Iterable[Sample]) -> dict[str, np.ndarray]:
    """Best first: `pictures` (n, 3, side, side), `truth`, `predicted`, `iou` and `simulated`."""
    side = card.patch_size
    kept: list[tuple[float, int, np.ndarray, np.ndarray, np.ndarray, bool]] = []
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
                kept.append(
                    (
                        1 - wrong / either.sum(),
                        wrong,
                        sample.values[(..., *part)].copy(),
                        truth.copy(),
                        guess.copy(),
                        sample.simulated,
                    )
                )
        kept.sort(key=lambda entry: (-entry[0], entry[1]))
        del kept[_SHOWN:-_SHOWN]
    if not kept:
        return {}
    iou, _, values, truths, guesses, simulated = zip(*kept, strict=True)
    return {
        "iou": np.array(iou),
        "simulated": np.array(simulated),
        **panels(list(zip(values, truths, guesses, strict=True)), side, card),
    }


def panels(
    shown: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]], side: int, card: ModelCard
) -> dict[str, np.ndarray]:
    """From the values, labels and reported classes of each patch."""
    values, truths, guesses = zip(*shown, strict=True)
    channels = input_channels(
        torch.from_numpy(np.stack([_padded(array, side, np.nan) for array in values])), card
    )
    return {
        "pictures": np.stack([picture(patch, card) for patch in channels.numpy()]),
        "truth": np.stack([_padded(array, side, IGNORE) for array in truths]),
        "predicted": np.stack([_padded(array, side, BACKGROUND) for array in guesses]),
    }


def reported_classes(probabilities: np.ndarray, sample: Sample, card: ModelCard) -> np.ndarray:
    """The label value of each cell, in the objects that detection would report."""
    objects = find_objects(probabilities, np.isfinite(sample.values[0]), card, card.threshold)
    sizes = np.bincount(objects.labels.ravel())[1:]
    confidence = np.bincount(objects.labels.ravel(), objects.strength.ravel())[1:] / np.maximum(1, sizes)
    least = (
        np.array([site_class.min_area_m2 for site_class in card.classes])[objects.classes]
        / card.cell_size_m**2
    )
    reported = (objects.classes + 1) * ((confidence >= card.threshold) & (sizes >= least))
    return np.append(BACKGROUND, reported).astype(np.uint8)[objects.labels]


def _padded(array: np.ndarray, side: int, fill: float) -> np.ndarray:
    widths = [(0, 0)] * (array.ndim - 2) + [(0, side - length) for length in array.shape[-2:]]
    return np.pad(array, widths, constant_values=fill)


def picture(channels: np.ndarray, card: ModelCard) -> np.ndarray:
    """Local relief for terrain, and the first bands of imagery."""
    shown = channels[[0, 0, 0]] if card.input.is_terrain or len(channels) < 3 else channels[:3]
    return np.clip(128 + 50 * shown, 0, 255).astype(np.uint8)
