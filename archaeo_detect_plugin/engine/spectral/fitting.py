"""Fitting a spectral classifier to sample windows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from ...core.requests.base import FractionDone, Notify
from ...core.requests.spectral import ClassifierFitted, FitClassifier
from ..channels import input_channels
from ..device import choose_device, on_device, repeatable
from ..model_file import new_network, save_model
from ..networks.spectral import Likelihood, ranked
from .mlp import Layers, Problem
from .scg import minimise

# A band that never varies within a class would make its covariance singular.
_RIDGE = 1e-4
_PATIENCE, _LEAST_GAIN = 20, 1e-3
_MOST_TURNED_SAMPLES = 40_000


@FitClassifier.handler
@repeatable()
def fit(request: FitClassifier, notify: Notify) -> ClassifierFitted:
    card, device = request.card, choose_device(request.device)
    windows = input_channels(on_device(request.windows, device), card)
    classes, held = on_device(request.classes, device), on_device(request.held_out, device)
    stages = 2 if held.any() else 1

    def fitted(stage: int, chosen: Tensor) -> tuple[nn.Module, list[float]]:
        network = new_network(card).to(device).requires_grad_(False)
        if isinstance(network, Likelihood):
            return _fit_likelihood(network, windows[chosen], classes[chosen]), []
        layers, errors = _fit_perceptron(
            [ranked(windows[chosen])] if card.input.ranked else _turned(windows[chosen]),
            classes[chosen],
            request,
            lambda fraction: notify(FractionDone((stage + fraction) / stages)),
        )
        for parameter, values in zip(network.parameters(), layers, strict=True):
            parameter.copy_(values.reshape(parameter.shape))
        return network, errors

    count = len(card.classes)
    confusion = np.zeros((count, count + 1), np.int64)
    if held.any():
        trial, _ = fitted(0, ~held)
        best, guess = trial(windows[held]).flatten(1).softmax(1).max(1)
        guess = torch.where(best >= card.threshold, guess, count)  # the last column is "unclassified"
        np.add.at(confusion, (classes[held].cpu().numpy(), guess.cpu().numpy()), 1)
    network, errors = fitted(stages - 1, torch.ones_like(held))
    training = {**card.training, "epochs": len(errors)}
    save_model(
        request.output,
        network,
        replace(card, scores={"confusion": confusion.tolist()}, training=training),
    )
    return ClassifierFitted(np.array(errors, float))


def _turned(windows: Tensor) -> list[Tensor]:
    """Ground cover has no direction, so a window counts in up to eight of them."""
    count = 1 if windows.shape[-1] == 1 else min(8, max(1, _MOST_TURNED_SAMPLES // len(windows)))
    return [view.rot90(turn, (2, 3)) for turn in range(4) for view in (windows, windows.mT)][:count]


def _fit_perceptron(
    views: list[Tensor], classes: Tensor, request: FitClassifier, advance: Callable[[float], None]
) -> tuple[Layers, list[float]]:
    """Each view holds all the samples. The errors are by epoch."""
    classes = classes.repeat(len(views))
    shares = classes.bincount().float().pow(-0.5 if request.balance else 0)[classes]
    sizes = request.card.hidden_units, int(classes.max()) + 1
    problem = Problem(torch.cat(views).flatten(1), classes, shares / shares.sum(), *sizes, request.decay)
    weights, errors = problem.first_weights(request.seed), []
    for point in islice(minimise(problem.at, weights), request.epochs):
        weights = point.weights
        errors.append(point.error)
        if len(errors) > _PATIENCE and errors[-1] > (1 - _LEAST_GAIN) * errors[-_PATIENCE]:
            break
        advance(len(errors) / request.epochs)
    return problem.layers(weights), errors


def _fit_likelihood(network: Likelihood, windows: Tensor, classes: Tensor) -> Likelihood:
    for index in range(len(network.offsets)):
        samples = windows[classes == index].flatten(1).cpu().double()
        identity = torch.eye(samples.shape[1], dtype=samples.dtype)
        root = torch.linalg.cholesky(samples.T.cov() + _RIDGE * identity)
        whitening = torch.linalg.solve_triangular(root, identity, upper=False)
        network.set_class(index, whitening, samples.mean(0))
    return network
