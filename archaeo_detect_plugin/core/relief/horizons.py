"""What can be seen from each cell: sky-view factor, openness and local dominance."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import numpy as np

from .arrays import Array
from .surroundings import Surroundings

_EYE_HEIGHT_M = 1.7
_DOMINANCE_BEARINGS = 24


def sky_and_openness(
    ground: Surroundings, cell_size: float, directions: int, sky: bool = True, openness: bool = True
) -> tuple[Array, Array]:
    """With h the horizon's angle in each direction: the mean of 1 - sin(max(h, 0)) (Zakšek et al. 2011),
    and the mean of 90° - h (Yokoyama et al. 2002).
    """
    library = ground.library
    hidden, angles = library.zeros_like(ground.centre), library.zeros_like(ground.centre)
    scratch = library.empty_like(hidden)  # reused, so that it stays in the processor's cache
    for tangent in _horizons(ground, cell_size, directions):
        if openness:
            angles += library.arctan(tangent, out=scratch)
        if sky:
            library.clip(tangent, 0, None, out=tangent)
            secant = library.multiply(tangent, tangent, out=scratch)
            secant += 1
            library.sqrt(secant, out=secant)
            ground.operations.add_quotient(hidden, tangent, secant, out=hidden)
    return 1 - hidden / directions, 90 - angles * (180 / math.pi / directions)


def _horizons(ground: Surroundings, cell_size: float, directions: int) -> Iterator[Array]:
    """The tangent of the horizon's angle, for one direction after another."""
    operations = ground.operations
    centre = operations.copy(ground.centre)
    for offsets in _rays(ground.radius, directions):
        # The line of sight is carried outwards, and lifted by whatever stands in it: two passes a step.
        line, reach = operations.copy(ground.filled(*offsets[0])), math.hypot(*offsets[0])
        for offset in offsets[1:]:
            distance = math.hypot(*offset)
            operations.interpolate(line, centre, 1 - distance / reach, out=line)
            ground.library.maximum(line, ground.filled(*offset), out=line)
            reach = distance
        line -= centre
        line /= reach * cell_size
        yield line


@cache
def _rays(radius: int, directions: int) -> list[list[tuple[int, int]]]:
    """The cells under each line of sight, sampled every third of a cell."""
    lengths = np.arange(3 * radius - 2) / 3 + 1
    angles = 2 * np.pi / directions * np.arange(directions)
    rays = (np.round(-np.outer(lengths, (np.cos(angle), np.sin(angle)))).astype(int) for angle in angles)
    return [list(dict.fromkeys(map(tuple, ray.tolist()))) for ray in rays]


def local_dominance(ground: Surroundings) -> Array:
    """How steeply a standing observer looks down on a ring of ground, as 1 on a plain (Hesse 2016)."""
    weights = _ring(ground.radius)
    eye = ground.centre + _EYE_HEIGHT_M
    total, below = ground.library.zeros_like(eye), ground.library.empty_like(eye)
    for offset, weight in weights.items():
        ground.library.minimum(eye, ground.filled(*offset), out=below)
        ground.operations.add_scaled(total, below, weight, out=total)
    return (eye - total) / _EYE_HEIGHT_M


@cache
def _ring(radius: int) -> dict[tuple[int, int], float]:
    """From half the radius outwards. The weights sum to 1."""
    weights: dict[tuple[int, int], float] = defaultdict(float)
    for bearing in np.deg2rad(np.arange(_DOMINANCE_BEARINGS) * 360 / _DOMINANCE_BEARINGS):
        for distance in range(max(1, radius // 2), radius + 1):
            offset = -round(np.sin(bearing) * distance), -round(np.cos(bearing) * distance)
            weights[offset] += 2 + 1 / distance
    total = sum(weights.values())
    return {offset: weight / total for offset, weight in weights.items()}
