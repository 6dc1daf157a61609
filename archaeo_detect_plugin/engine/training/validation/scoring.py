"""Scoring a network on held-out ground as detection would run it, at every threshold."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy import ndimage

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.matching import match
from ....core.reporting import OUTLINE_PROBABILITY, ReportingRule, outline_probability
from ....core.training_tiles import BACKGROUND, IGNORE
from ...inference.objects import Objects, find_objects, likeliest_class
from ...inference.predictor import Predictor
from .samples import Sample, predict

_BINS = 100
# The first axis of the counts of sites and hits.
_REAL, _SIMULATED = 0, 1
THRESHOLDS = np.arange(20, _BINS) / _BINS
# Simulated sites lie far thicker than real ones, which would excuse any number of false alarms.
# They are weighted to this density, and false alarms are counted on the untouched ground.
SITES_PER_KM2 = 10.0
_SIMULATED_RECALL = 0.91
_KEPT_BY_A_WEAK_MODEL = 0.96


class Scores:
    def __init__(self, predictor: Predictor, card: ModelCard, samples: Iterable[Sample]) -> None:
        self._card = card
        count = len(card.classes)
        self._cells = np.zeros((count + 1, count, _BINS), np.int64)  # truth, likeliest class, strength
        self._hits = np.zeros((2, count, _BINS), np.int64)
        self._false_alarms = np.zeros((count, _BINS), np.int64)
        self._sites = np.zeros((2, count), np.int64)
        self._real_km2 = 0.0
        self._loss = 0.0
        for sample in samples:
            self._add(sample, predict(predictor, card, sample))

    def _add(self, sample: Sample, probabilities: np.ndarray) -> None:
        core = sample.core.within(Window(0, 0, *sample.labels.shape))
        self._add_cells(sample.labels[core], probabilities[(..., *core)])
        if not sample.simulated:
            self._real_km2 += (
                np.count_nonzero(sample.labels[core] != IGNORE) * self._card.cell_size_m**2 / 1e6
            )
        compact = [index for index, site_class in enumerate(self._card.classes) if site_class.compact]
        if compact:
            # Every higher threshold gives these outlines too, so one search serves them all.
            valid = np.isfinite(sample.values[0])
            objects = find_objects(probabilities, valid, self._card, OUTLINE_PROBABILITY)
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
        origin = _SIMULATED if sample.simulated else _REAL
        boxes = ndimage.find_objects(ndimage.label(sample.labels == index + 1, np.ones((3, 3)))[0])
        sites = np.array(
            [(rows.start, columns.start, rows.stop, columns.stop) for rows, columns in boxes]
        ).reshape(-1, 4)
        centres = (sites[:, :2] + sites[:, 2:]) / 2
        counted = [sample.core.holds(*centre) for centre in centres]
        self._sites[origin, index] += sum(counted)
        found = sorted(self._detections(objects, index), reverse=True)
        candidates = []
        for _, *place in found:
            inside = np.flatnonzero(((sites[:, :2] <= place) & (place <= sites[:, 2:])).all(1))
            candidates.append(inside[np.argsort(np.hypot(*(centres[inside] - place).T))].tolist())
        for (confidence, row, column), hit in zip(found, match(candidates), strict=True):
            if hit is not None:
                if counted[hit]:
                    self._hits[origin, index, _bin(confidence)] += 1
                continue
            on_real_ground = not sample.simulated and sample.core.holds(row, column)
            if on_real_ground and sample.labels[int(row), int(column)] != IGNORE:
                self._false_alarms[index, _bin(confidence)] += 1

    def _detections(self, objects: Objects, index: int) -> Iterator[tuple[float, float, float]]:
        """Confidence, row and column of each object of one class that some threshold reports."""
        rule = ReportingRule.of(self._card)
        for number in np.flatnonzero(objects.classes == index).tolist():
            rows, columns = np.nonzero(objects.cells(number))
            if rule.is_large_enough(index, len(rows) * self._card.cell_size_m**2):
                top, left = (side.start for side in objects.boxes[number])
                yield objects.confidence(number), top + rows.mean() + 0.5, left + columns.mean() + 0.5

    def confusion(self, threshold: float) -> np.ndarray:
        """Cells by true class (rows) and predicted class (columns), background first."""
        matrix = np.zeros((len(self._cells),) * 2, np.int64)
        for index, site_class in enumerate(self._card.classes):
            level = outline_probability(threshold, site_class.compact)
            matrix[:, index + 1] = self._cells[:, index, round(level * _BINS) :].sum(1)
        matrix[:, BACKGROUND] = self._cells.sum((1, 2)) - matrix.sum(1)
        return matrix

    def iou(self, threshold: float) -> np.ndarray:
        """By class, background first. NaN for a class that validation lacks."""
        matrix = self.confusion(threshold)
        union = matrix.sum(0) + matrix.sum(1) - matrix.diagonal()
        return np.where(matrix.sum(1) > 0, matrix.diagonal() / np.maximum(1, union), np.nan)

    def _counts(self, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """Hits, real and simulated, and false alarms, by class."""
        first = round(threshold * _BINS)
        return self._hits[..., first:].sum(-1), self._false_alarms[:, first:].sum(-1)

    def _f1(self, threshold: float, with_simulated: bool) -> np.ndarray:
        hits, false_alarms = self._counts(threshold)
        expected = SITES_PER_KM2 * self._real_km2 / len(false_alarms)
        weight = expected / np.maximum(1, self._sites[_SIMULATED]) if with_simulated else 0
        found, sites = (counts[_REAL] + weight * counts[_SIMULATED] for counts in (hits, self._sites))
        return np.where(sites > 0, 2 * found / np.maximum(1e-9, found + sites + false_alarms), np.nan)

    def _merit(self, threshold: float) -> float:
        """The mean of object F1 for compact classes and IoU for the others."""
        compact = [site_class.compact for site_class in self._card.classes]
        iou = self.iou(threshold)
        merits = np.where(compact, self._f1(threshold, with_simulated=True), iou[1:])
        return _mean(merits if all(compact) else np.append(merits, iou[0]))

    @property
    def _only_simulated(self) -> bool:
        return bool(self._sites[_SIMULATED].any() and not self._sites[_REAL].any())

    def best_threshold(self) -> float:
        """The middle of the thresholds that score about as well as the best: a lone peak is luck."""
        every_class_compact = all(site_class.compact for site_class in self._card.classes)
        thresholds = THRESHOLDS[THRESHOLDS >= OUTLINE_PROBABILITY] if every_class_compact else THRESHOLDS
        if self._only_simulated:
            return self._strictest_that_keeps_recall(thresholds)
        merits = np.array([self._merit(threshold) for threshold in thresholds])
        good = thresholds[merits >= merits.max() - 0.01]
        return float(good[len(good) // 2])

    def _strictest_that_keeps_recall(self, thresholds: np.ndarray) -> float:
        """Without an inventory, a false alarm may be a real site, and must not set the threshold."""
        hits = np.array([self._counts(threshold)[0][_SIMULATED] for threshold in thresholds])
        enough = np.minimum(_SIMULATED_RECALL * self._sites[_SIMULATED], _KEPT_BY_A_WEAK_MODEL * hits[0])
        return float(thresholds[(hits >= enough).all(1)].max())

    def summary(self, threshold: float | None = None) -> dict[str, Any]:
        """By default at the best threshold. `rank` orders checkpoints: F1 alone ties on few objects."""
        threshold = threshold or self.best_threshold()
        iou = self.iou(threshold)
        hits, false_alarms = self._counts(threshold)
        f1 = self._f1(threshold, with_simulated=False)
        return {
            "threshold": threshold,
            # Without an inventory, counting false alarms would favour an epoch that finds less.
            "rank": _mean(iou) + (0 if self._only_simulated else self._merit(threshold)),
            "loss": self._loss / max(1, int(self._cells.sum())),
            "mean_iou": _mean(iou),
            "iou": [None if np.isnan(value) else float(value) for value in iou],
            "confusion": self.confusion(threshold).tolist(),
            "area_km2": self._real_km2,
            "objects": {
                site_class.name: {
                    "known": int(self._sites[_REAL, index]),
                    "hits": int(hits[_REAL, index]),
                    "simulated": int(self._sites[_SIMULATED, index]),
                    "simulated_hits": int(hits[_SIMULATED, index]),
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
