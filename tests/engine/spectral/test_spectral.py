from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from scipy import stats

from archaeo_detect_plugin.engine.networks.spectral import Likelihood, ranked
from archaeo_detect_plugin.engine.spectral.fitting import _fit_likelihood
from archaeo_detect_plugin.engine.spectral.kohonen import (
    nearest,
    neighbour_distances,
    suggest_groups,
    train_map,
)
from archaeo_detect_plugin.engine.spectral.mlp import Problem
from archaeo_detect_plugin.engine.spectral.scg import minimise


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_gradient_and_curvature_are_those_of_the_explicit_hessian(monkeypatch):
    monkeypatch.setattr("archaeo_detect_plugin.engine.spectral.mlp._CPU_ACTIVATIONS", 1)
    inputs, classes = torch.randn(300, 4, dtype=torch.float64), torch.randint(3, (300,))
    problem = Problem(inputs, classes, torch.rand(300, dtype=torch.float64).softmax(0), 5, 3, decay=0.1)

    def error(weights):
        first, first_bias, second, second_bias = problem.layers(weights)
        logits = (second @ (first @ inputs.T + first_bias).tanh() + second_bias).T
        entropy = torch.nn.functional.cross_entropy(logits, classes, reduction="none") @ problem.shares
        return entropy + 0.05 * (first.square().sum() + second.square().sum())

    weights = problem.first_weights(0)
    point = problem.at(weights)
    assert point.error == pytest.approx(float(error(weights)))
    torch.testing.assert_close(point.gradient(), torch.autograd.functional.jacobian(error, weights))
    products = torch.stack(
        [point.curvature(direction) for direction in torch.eye(len(weights), dtype=torch.float64)]
    )
    torch.testing.assert_close(products, torch.autograd.functional.hessian(error, weights))


@dataclass
class Function:
    function: object
    weights: torch.Tensor

    @property
    def error(self):
        return float(self.function(self.weights))

    def gradient(self):
        return torch.autograd.functional.jacobian(self.function, self.weights)

    def curvature(self, direction):
        return torch.autograd.functional.hessian(self.function, self.weights) @ direction


def test_scg_solves_a_quadratic_in_as_many_steps_as_it_has_unknowns():
    root, target = torch.randn(8, 8, dtype=torch.float64), torch.randn(8, dtype=torch.float64)
    matrix = root @ root.T + 0.1 * torch.eye(8)
    steps = minimise(lambda weights: Function(lambda x: x @ matrix @ x / 2 - target @ x, weights), 0 * target)
    *_, before, last = islice(steps, 8)
    torch.testing.assert_close(last.weights, torch.linalg.solve(matrix, target), atol=1e-3, rtol=0)
    assert (before.weights - last.weights).norm() > 0.01


def test_scg_goes_only_downhill_through_negative_curvature_and_stops():
    def valley(x):
        return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2

    start = torch.tensor([-0.5, 3.0], dtype=torch.float64)
    points = list(islice(minimise(lambda weights: Function(valley, weights), start), 1000))
    assert all(later.error <= earlier.error for earlier, later in pairwise(points))
    assert len(points) < 1000
    torch.testing.assert_close(points[-1].weights, torch.ones(2, dtype=torch.float64))


def test_likelihood_is_the_gaussian_density_of_each_class():
    samples, classes = torch.randn(400, 3) @ torch.randn(3, 3) + torch.randn(400, 3), torch.arange(400) % 2
    samples[classes == 1] *= 2
    network = _fit_likelihood(Likelihood(3, 1, 2).requires_grad_(False), samples[..., None, None], classes)
    expected = [
        stats.multivariate_normal(own.mean(0), own.T.cov()).logpdf(samples)
        for own in (samples[::2], samples[1::2])
    ]
    logits = network(samples[..., None, None])[..., 0, 0]
    np.testing.assert_allclose(logits - 1.5 * np.log(2 * np.pi), np.transpose(expected), atol=0.01)


def test_the_nearest_neuron_is_found_among_large_values():
    pixels, neurons = 50_000 + 30 * torch.randn(3000, 4), 50_000 + 30 * torch.randn(200, 4)
    assert torch.equal(nearest(pixels, neurons), torch.cdist(pixels.double(), neurons.double()).argmin(1))


@pytest.mark.parametrize("shape", [(10, 15), (15, 10)])
def test_a_map_of_a_sheet_is_ordered_and_fills_it(shape):
    pixels = torch.rand(20_000, 3) * torch.tensor([15.0, 10, 0])
    grid = train_map(pixels, *shape, seed=0)
    assert neighbour_distances(grid).max() < 1.5
    # A square lattice of unit cells leaves 0.383.
    assert torch.cdist(pixels, grid.flatten(0, 1)).amin(1).mean() < 0.4
    assert torch.equal(grid, train_map(pixels, *shape, seed=0))


def test_groups_follow_the_kinds_of_ground_from_dark_to_bright():
    kinds = torch.arange(90) % 3
    groups = suggest_groups(10 * kinds[:, None] + torch.randn(90, 4), 1 + 99 * (kinds == 0).float(), 3)
    assert torch.equal(groups, kinds)


@pytest.mark.parametrize("count", [50, 2500])
def test_the_nearest_neuron_is_found_with_and_without_the_tree(count):
    pixels, neurons = torch.rand(300 + count, 4, generator=torch.Generator().manual_seed(0)).split(
        [300, count]
    )
    assert (
        nearest(pixels, neurons).tolist() == torch.cdist(pixels.double(), neurons.double()).argmin(1).tolist()
    )


def test_a_ranked_window_is_the_pixel_and_then_its_window_sorted():
    channels = torch.randint(6, (2, 3, 5, 7)).float()
    windows = channels.unfold(2, 3, 1).unfold(3, 3, 1).flatten(4)
    expected = torch.cat([windows[..., 4:5], windows.sort(4).values], 4).permute(0, 4, 1, 2, 3)
    assert torch.equal(ranked(channels), expected.flatten(1, 2))
