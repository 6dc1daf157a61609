"""Precision, recall and F1 of counted objects, with 95% intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby

Interval = tuple[float, float]
_Z = 1.959964


@dataclass(frozen=True)
class Tally:
    """A score is None where nothing was there to count."""

    hits: int = 0
    unmatched: int = 0
    missed: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.hits + other.hits, self.unmatched + other.unmatched, self.missed + other.missed)

    @property
    def precision(self) -> float | None:
        return _share(self.hits, self.unmatched)

    @property
    def recall(self) -> float | None:
        return _share(self.hits, self.missed)

    @property
    def f1(self) -> float | None:
        return _share(2 * self.hits, self.unmatched + self.missed)

    @property
    def precision_interval(self) -> Interval:
        return wilson(self.hits, self.unmatched)

    @property
    def recall_interval(self) -> Interval:
        return wilson(self.hits, self.missed)

    @property
    def f1_interval(self) -> Interval:
        """F1 is 2J / (1 + J), where J, the hits' share of all objects, is a plain proportion."""
        low, high = (2 * j / (1 + j) for j in wilson(self.hits, self.unmatched + self.missed))
        return low, high


def wilson(successes: int, failures: int) -> Interval:
    trials = successes + failures
    if not trials:
        return 0.0, 1.0
    centre = (successes + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(successes * failures / trials + _Z**2 / 4) / (trials + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def by_threshold(detections: Iterable[tuple[float, bool]], known: int) -> list[tuple[float, Tally]]:
    """The tally at each confidence, highest first, from each detection's confidence and whether it hit."""
    curve, tally = [], Tally(missed=known)
    for confidence, group in groupby(sorted(detections, reverse=True), lambda detection: detection[0]):
        hits = [hit for _, hit in group]
        tally += Tally(sum(hits), len(hits) - sum(hits), -sum(hits))
        curve.append((confidence, tally))
    return curve


def _share(part: int, rest: int) -> float | None:
    return part / (part + rest) if part + rest else None
