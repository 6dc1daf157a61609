"""How gradients move the weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from .muon import Muon


@dataclass(frozen=True)
class Optimiser:
    """`rate` gives the learning rate at a step. The gradient's norm is clipped at `most_norm`."""

    parts: Sequence[torch.optim.Optimizer]
    rate: Callable[[int], float]
    most_norm: float | None = None

    def update(self, step: int) -> None:
        groups = [part.param_groups[0] for part in self.parts]
        if self.most_norm:
            nn.utils.clip_grad_norm_(
                [weight for group in groups for weight in group["params"]], self.most_norm
            )
        for part, group in zip(self.parts, groups, strict=True):
            group["lr"] = self.rate(step)
            part.step()


def muon_and_adamw(network: nn.Module, rate: Callable[[int], float]) -> Optimiser:
    """Muon on the convolutions, and AdamW on the rest."""
    wide: list[Tensor] = []
    rest: list[Tensor] = []
    for weight in network.parameters():
        if weight.ndim == 4 and min(weight.shape[:2]) > 8:
            wide.append(weight)
        else:
            rest.append(weight)
    return Optimiser(
        [Muon(wide, 0, weight_decay=0.03), torch.optim.AdamW(rest, 0, weight_decay=0)], rate, 2.0
    )


def plain_adam(network: nn.Module) -> Optimiser:
    return Optimiser([torch.optim.Adam(network.parameters())], lambda step: 1e-3)
