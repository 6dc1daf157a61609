"""Losses on class logits. `weights` are by class, background first."""

from collections.abc import Callable, Collection

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from ...core.tiles import IGNORE
from ..device import on_device, on_host

Loss = Callable[[Tensor, Tensor], Tensor]

# No inventory is complete. Allowing that a site may be labelled as background bounds the loss on
# it, so that the network is not forced to find some way of telling it from the recorded ones.
_UNRECORDED = 0.03
_SIZE_POWER = 0.8
_SIZE_WEIGHTS = (0.4, 4)


def entropy_and_dice(network: nn.Module, weights: Tensor) -> Loss:
    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        logs, labels = _taught_cells(network, logits, labels)
        entropy = _weighted_entropy(_allowing_unrecorded(logs), labels, weights)
        truth = labels[:, None] == torch.arange(1, logs.shape[1], device=labels.device)[:, None, None]
        guess = logs[:, 1:].exp() * (labels != IGNORE)[:, None]
        dice = (2 * (guess * truth).sum((0, 2, 3)) + 50) / ((guess + truth).sum((0, 2, 3)) + 50)
        return entropy + 0.5 * (1 - dice.mean())

    return loss


def entropy_by_object(network: nn.Module, weights: Tensor, classes: Collection[int]) -> Loss:
    """In these classes a small object counts nearly as much as a large one.

    Cell by cell, a barrow of 7 m teaches a twentieth of what one of 30 m does, and is never learned.
    """

    def loss(logits: Tensor, labels: Tensor) -> Tensor:
        logs, labels = _taught_cells(network, logits, labels)
        each = functional.nll_loss(
            _allowing_unrecorded(logs), labels, weights, ignore_index=IGNORE, reduction="none"
        )
        by_size = on_device(_size_weights(on_host(labels), classes), labels.device)
        return (each * by_size).sum() / (labels != IGNORE).sum().clamp(min=1)

    return loss


def _size_weights(labels: np.ndarray, classes: Collection[int]) -> np.ndarray:
    """For each cell of a batch: 1 on an object of its class's usual size, and more on a smaller one."""
    within_a_patch = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
    result = np.ones(labels.shape, np.float32)
    for value in classes:
        objects, count = ndimage.label(labels == value, within_a_patch)
        if count:
            areas = np.bincount(objects.ravel())[1:]
            usual = np.exp(np.log(areas).mean())
            weights = np.append(1, np.clip((usual / areas) ** _SIZE_POWER, *_SIZE_WEIGHTS))
            # One that the patch's edge cuts only looks small.
            cut = np.union1d(objects[:, [0, -1]], objects[..., [0, -1]])
            weights[cut] = np.minimum(1, weights[cut])
            result *= weights[objects]
    return result


def _taught_cells(network: nn.Module, logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Log probabilities and labels. Where the output is interpolated, a quarter of its cells teach as
    much as all. Elsewhere odd and even cells have weights of their own.
    """
    every = slice(None, None, 2 if any(isinstance(part, nn.Upsample) for part in network.modules()) else 1)
    return logits[..., every, every].contiguous().log_softmax(1), labels[..., every, every]


def _allowing_unrecorded(logs: Tensor) -> Tensor:
    return torch.cat([torch.log(logs[:, :1].exp() * (1 - _UNRECORDED) + _UNRECORDED), logs[:, 1:]], 1)


def cross_entropy(weights: Tensor) -> Loss:
    return lambda logits, labels: _weighted_entropy(logits.contiguous().log_softmax(1), labels, weights)


def _weighted_entropy(logs: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean, or 0 where nothing is labelled."""
    total = functional.nll_loss(logs, labels, weights, ignore_index=IGNORE, reduction="sum")
    return total / weights[labels[labels != IGNORE]].sum().clamp(min=1)
