"""What a survey and its processing do to the true ground."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy.spatial import Delaunay
from torch.nn import functional

from .sampling import log_uniform, noise

_MESHES = 12


@dataclass(frozen=True)
class Survey:
    """Its cells are `coarsening` times as wide as the model's. `undergrowth` is an error in metres."""

    coarsening: int
    undergrowth: float

    @classmethod
    def random(cls, coarsening: int, rng: np.random.Generator) -> "Survey":
        return cls(coarsening, log_uniform(rng, 0.008, 0.08) if rng.random() < 0.6 else 0)


def surveyed(heights: np.ndarray, survey: Survey, rng: np.random.Generator) -> np.ndarray:
    """Heights as measured, and resampled back."""
    shape, coarsening = heights.shape, survey.coarsening
    if survey.undergrowth:  # it comes in patches
        cover = np.clip(0.8 + rng.uniform(0, 0.8) * noise(rng, shape, 16), 0, 2)
        heights = heights + survey.undergrowth * cover * noise(rng, shape, log_uniform(rng, 0.5, 3))
    if rng.random() < 0.25:
        corners, weights = _mesh(shape[0], int(rng.integers(_MESHES)))
        heights = (heights.ravel()[corners] * weights).sum(0).reshape(shape)
    cells = functional.avg_pool2d(
        torch.from_numpy(np.ascontiguousarray(heights, np.float32))[None, None], coarsening
    )
    cells += torch.from_numpy(log_uniform(rng, 0.002, 0.025) * noise(rng, cells.shape[2:], 0.5))
    if rng.random() < 0.25:
        precision = float(rng.choice([0.05, 0.1, 0.1, 0.1, 0.2]))
        cells = (cells / precision).round() * precision
    if coarsening > 1:
        mode = rng.choice(["bicubic", "bilinear", "nearest"], p=[0.75, 0.2, 0.05])
        cells = functional.interpolate(cells, size=shape, mode=str(mode))
    return cells[0, 0].numpy()


@cache
def _mesh(side: int, number: int) -> tuple[np.ndarray, np.ndarray]:
    """Sparse ground points, triangulated: each cell's three corners and their weights."""
    rng = np.random.default_rng(number)
    density = 0.05 * 8 ** (number / _MESHES) * np.exp(0.7 * noise(rng, (side, side), 16))
    hit = rng.random((side, side)) < density
    hit[:: side - 1, ::3] = hit[::3, :: side - 1] = hit[:: side - 1, :: side - 1] = True
    points = np.argwhere(hit)
    mesh = Delaunay(points)
    cells = np.argwhere(np.ones_like(hit))
    triangle = mesh.find_simplex(cells, tol=1e-6)
    transform = mesh.transform[triangle]
    first_two = np.einsum("nij,nj->in", transform[:, :2], cells - transform[:, 2])
    weights = np.vstack([first_two, 1 - first_two.sum(0)]).astype(np.float32)
    return (points @ (side, 1))[mesh.simplices[triangle]].T.copy(), weights


def gaps(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Where there is no data: beyond a raster's edge, under buildings and water, or in specks."""
    kind = rng.random()
    if kind < 0.5:
        rows, columns = np.ogrid[: shape[0], : shape[1]]
        angle = rng.integers(4) * math.pi / 2 if rng.random() < 0.6 else rng.uniform(0, math.tau)
        reach = (rows - shape[0] / 2) * math.cos(angle) + (columns - shape[1] / 2) * math.sin(angle)
        return reach > rng.uniform(0.1, 0.48) * shape[0]
    return noise(rng, shape, log_uniform(rng, 4, 16) if kind < 0.85 else 0.7) > rng.uniform(1, 2.2)
