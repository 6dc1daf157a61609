"""Fitting a spectral classifier to sample windows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...core.card import ModelCard
from ...core.messages import Message
from ..channels import input_channels
from ..device import choose_device, on_device
from ..model_file import new_network, save_model
from ..networks.spectral import Likelihood
from .committee import Lessons, train_committee

# A band that never varies within a class would make its covariance singular.
_RIDGE = 1e-4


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
        layers, errors = train_committee(
            windows[chosen],
            classes[chosen],
            card.hidden_units,
            Lessons(*(fields[name] for name in Lessons._fields)),
            lambda fraction: send(Message("progress", {"fraction": (stage + fraction) / stages})),
        )
        for parameter, values in zip(network.parameters(), layers, strict=True):
            parameter.copy_(values.reshape(parameter.shape))
        return network, errors

    count = len(card.classes)
    confusion = np.zeros((count, count + 1), np.int64)
    if held.any():
        middle = card.input.window // 2
        best, guess = fitted(0, ~held)[0](windows[held])[..., middle, middle].softmax(1).max(1)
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


def _fit_likelihood(network: Likelihood, windows: Tensor, classes: Tensor) -> Likelihood:
    for index in range(len(network.offsets)):
        samples = windows[classes == index].flatten(1).cpu().double()
        identity = torch.eye(samples.shape[1], dtype=samples.dtype)
        root = torch.linalg.cholesky(samples.T.cov() + _RIDGE * identity)
        whitening = torch.linalg.solve_triangular(root, identity, upper=False)
        network.set_class(index, whitening, samples.mean(0))
    return network
