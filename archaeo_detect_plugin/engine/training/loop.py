"""The training loop."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ...core.card import ModelCard
from ...core.errors import UserError
from ...core.tiles import BACKGROUND
from ..channels import input_channels
from ..predictor import Predictor
from .patches import PatchSource
from .schedule import Schedule
from .validation import Sample, Scores


class Recipe(Protocol):
    def loss(self, logits: Tensor, labels: Tensor) -> Tensor: ...

    def update(self, step: int) -> None: ...


@dataclass
class Trainer:
    network: nn.Module
    card: ModelCard
    device: torch.device
    patches: PatchSource
    batch_size: int
    recipe: Recipe
    schedule: Schedule
    validation: Callable[[], Iterable[Sample]]
    advance: Callable[[float], None]

    def epochs(self) -> Iterator[dict[str, Any]]:
        """Train, and yield a record after each epoch, with the network as it was scored."""
        schedule, done, step = self.schedule, 0, 0
        while done < schedule.epochs and not (done and schedule.out_of_time()):
            schedule.begin_epoch(done)
            self.network.train()
            losses = []
            for _ in range(schedule.steps_per_epoch):
                losses.append(self._step(step))
                step += 1
                self.advance(schedule.fraction(step))
                if schedule.out_of_time():
                    break
            done += 1
            scores = Scores(
                Predictor(self.network.eval(), self.card, self.device), self.card, self.validation()
            )
            yield {
                "epoch": done,
                "steps": step,
                "loss": float(np.mean(losses)),
                "validation": scores.summary(),
                "seconds_left": schedule.seconds_left(done),
            }

    def _step(self, step: int) -> float:
        patches = [self.patches.draw() for _ in range(self.batch_size)]
        values = torch.from_numpy(np.stack([patch.values for patch in patches])).to(self.device)
        labels = torch.from_numpy(np.stack([patch.labels for patch in patches])).to(self.device).long()
        logits = self.network(input_channels(values, self.card).contiguous(memory_format=torch.channels_last))
        loss = self.recipe.loss(logits, labels)
        if not math.isfinite(loss.item()):
            raise UserError("Training diverged. Check the raster for wild values, or try another seed.")
        self.network.zero_grad()
        loss.backward()
        self.recipe.update(step)
        for patch, alarmed in zip(patches, _false_alarms(logits.detach(), labels), strict=True):
            if alarmed:
                self.patches.false_alarm(patch.place)
        return loss.item()


def _false_alarms(logits: Tensor, labels: Tensor) -> list[bool]:
    """Whether each patch has a confident detection well away from any label."""
    clear = torch.max_pool2d((labels[:, None, ::4, ::4] != BACKGROUND).float(), 3, 1, 1)[:, 0] == 0
    alarm = logits[..., ::4, ::4].softmax(1)[:, BACKGROUND] < 0.3
    return ((alarm & clear).flatten(1).sum(1) >= 2).tolist()
