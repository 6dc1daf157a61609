"""Training one MLP, or several whose logits are averaged. Together they are still one hidden layer."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from .mlp import Layers, Problem
from .scg import minimise

_PATIENCE, _LEAST_GAIN = 20, 1e-3
_MOST_TURNED_SAMPLES = 40_000
# Members err in different places if they see the samples differently: how far the bands are
# decorrelated, from 0 to 0.5, and whether a window's outer cells are shuffled.
_VIEWS = (0, False), (0.25, False), (0.25, True), (0.5, True)


class Lessons(NamedTuple):
    networks: int
    decay: float
    balance: bool
    epochs: int
    seed: int


def train_committee(
    windows: Tensor, classes: Tensor, units: int, lessons: Lessons, advance: Callable[[float], None]
) -> tuple[Layers, list[float]]:
    """`units` is for all the members together. The errors are the last one's, by epoch."""
    members, generator = [], torch.Generator().manual_seed(lessons.seed)
    for number in range(lessons.networks):
        strength, shuffled = _VIEWS[number % len(_VIEWS)]
        mixing = _decorrelating(windows, strength)
        views = _views(torch.einsum("ij,njyx->niyx", mixing, windows), shuffled, generator)
        repeated = classes.repeat(len(views))
        shares = repeated.bincount().float().pow(-0.5 * lessons.balance)[repeated]
        sizes = units // lessons.networks, int(classes.max()) + 1
        problem = Problem(torch.cat(views).flatten(1), repeated, shares / shares.sum(), *sizes, lessons.decay)
        weights, errors = problem.first_weights(lessons.seed + number), []
        for point in islice(minimise(problem.at, weights), lessons.epochs):
            weights = point.weights
            errors.append(point.error)
            if len(errors) > _PATIENCE and errors[-1] > (1 - _LEAST_GAIN) * errors[-_PATIENCE]:
                break
            advance((number + len(errors) / lessons.epochs) / lessons.networks)
        layers = problem.layers(weights)
        members.append(
            layers._replace(hidden=(mixing.T @ layers.hidden.unflatten(1, (len(mixing), -1))).flatten(1))
        )
    hidden, hidden_bias, output, output_bias = zip(*members, strict=True)
    mean_output, mean_bias = torch.cat(output, 1) / len(members), torch.stack(output_bias).mean(0)
    return Layers(torch.cat(hidden), torch.cat(hidden_bias), mean_output, mean_bias), errors


def _decorrelating(windows: Tensor, strength: float) -> Tensor:
    """A mixing of the bands that keeps their total variance."""
    pixels = windows.movedim(1, 0).flatten(1).cpu()
    variances, axes = torch.linalg.eigh(torch.atleast_2d(pixels.cov()))
    variances = variances.clamp(min=1e-3)
    gains = variances**-strength
    gains *= (variances.sum() / (variances * gains**2).sum()).sqrt()
    return (axes * gains @ axes.T).to(windows.device)


def _views(windows: Tensor, shuffled: bool, generator: torch.Generator) -> list[Tensor]:
    """Ground cover has no direction, so a window counts in up to eight of them."""
    if windows.shape[-1] == 1:
        return [windows]
    count = min(8, max(1, _MOST_TURNED_SAMPLES // len(windows)))
    views = [turned.rot90(turn, (2, 3)) for turn in range(4) for turned in (windows, windows.mT)][:count]
    for index in range(1, count, 2) if shuffled else ():
        outer, order = torch.tensor([0, 1, 2, 3, 5, 6, 7, 8]), torch.arange(9).repeat(len(windows), 1)
        order[:, outer] = outer[torch.rand(len(windows), 8, generator=generator).argsort(1)]
        views[index] = (
            windows.flatten(2).take_along_dim(order[:, None].to(windows.device), 2).view(windows.shape)
        )
    return views
