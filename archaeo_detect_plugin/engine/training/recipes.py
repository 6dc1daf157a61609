"""A recipe is a loss, the optimisers, and how their rates move."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core.tiles import IGNORE
from .muon import Muon
from .schedule import Schedule

# No inventory is complete. Allowing that a site may be labelled as background bounds the loss on
# it, so that the network is not forced to find some way of telling it from the recorded ones.
_UNRECORDED = 0.03


class DefaultRecipe:
    """Muon on the convolutions and AdamW on the rest; cross-entropy plus Dice."""

    def __init__(self, network: nn.Module, schedule: Schedule, rate: float, shares: Tensor) -> None:
        """`shares` is each class's share of the cells in training patches."""
        self._network, self._schedule, self._rate = network, schedule, rate
        self._weights = (shares.max() / shares.clamp(min=1e-6)).pow(0.25).clamp(max=4)
        # Where the output is interpolated, a quarter of its cells teach as much as all. Elsewhere
        # odd and even cells have weights of their own.
        self._every = 2 if any(isinstance(module, nn.Upsample) for module in network.modules()) else 1
        wide: list[Tensor] = []
        rest: list[Tensor] = []
        for weight in network.parameters():
            (wide if weight.ndim == 4 and min(weight.shape[:2]) > 8 else rest).append(weight)
        self._optimisers = [
            Muon(wide, rate, weight_decay=0.03),
            torch.optim.AdamW(rest, rate, weight_decay=0),
        ]

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        every = slice(None, None, self._every)
        logs, labels = logits[..., every, every].contiguous().log_softmax(1), labels[..., every, every]
        scored = labels != IGNORE
        background = torch.log(logs[:, :1].exp() * (1 - _UNRECORDED) + _UNRECORDED)
        entropy = _weighted_entropy(torch.cat([background, logs[:, 1:]], 1), labels, self._weights)
        truth = labels[:, None] == torch.arange(1, logs.shape[1], device=labels.device)[:, None, None]
        guess = logs[:, 1:].exp() * scored[:, None]
        dice = (2 * (guess * truth).sum((0, 2, 3)) + 50) / ((guess + truth).sum((0, 2, 3)) + 50)
        return entropy + 0.5 * (1 - dice.mean())

    def update(self, step: int) -> None:
        nn.utils.clip_grad_norm_(self._network.parameters(), 2.0)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = self._rate * self._schedule.rate(step)
            optimiser.step()


class KaramitrouRecipe:
    """The training of Karamitrou et al. (2022). The paper leaves two things open: the gradient's
    norm is clipped at 1, and classes are weighted by their inverse frequency.
    """

    EPOCHS = 30
    BATCH_AND_RATE: ClassVar = {500: (5, 1e-4), 2000: (15, 1e-3)}

    def __init__(self, network: nn.Module, schedule: Schedule, rate: float, shares: Tensor) -> None:
        self._network, self._steps_per_epoch, self._rate = network, schedule.steps_per_epoch, rate
        self._weights = torch.where(shares > 0, 1 / shares, 0)
        self.optimiser = torch.optim.Adam(
            network.parameters(), rate, betas=(0.9, 0.999), eps=1e-8, weight_decay=1e-9
        )

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return _weighted_entropy(logits.contiguous().log_softmax(1), labels, self._weights)

    def update(self, step: int) -> None:
        nn.utils.clip_grad_norm_(self._network.parameters(), 1.0)
        self.optimiser.param_groups[0]["lr"] = self._rate * 0.4 ** (step // self._steps_per_epoch // 5)
        self.optimiser.step()


def _weighted_entropy(logs: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean, or 0 where nothing is labelled."""
    total = functional.nll_loss(logs, labels, weights, ignore_index=IGNORE, reduction="sum")
    return total / weights[labels[labels != IGNORE]].sum().clamp(min=1)
