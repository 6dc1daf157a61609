"""The self-organising map, trained in batches."""

import math

import torch
from scipy.spatial import KDTree
from torch import Tensor

from ..workers import spread

_ROUNDS = 32
_LAST_SIGMA = 0.2
_LEAST_BATCH, _LEAST_DISTANCES, _LAST_PIXELS_A_NEURON = 2048, 2**22, 24
_CPU_DISTANCES, _GPU_DISTANCES = 2**18, 2**26
# With many neurons in few bands, a search tree beats trying them all.
_TREE_NEURONS, _TREE_BANDS = 2000, 8


def nearest(pixels: Tensor, neurons: Tensor) -> Tensor:
    """The index of each pixel's closest neuron. Both are (count, bands)."""
    if pixels.device.type == "cpu" and len(neurons) >= _TREE_NEURONS and pixels.shape[1] <= _TREE_BANDS:
        tree = KDTree(neurons.numpy())
        return torch.from_numpy(tree.query(pixels.numpy(), workers=torch.get_num_threads())[1])
    centre = neurons.mean(0)  # keeps the squares small enough for float32
    neurons = neurons - centre
    weights, lengths = (-2 * neurons).T.contiguous(), neurons.square().sum(1)
    on_cpu = pixels.device.type == "cpu"

    def closest(part: Tensor) -> Tensor:
        distances = torch.addmm(lengths, part - centre, weights)
        # numpy's argmin is vectorised, and torch's is not.
        return torch.from_numpy(distances.numpy().argmin(1)) if on_cpu else distances.argmin(1)

    parts = pixels.split(max(1, (_CPU_DISTANCES if on_cpu else _GPU_DISTANCES) // len(neurons)))
    return torch.cat(list(spread(closest, parts, pixels.device)))


def train_map(pixels: Tensor, rows: int, columns: int, seed: int) -> Tensor:
    """(rows, columns, bands). In each round every neuron moves to the mean of the pixels that it and its
    neighbours won, under Gaussian weights. Their width shrinks from a sixth of the map to 0.2 neurons.
    """
    generator = torch.Generator().manual_seed(seed)
    neurons = _along_principal_axes(pixels, rows, columns)
    first_sigma = max(1, rows / 6, columns / 6)
    for index in range(_ROUNDS):
        sigma = first_sigma * (_LAST_SIGMA / first_sigma) ** (index / (_ROUNDS - 1))
        # A wide neighbourhood pools many neurons' pixels, so the early rounds need few.
        wanted = int(_LAST_PIXELS_A_NEURON * rows * columns * (_LAST_SIGMA / sigma) ** 2) + max(
            _LEAST_BATCH, _LEAST_DISTANCES // (rows * columns)
        )
        batch = (
            pixels
            if wanted >= len(pixels)
            else pixels[torch.randint(len(pixels), (wanted,), generator=generator)]
        )
        counted = torch.cat([batch, torch.ones_like(batch[:, :1])], 1)
        sums = batch.new_zeros(rows * columns, counted.shape[1]).index_add_(
            0, nearest(batch, neurons.flatten(0, 1)), counted
        )
        down, across = (_neighbourhood(side, sigma).to(pixels.device) for side in (rows, columns))
        pooled = across @ (down @ sums.view(rows, -1)).view(rows, columns, -1)
        neurons = torch.where(pooled[..., -1:] > 1e-6, pooled[..., :-1] / pooled[..., -1:], neurons)
    return neurons


def _neighbourhood(side: int, sigma: float) -> Tensor:
    places = torch.arange(side, dtype=torch.float32)
    return torch.exp(-0.5 * ((places - places[:, None]) / sigma) ** 2)


def _along_principal_axes(pixels: Tensor, rows: int, columns: int) -> Tensor:
    """A flat sheet through the data starts out in order, and so never twists."""
    some = pixels[:: math.ceil(len(pixels) / 20_000)].cpu().double()
    variances, axes = torch.linalg.eigh(torch.atleast_2d(some.T.cov(correction=0)))
    spans = torch.cat([(axes * variances.clamp(min=0).sqrt()).T.flip(0), torch.zeros_like(axes[:1])])
    spans *= torch.where(spans.sum(1, keepdim=True) < 0, -1, 1)  # bright to the right and below
    across, down = spans[:2] if columns >= rows else spans[:2].flip(0)
    sheet = (
        torch.linspace(-2, 2, rows)[:, None, None] * down + torch.linspace(-2, 2, columns)[:, None] * across
    )
    return (some.mean(0) + sheet).to(pixels.device, torch.float32)


def neighbour_distances(neurons: Tensor) -> Tensor:
    """The U-matrix: each neuron's mean distance to those beside it."""
    total, count = (torch.zeros_like(neurons[..., 0]) for _ in range(2))
    for axis in (0, 1):
        steps = neurons.diff(dim=axis).norm(dim=2)
        for start in (0, 1):
            total.narrow(axis, start, steps.shape[axis]).add_(steps)
            count.narrow(axis, start, steps.shape[axis]).add_(1)
    return total / count


def suggest_groups(neurons: Tensor, hits: Tensor, count: int) -> Tensor:
    """k-means on (neurons, bands), the best of several starts. Groups count from the darkest.

    Weighting by the root of the hits lets a rare cover keep a group of its own.
    """
    generator, weights = torch.Generator().manual_seed(0), hits.sqrt()[:, None]
    best = math.inf, torch.zeros(len(neurons), dtype=torch.long)
    for _ in range(10):
        centres = neurons[torch.multinomial(weights[:, 0], 1, generator=generator)]
        while len(centres) < count:
            far = torch.cdist(neurons, centres).amin(1).square() * weights[:, 0] + 1e-12
            centres = torch.cat([centres, neurons[torch.multinomial(far, 1, generator=generator)]])
        for _ in range(20):
            groups = torch.cdist(neurons, centres).argmin(1)
            mass = torch.zeros(count, 1).index_add_(0, groups, weights)
            centres = torch.where(
                mass > 0, torch.zeros_like(centres).index_add_(0, groups, weights * neurons) / mass, centres
            )
        if (error := float((weights * (neurons - centres[groups]) ** 2).sum())) < best[0]:
            best = error, centres.sum(1).argsort().argsort()[groups]
    return best[1].unique(return_inverse=True)[1]
