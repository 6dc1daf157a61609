"""Running a network over the reviewed objects as detection would, to see which verdicts it follows."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.patches import CONTEXT, Block
from ....core.requests.training import LabelledExample
from ....core.training import ReviewedPlace
from ....core.training_tiles import BACKGROUND, UNJUDGED
from ...inference.predictor import Predictor
from ..dataset import Dataset
from .examples import labelled_example, reported_classes
from .samples import Sample

# Of a wider object, this much is checked.
_SIDE = 240
_MARGIN = 16
_LEAST_SHARE = 0.1
_MOST_CHECKED = {"rejected": 150, "accepted": 150, "unjudged": 50}
_SHOWN = 8


class Outcome(NamedTuple):
    """`counts` gives, for each kind of verdict, how many objects were `checked` and how many `reported`."""

    counts: dict[str, dict[str, int]]
    not_followed: set[ReviewedPlace]


class _Seen(NamedTuple):
    sample: Sample
    classes: np.ndarray
    reported: bool


@dataclass(frozen=True)
class VerdictCheck:
    """`threshold` is the one at which the reviewed candidates were found."""

    dataset: Dataset
    card: ModelCard
    device: torch.device
    threshold: float

    def run(self, network: nn.Module) -> Outcome:
        predictor, counts, not_followed = Predictor(network, self.card, self.device), {}, set()
        for verdict, places in self._checked().items():
            reported = {place for place in places if self._look(predictor, place).reported}
            counts[verdict] = {"checked": len(places), "reported": len(reported)}
            if verdict == "rejected":
                not_followed |= reported
            elif verdict == "accepted":
                not_followed |= set(places) - reported
        return Outcome(counts, not_followed)

    def pictures(self, network: nn.Module) -> list[LabelledExample]:
        """Of verdicts that are not followed, for the report."""
        predictor, places = Predictor(network, self.card, self.device), sorted(self.run(network).not_followed)
        seen = [self._look(predictor, place) for place in places[:_SHOWN]]
        shown = [(entry.sample.values, entry.sample.labels, entry.classes) for entry in seen]
        return [labelled_example(*patch, _SIDE, self.card) for patch in shown]

    def _checked(self) -> dict[str, list[ReviewedPlace]]:
        """All of them, or of very many the same sample each time."""
        checked: dict[str, list[ReviewedPlace]] = {verdict: [] for verdict in _MOST_CHECKED}
        for index in np.random.default_rng(0).permutation(len(self.dataset.reviewed)):
            place = self.dataset.reviewed[index]
            verdict = {BACKGROUND: "rejected", UNJUDGED: "unjudged"}.get(place.value, "accepted")
            if len(checked[verdict]) < _MOST_CHECKED[verdict]:
                checked[verdict].append(place)
        return checked

    def _look(self, predictor: Predictor, place: ReviewedPlace) -> _Seen:
        """On detection's own patches, since a faint object comes and goes with its place in them."""
        middle = _SIDE // 2
        shown = Window(place.row, place.column, place.row, place.column).grown(middle)
        near = shown.grown(min(middle, place.radius + _MARGIN) - middle)
        patches = place.lattice(self.card.patch_size).covering(near)
        near = near.clipped(patches)
        block = Block(near, near, patches, patches.grown(CONTEXT))
        values, _ = self.dataset.store.read(place.scene, block.source, self.dataset.training)
        probabilities = np.zeros((len(self.card.classes), *shown.shape), np.float32)
        probabilities[(..., *near.within(shown))] = predictor.probabilities(values, block)
        values, labels = self.dataset.store.read(place.scene, shown, self.dataset.training)
        sample = Sample(values, labels, Window(0, 0, _SIDE, _SIDE))
        classes = reported_classes(probabilities, sample, replace(self.card, threshold=self.threshold))
        rows, columns = np.ogrid[:_SIDE, :_SIDE]
        own = (np.hypot(rows - middle, columns - middle) <= place.radius) & (labels == place.value)
        if place.value in (BACKGROUND, UNJUDGED):
            found = classes[own] != BACKGROUND
        else:
            found = classes[own] == place.value
        return _Seen(sample, classes, bool(found.sum() > _LEAST_SHARE * own.sum()))
