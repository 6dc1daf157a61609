"""Losses on class logits. `weights` are by class, background first."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from ....core.training_tiles import IGNORE

Loss = Callable[[Tensor, Tensor], Tensor]

# No inventory is complete. Allowing that a site may be labelled as background bounds the loss on
# it, so that the network is not forced to find some way of telling it from the recorded ones.
_UNRECORDED = 0.03


def entropy_and_dice(network: nn.Module, weights: Tensor) -> Loss:
    # Where the output is interpolated, a quarter of its cells teach as much as all. Elsewhere
    # odd and even cells have weights of their own.
    every = slice(None, None, 2 if any(isinstance(part, nn.Upsample) for part in network.modules()) else 1)

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        logs, labels = logits[..., every, every].contiguous().log_softmax(1), labels[..., every, every]
        background = torch.log(logs[:, :1].exp() * (1 - _UNRECORDED) + _UNRECORDED)
        entropy = _weighted_entropy(torch.cat([background, logs[:, 1:]], 1), labels, weights)
        truth = labels[:, None] == torch.arange(1, logs.shape[1], device=labels.device)[:, None, None]
        guess = logs[:, 1:].exp() * (labels != IGNORE)[:, None]
        dice = (2 * (guess * truth).sum((0, 2, 3)) + 50) / ((guess + truth).sum((0, 2, 3)) + 50)
        return entropy + 0.5 * (1 - dice.mean())

    return loss


def cross_entropy(weights: Tensor) -> Loss:
    return lambda logits, labels: _weighted_entropy(logits.contiguous().log_softmax(1), labels, weights)


def _weighted_entropy(logs: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean, or 0 where nothing is labelled."""
    total = functional.nll_loss(logs, labels, weights, ignore_index=IGNORE, reduction="sum")
    return total / weights[labels[labels != IGNORE]].sum().clamp(min=1)
