"""A network with one hidden layer, as a function of one vector of weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..workers import spread

_CPU_ACTIVATIONS = 2**17


class Layers(NamedTuple):
    hidden: Tensor  # (units, inputs)
    hidden_bias: Tensor
    output: Tensor  # (classes, units)
    output_bias: Tensor


@dataclass
class Problem:
    """Cross-entropy of tanh units and a softmax, plus `decay` times half the squared weights.

    `shares` weights the samples, and sums to 1.
    """

    inputs: Tensor
    classes: Tensor
    shares: Tensor
    units: int
    outputs: int
    decay: float

    def layers(self, weights: Tensor) -> Layers:
        shapes = (
            (self.units, self.inputs.shape[1]),
            (self.units, 1),
            (self.outputs, self.units),
            (self.outputs, 1),
        )
        parts = weights.split([torch.Size(shape).numel() for shape in shapes])
        return Layers(*(part.view(shape) for part, shape in zip(parts, shapes, strict=True)))

    def first_weights(self, seed: int) -> Tensor:
        count = (self.inputs.shape[1] + 1) * self.units + (self.units + 1) * self.outputs
        weights = torch.randn(count, generator=torch.Generator().manual_seed(seed)).to(self.inputs)
        layers = self.layers(weights)
        layers.hidden.div_(self.inputs.shape[1] ** 0.5)
        layers.hidden_bias.mul_(0.5)
        layers.output.div_(self.units**0.5)
        layers.output_bias.zero_()
        return weights

    def at(self, weights: Tensor) -> "Point":
        return Point(self, weights)


class Point:
    """The error at one set of weights, with its derivatives."""

    def __init__(self, problem: Problem, weights: Tensor) -> None:
        self.weights, self._problem = weights, problem
        layers, device = problem.layers(weights), weights.device
        size = max(256, _CPU_ACTIVATIONS // problem.units) if device.type == "cpu" else len(problem.inputs)
        pieces = zip(
            *(part.split(size) for part in (problem.inputs, problem.classes, problem.shares)), strict=True
        )
        self._pieces = self._each(lambda piece: _Samples(layers, *piece), list(pieces))
        penalty = problem.decay / 2 * float(self._penalised(weights).square().sum())
        self.error = sum(piece.entropy for piece in self._pieces) + penalty

    @property
    def probabilities(self) -> Tensor:
        return torch.cat([piece.probabilities for piece in self._pieces], 1).T

    def gradient(self) -> Tensor:
        return sum(
            self._each(_Samples.gradient, self._pieces), self._problem.decay * self._penalised(self.weights)
        )

    def curvature(self, direction: Tensor) -> Tensor:
        """The exact product of the Hessian and a direction (Pearlmutter 1994). It follows `gradient`."""
        along = self._problem.layers(direction)
        products = self._each(lambda piece: piece.curvature(along), self._pieces)
        return sum(products, self._problem.decay * self._penalised(direction))

    def _each(self, work: Callable[[Any], Any], pieces: list[Any]) -> list[Any]:
        return [work(pieces[0])] if len(pieces) == 1 else list(spread(work, pieces, self.weights.device))

    def _penalised(self, vector: Tensor) -> Tensor:
        """Without the biases."""
        layers = self._problem.layers(vector := vector.clone())
        layers.hidden_bias.zero_()
        layers.output_bias.zero_()
        return vector


class _Samples:
    """As many as fit in the cache. Activations have a row a unit, which keeps the softmax vectorised."""

    def __init__(self, layers: Layers, inputs: Tensor, classes: Tensor, shares: Tensor) -> None:
        self._layers, self._inputs, self._classes, self._shares = layers, inputs, classes[None], shares
        self._hidden = torch.addmm(layers.hidden_bias, layers.hidden, inputs.T).tanh_()
        logs = torch.addmm(layers.output_bias, layers.output, self._hidden).log_softmax(0)
        self.probabilities = logs.exp()
        self.entropy = -float((logs.gather(0, self._classes) * shares).cpu().double().sum())

    def gradient(self) -> Tensor:
        self._output_error = (self.probabilities * self._shares).scatter_add_(
            0, self._classes, -self._shares[None]
        )
        self._back = self._layers.output.T @ self._output_error
        return self._gathered(
            self._through_tanh(self._back), self._output_error @ self._hidden.T, self._output_error
        )

    def curvature(self, along: Layers) -> Tensor:
        """Each `d_` is the rate at which a term of the gradient changes along the direction."""
        output, hidden, probabilities = self._layers.output, self._hidden, self.probabilities
        d_hidden = self._through_tanh(torch.addmm(along.hidden_bias, along.hidden, self._inputs.T))
        d_logits = torch.addmm(along.output_bias, output, d_hidden).addmm_(along.output, hidden)
        d_error = probabilities * (d_logits - (probabilities * d_logits).sum(0)) * self._shares
        d_back = (output.T @ d_error).addmm_(along.output.T, self._output_error)
        d_hidden_error = self._through_tanh(d_back).addcmul_(self._back * hidden, d_hidden, value=-2)
        return self._gathered(d_hidden_error, d_error @ hidden.T + self._output_error @ d_hidden.T, d_error)

    def _through_tanh(self, rates: Tensor) -> Tensor:
        return torch.addcmul(rates, rates * self._hidden, self._hidden, value=-1)

    def _gathered(self, hidden_error: Tensor, output: Tensor, output_error: Tensor) -> Tensor:
        parts = hidden_error @ self._inputs, hidden_error.sum(1), output, output_error.sum(1)
        return torch.cat([part.flatten() for part in parts])
