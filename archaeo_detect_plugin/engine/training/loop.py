"""The training loop."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from torch import Tensor, nn

from ...core.errors import UserError
from ...core.requests.training import EpochRecord, Examples
from .optimisers import Optimiser
from .schedule import Schedule


class Objective(Protocol):
    """What a network learns."""

    batch_size: int

    def loss(self, network: nn.Module) -> Tensor:
        """On a new batch."""

    def validate(self, network: nn.Module) -> dict[str, Any]:
        """Scores on held-out ground. The highest `rank` is the best."""

    def examples(self, network: nn.Module, threshold: float) -> Examples:
        """Pictures for the report."""


@dataclass
class Trainer:
    network: nn.Module
    objective: Objective
    optimiser: Optimiser
    schedule: Schedule
    frozen: nn.Module | None = None
    steady_norms: bool = False

    def epochs(self, advance: Callable[[float], None], done: int = 0) -> Iterator[EpochRecord]:
        """Train, and yield a record after each epoch, with the network as it was scored."""
        schedule = self.schedule
        schedule.skipped = done
        step = done * schedule.steps_per_epoch
        while done < schedule.epochs and not (done and schedule.out_of_time()):
            schedule.begin_epoch(done)
            self.network.train(not self.steady_norms)
            if self.frozen is not None:
                self.frozen.eval()  # or its batch norms would still move
            losses = []
            for _ in range(schedule.steps_per_epoch):
                losses.append(self.step(step))
                step += 1
                advance(schedule.fraction(step))
                if schedule.out_of_time():
                    break
            done += 1
            yield EpochRecord(
                epoch=done,
                steps=step,
                loss=float(np.mean(losses)),
                validation=self.objective.validate(self.network.eval()),
                seconds_left=schedule.seconds_left(done),
            )

    def step(self, step: int) -> float:
        loss = self.objective.loss(self.network)
        if not math.isfinite(loss.item()):
            raise UserError(
                "Training failed because its numbers grew out of range. Check the raster for extreme "
                "values, such as a nodata value that is not declared, or try another random seed (SEED)."
            )
        self.network.zero_grad()
        loss.backward()
        self.optimiser.update(step)
        return loss.item()
