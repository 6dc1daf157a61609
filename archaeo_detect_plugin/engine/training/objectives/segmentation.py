"""The objective of archaeo:train: give each cell its class."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from ....core.card import ModelCard
from ....core.requests.training import Examples
from ....core.training_tiles import BACKGROUND
from ...inference.predictor import Predictor
from ..dataset import Dataset
from ..patches.simulated import simulated_samples
from ..patches.source import PatchSource, as_batch, outputs_of
from ..validation.examples import best_and_worst
from ..validation.samples import held_out_samples
from ..validation.scoring import Scores
from .losses import Loss


@dataclass
class Segmentation:
    dataset: Dataset
    card: ModelCard
    device: torch.device
    patches: PatchSource
    batch_size: int
    criterion: Loss
    simulated: Mapping[str, str] = field(default_factory=dict)
    ranked_by_iou: bool = False
    threshold: float | None = None

    def loss(self, network: nn.Module) -> Tensor:
        patches = [self.patches.draw() for _ in range(self.batch_size)]
        channels, labels = as_batch(patches, self.card, self.device)
        logits = outputs_of(network, channels)
        for patch, alarmed in zip(patches, _false_alarms(logits.detach(), labels), strict=True):
            if alarmed:
                self.patches.false_alarm(patch.place)
        return self.criterion(logits, labels)

    def validate(self, network: nn.Module) -> dict[str, Any]:
        samples = chain(
            held_out_samples(self.dataset), simulated_samples(self.dataset, self.card, self.simulated)
        )
        scores = Scores(Predictor(network, self.card, self.device), self.card, samples).summary(
            self.threshold
        )
        return {**scores, "rank": scores["mean_iou"]} if self.ranked_by_iou else scores

    def examples(self, network: nn.Module, threshold: float) -> Examples:
        samples = chain(
            held_out_samples(self.dataset), simulated_samples(self.dataset, self.card, self.simulated, most=2)
        )
        card = replace(self.card, threshold=threshold)
        return Examples(labelled=best_and_worst(Predictor(network, card, self.device), card, samples))


def _false_alarms(logits: Tensor, labels: Tensor) -> list[bool]:
    """Whether each patch has a confident detection well away from any label."""
    clear = torch.max_pool2d((labels[:, None, ::4, ::4] != BACKGROUND).float(), 3, 1, 1)[:, 0] == 0
    alarm = logits[..., ::4, ::4].softmax(1)[:, BACKGROUND] < 0.3
    return ((alarm & clear).flatten(1).sum(1) >= 2).tolist()
