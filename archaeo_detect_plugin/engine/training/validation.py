"""Scoring a network on held-out ground as detection would run it, at every threshold."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from ...core.card import ModelCard
from ...core.grid import Window
from ...core.matching import match
from ...core.patches import Lattice
from ...core.tiles import BACKGROUND, IGNORE
from ..objects import Objects, find_objects, likeliest_class
from ..predictor import Predictor
from .dataset import Dataset

_BINS = 100
THRESHOLDS = np.arange(20, _BINS) / _BINS
_MARGIN = 48
# Simulated sites lie far thicker than real ones, which would excuse any number of false alarms.
# They are weighted to this density, and false alarms are counted on the untouched ground.
SITES_PER_KM2 = 10.0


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


class Scores:
    def __init__(self, predictor: Predictor, card: ModelCard, samples: Iterable[Sample]) -> None:
        self._card = card
        count = len(card.classes)
        self._cells = np.zeros((count + 1, count, _BINS), np.int64)  # truth, likeliest class, strength
        self._hits = np.zeros((count, _BINS), np.int64)
        self._false_alarms = np.zeros((count, _BINS), np.int64)
        self._known = np.zeros(count, np.int64)
        self._real_km2 = 0.0
        self._simulated = False
        self._loss = 0.0
        for sample in samples:
            self._add(sample, predict(predictor, card, sample))

    def _add(self, sample: Sample, probabilities: np.ndarray) -> None:
        core = sample.core.within(Window(0, 0, *sample.labels.shape))
        self._add_cells(sample.labels[core], probabilities[(..., *core)])
        self._simulated |= sample.simulated
        if not sample.simulated:
            self._real_km2 += (
                np.count_nonzero(sample.labels[core] != IGNORE) * self._card.cell_size_m**2 / 1e6
            )
        compact = [index for index, site_class in enumerate(self._card.classes) if site_class.compact]
        if compact:
            objects = find_objects(probabilities, np.isfinite(sample.values[0]), self._card, 0.5)
            for index in compact:
                self._add_objects(sample, objects, index)

    def _add_cells(self, labels: np.ndarray, probabilities: np.ndarray) -> None:
        scored = labels != IGNORE
        strength = probabilities.sum(0)[scored]
        truth = labels[scored].astype(np.int32)
        key = (truth * len(probabilities) + likeliest_class(probabilities)[scored]) * _BINS + _bin(strength)
        self._cells += np.bincount(key, minlength=self._cells.size).reshape(self._cells.shape)
        right = 1 - strength
        for index, plane in enumerate(probabilities, 1):
            right[truth == index] = plane[labels == index]
        self._loss -= float(np.log(right.clip(1e-6)).sum())

    def _add_objects(self, sample: Sample, objects: Objects, index: int) -> None:
        boxes = ndimage.find_objects(ndimage.label(sample.labels == index + 1, np.ones((3, 3)))[0])
        known = np.array(
            [(rows.start, columns.start, rows.stop, columns.stop) for rows, columns in boxes]
        ).reshape(-1, 4)
        centres = (known[:, :2] + known[:, 2:]) / 2
        counted = [sample.core.holds(*centre) for centre in centres]
        self._known[index] += sum(counted)
        found = sorted(self._detections(objects, index), reverse=True)
        candidates = []
        for _, *place in found:
            inside = np.flatnonzero(((known[:, :2] <= place) & (place <= known[:, 2:])).all(1))
            candidates.append(inside[np.argsort(np.hypot(*(centres[inside] - place).T))].tolist())
        for (confidence, row, column), hit in zip(found, match(candidates), strict=True):
            if hit is not None:
                self._hits[index, _bin(confidence)] += counted[hit]
            elif not sample.simulated and sample.core.holds(row, column):
                self._false_alarms[index, _bin(confidence)] += sample.labels[int(row), int(column)] != IGNORE

    def _detections(self, objects: Objects, index: int) -> Iterator[tuple[float, float, float]]:
        """Confidence, row and column of each object of one class."""
        least = self._card.classes[index].min_area_m2 / self._card.cell_size_m**2
        for number in np.flatnonzero(objects.classes == index):
            box = objects.boxes[number]
            cells = objects.labels[box] == number + 1
            rows, columns = np.nonzero(cells)
            if len(rows) >= least:
                yield (
                    objects.strength[box][cells].mean(),
                    box[0].start + rows.mean() + 0.5,
                    box[1].start + columns.mean() + 0.5,
                )

    def confusion(self, threshold: float) -> np.ndarray:
        """Cells by true class (rows) and predicted class (columns), background first."""
        matrix = np.zeros((len(self._cells),) * 2, np.int64)
        for index, site_class in enumerate(self._card.classes):
            level = min(threshold, 0.5) if site_class.compact else threshold
            matrix[:, index + 1] = self._cells[:, index, round(level * _BINS) :].sum(1)
        matrix[:, BACKGROUND] = self._cells.sum((1, 2)) - matrix.sum(1)
        return matrix

    def iou(self, threshold: float) -> np.ndarray:
        """By class, background first. NaN for a class that validation lacks."""
        matrix = self.confusion(threshold)
        union = matrix.sum(0) + matrix.sum(1) - matrix.diagonal()
        return np.where(matrix.sum(1) > 0, matrix.diagonal() / np.maximum(1, union), np.nan)

    def _objects(self, threshold: float, beta: float = 1) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Hits, false alarms and the F score that values recall `beta` times as much, by class."""
        hits, false_alarms = (
            counts[:, round(threshold * _BINS) :].sum(1) for counts in (self._hits, self._false_alarms)
        )
        known = np.maximum(1, self._known)
        weight = SITES_PER_KM2 * self._real_km2 / len(known) / known if self._simulated else 1
        both = np.maximum(1e-9, weight * (hits + beta**2 * known) + false_alarms)
        return hits, false_alarms, np.where(self._known > 0, (1 + beta**2) * weight * hits / both, np.nan)

    def _merit(self, threshold: float) -> float:
        """The mean of object F1 for compact classes and IoU for the others."""
        compact = [site_class.compact for site_class in self._card.classes]
        iou = self.iou(threshold)
        # Real sites are less typical than simulated ones, and some false alarms on untouched
        # ground are real sites. Both would make F1 too strict.
        merits = np.where(compact, self._objects(threshold, 2 if self._simulated else 1)[2], iou[1:])
        return _mean(merits if all(compact) else np.append(merits, iou[0]))

    def best_threshold(self) -> float:
        """The middle of the thresholds that score about as well as the best: a lone peak is luck."""
        every_class_compact = all(site_class.compact for site_class in self._card.classes)
        thresholds = THRESHOLDS[THRESHOLDS >= 0.5] if every_class_compact else THRESHOLDS
        merits = np.array([self._merit(threshold) for threshold in thresholds])
        good = thresholds[merits >= merits.max() - 0.01]
        return float(good[len(good) // 2])

    def summary(self) -> dict[str, Any]:
        """At the best threshold. `rank` orders checkpoints: F1 alone ties on few objects."""
        threshold = self.best_threshold()
        iou = self.iou(threshold)
        hits, false_alarms, f1 = self._objects(threshold)
        return {
            "threshold": threshold,
            "rank": self._merit(threshold) + _mean(iou),
            "loss": self._loss / max(1, int(self._cells.sum())),
            "mean_iou": _mean(iou),
            "iou": [None if np.isnan(value) else float(value) for value in iou],
            "confusion": self.confusion(threshold).tolist(),
            "area_km2": self._real_km2,
            "simulated": self._simulated,
            "objects": {
                site_class.name: {
                    "known": int(self._known[index]),
                    "hits": int(hits[index]),
                    "false_alarms": int(false_alarms[index]),
                    "f1": None if np.isnan(f1[index]) else float(f1[index]),
                }
                for index, site_class in enumerate(self._card.classes)
                if site_class.compact
            },
        }


def _bin(strength: Any) -> Any:
    return np.minimum(np.asarray(strength * _BINS, np.int32), _BINS - 1)


def _mean(values: np.ndarray) -> float:
    present = values[~np.isnan(values)]
    return float(present.mean()) if present.size else 0.0
