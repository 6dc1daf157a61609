"""Fitting a spectral classifier to sample windows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...core.card import ModelCard
from ...core.messages import Message
from ..channels import input_channels
from ..device import choose_device, on_device
from ..model_file import new_network, save_model
from ..networks.spectral import Likelihood, ranked
from .mlp import Layers, Problem
from .scg import minimise

# A band that never varies within a class would make its covariance singular.
_RIDGE = 1e-4
_PATIENCE, _LEAST_GAIN = 20, 1e-3
_MOST_TURNED_SAMPLES = 40_000


def fit(request: Message, send: Callable[[Message], None]) -> Message:
    """Scores a fit without the held-out samples, and then saves one on them all.

    `windows` is (samples, bands, side, side), and `classes` counts from 0.
    """
    fields, card = request.fields, ModelCard.from_json(request.fields["card"])
    device = choose_device(fields["device"])
    windows = input_channels(on_device(request.arrays["windows"], device), card)
    classes, held = (on_device(request.arrays[name], device) for name in ("classes", "held_out"))
    stages = 1 + bool(held.any())

    def fitted(stage: int, chosen: Tensor) -> tuple[nn.Module, list[float]]:
        network = new_network(card).to(device).requires_grad_(False)
        if isinstance(network, Likelihood):
            return _fit_likelihood(network, windows[chosen], classes[chosen]), []
        layers, errors = _fit_perceptron(
            [ranked(windows[chosen])] if card.input.ranked else _turned(windows[chosen]),
            classes[chosen],
            card.hidden_units,
            fields,
            lambda fraction: send(Message("progress", {"fraction": (stage + fraction) / stages})),
        )
        for parameter, values in zip(network.parameters(), layers, strict=True):
            parameter.copy_(values.reshape(parameter.shape))
        return network, errors

    count = len(card.classes)
    confusion = np.zeros((count, count + 1), np.int64)
    if held.any():
        best, guess = fitted(0, ~held)[0](windows[held]).flatten(1).softmax(1).max(1)
        np.add.at(
            confusion,
            (classes[held].cpu().numpy(), torch.where(best >= card.threshold, guess, count).cpu().numpy()),
            1,
        )
    network, errors = fitted(stages - 1, torch.ones_like(held))
    training = {**card.training, "epochs": len(errors)}
    save_model(
        Path(fields["output"]),
        network,
        replace(card, scores={"confusion": confusion.tolist()}, training=training),
    )
    return Message("fitted", arrays={"errors": np.array(errors, float)})


def _turned(windows: Tensor) -> list[Tensor]:
    """Ground cover has no direction, so a window counts in up to eight of them."""
    count = 1 if windows.shape[-1] == 1 else min(8, max(1, _MOST_TURNED_SAMPLES // len(windows)))
    return [view.rot90(turn, (2, 3)) for turn in range(4) for view in (windows, windows.mT)][:count]


def _fit_perceptron(
    views: list[Tensor], classes: Tensor, units: int, fields: dict[str, Any], advance: Callable[[float], None]
) -> tuple[Layers, list[float]]:
    """Each view holds all the samples. The errors are by epoch."""
    classes = classes.repeat(len(views))
    shares = classes.bincount().float().pow(-0.5 * fields["balance"])[classes]
    sizes = units, int(classes.max()) + 1
    problem = Problem(torch.cat(views).flatten(1), classes, shares / shares.sum(), *sizes, fields["decay"])
    weights, errors = problem.first_weights(fields["seed"]), []
    for point in islice(minimise(problem.at, weights), fields["epochs"]):
        weights = point.weights
        errors.append(point.error)
        if len(errors) > _PATIENCE and errors[-1] > (1 - _LEAST_GAIN) * errors[-_PATIENCE]:
            break
        advance(len(errors) / fields["epochs"])
    return problem.layers(weights), errors


def _fit_likelihood(network: Likelihood, windows: Tensor, classes: Tensor) -> Likelihood:
    for index in range(len(network.offsets)):
        samples = windows[classes == index].flatten(1).cpu().double()
        identity = torch.eye(samples.shape[1], dtype=samples.dtype)
        root = torch.linalg.cholesky(samples.T.cov() + _RIDGE * identity)
        whitening = torch.linalg.solve_triangular(root, identity, upper=False)
        network.set_class(index, whitening, samples.mean(0))
    return network
