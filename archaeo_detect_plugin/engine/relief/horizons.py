"""What can be seen from each cell: sky-view factor, openness and local dominance."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
from torch import Tensor

from .surroundings import Surroundings

_EYE_HEIGHT_M = 1.7
_DOMINANCE_BEARINGS = 24


def sky_and_openness(
    ground: Surroundings, cell_size: float, directions: int, sky: bool = True, openness: bool = True
) -> tuple[Tensor, Tensor]:
    """With h the horizon's angle in each direction: the mean of 1 - sin(max(h, 0)) (Zakšek et al. 2011),
    and the mean of 90° - h (Yokoyama et al. 2002).
    """
    hidden, angles = torch.zeros_like(ground.centre), torch.zeros_like(ground.centre)
    for tangent in _horizons(ground, cell_size, directions):
        if openness:
            angles += tangent.atan()
        if sky:
            tangent.clamp_(min=0)
            hidden.addcdiv_(tangent, tangent.square().add_(1).sqrt_())
    return 1 - hidden / directions, 90 - angles * (180 / math.pi / directions)


def _horizons(ground: Surroundings, cell_size: float, directions: int) -> Iterator[Tensor]:
    """The tangent of the horizon's angle, for one direction after another."""
    centre = ground.centre.contiguous()
    for offsets in _rays(ground.radius, directions):
        # The line of sight is carried outwards, and lifted by whatever stands in it: two passes a step.
        line, reach = ground.filled(*offsets[0]).clone(), math.hypot(*offsets[0])
        for offset in offsets[1:]:
            distance = math.hypot(*offset)
            torch.maximum(line.lerp_(centre, 1 - distance / reach), ground.filled(*offset), out=line)
            reach = distance
        yield line.sub_(centre).div_(reach * cell_size)


@cache
def _rays(radius: int, directions: int) -> list[list[tuple[int, int]]]:
    """The cells under each line of sight, sampled every third of a cell."""
    lengths = np.arange(3 * radius - 2) / 3 + 1
    angles = 2 * np.pi / directions * np.arange(directions)
    rays = (np.round(-np.outer(lengths, (np.cos(angle), np.sin(angle)))).astype(int) for angle in angles)
    return [list(dict.fromkeys(map(tuple, ray.tolist()))) for ray in rays]


def local_dominance(ground: Surroundings) -> Tensor:
    """How steeply a standing observer looks down on a ring of ground, as 1 on a plain (Hesse 2016)."""
    weights = _ring(ground.radius)
    eye = ground.centre + _EYE_HEIGHT_M
    total, below = torch.zeros_like(eye), torch.empty_like(eye)
    for offset, weight in weights.items():
        total.add_(torch.minimum(eye, ground.filled(*offset), out=below), alpha=weight)
    return (eye - total) / _EYE_HEIGHT_M


@cache
def _ring(radius: int) -> dict[tuple[int, int], float]:
    """From half the radius outwards. The weights sum to 1."""
    weights: Counter[tuple[int, int]] = Counter()
    for bearing in np.deg2rad(np.arange(_DOMINANCE_BEARINGS) * 360 / _DOMINANCE_BEARINGS):
        for distance in range(max(1, radius // 2), radius + 1):
            offset = -round(np.sin(bearing) * distance), -round(np.cos(bearing) * distance)
            weights[offset] += 2 + 1 / distance  # type: ignore[assignment]
    return {offset: weight / weights.total() for offset, weight in weights.items()}
