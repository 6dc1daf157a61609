"""`epochs_to_error SAMPLES.npz`: epochs to each mean squared error, by SCG and by backpropagation."""

import sys
from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch

from archaeo_detect_plugin.engine.spectral.mlp import Point, Problem
from archaeo_detect_plugin.engine.spectral.scg import minimise

_ERRORS, _MOST_EPOCHS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6), 100_000
torch.set_num_threads(1)
with np.load(sys.argv[1]) as samples:
    inputs, classes = torch.from_numpy(samples["inputs"]).double(), torch.from_numpy(samples["classes"])
shares = torch.full((len(classes),), 1 / len(classes), dtype=torch.float64)
truth = torch.nn.functional.one_hot(classes)
problem = Problem((inputs - inputs.mean(0)) / inputs.std(0), classes, shares, 12, truth.shape[1], decay=0)


def backpropagation(weights: torch.Tensor, rate: float) -> Iterator[Point]:
    """Whole-batch gradient descent with momentum 0.9."""
    velocity = torch.zeros_like(weights)
    while True:
        point = problem.at(weights)
        yield point
        velocity = 0.9 * velocity - rate * point.gradient()
        weights = weights + velocity


def epochs(points: Iterator[Point]) -> str:
    reached: list[int] = []
    for epoch, point in enumerate(islice(points, _MOST_EPOCHS), 1):
        error = float((point.probabilities - truth).square().mean())
        reached += [epoch for bound in _ERRORS[len(reached) :] if error <= bound]
        if len(reached) == len(_ERRORS):
            break
    return ", ".join([*map(str, reached), *["not reached"] * (len(_ERRORS) - len(reached))])


first = problem.first_weights(0)
lines = [
    f"epochs to {', '.join(f'{error:g}' for error in _ERRORS)}",
    f"SCG: {epochs(minimise(problem.at, first))}",
]
lines += [f"backpropagation at rate {rate}: {epochs(backpropagation(first, rate))}" for rate in (0.1, 1)]
print(*lines, sep=" | ")
