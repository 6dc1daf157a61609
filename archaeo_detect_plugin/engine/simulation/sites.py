"""The sites that a model learns to find. Each function shapes a spot and returns its outline.

A site lower than the ground's own bumps would teach the network to report bumps, so each is made
to stand out, and is left out (None) where no plausible size would.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .profiles import ridge, step
from .sampling import log_uniform
from .terrain_patch import Spot

# Round bumps and dips fainter than these lie by the dozen in any square kilometre of natural ground.
LEAST_HEIGHT_M = 0.45
LEAST_DEPTH_M = 0.6


def barrow(spot: Spot) -> np.ndarray | None:
    rng, diameter = spot.rng, 2 * spot.radius
    height = max(
        diameter * log_uniform(rng, 0.035, 0.15), LEAST_HEIGHT_M, spot.roughness * rng.uniform(3.5, 5)
    )
    if height > min(0.18 * diameter, 5) or spot.steepness > 0.35:
        return None
    # A tall mound stays a mound however battered it is. A low one has only its shape to go by.
    wear = min(1, height / 1.2) * rng.random()
    r = spot.oval(1 + 0.35 * rng.random() ** 2, 0.01 + rng.uniform(0.03, 0.1) * wear)
    mound = _mound_profile(r, rng)
    spot.flatten(step(r, 0.5, 1.1) * rng.uniform(0, 0.5), tilt_kept=rng.uniform(0.6, 1))
    relief = height * mound * (1 + 0.12 * wear * rng.random() * spot.lumps(log_uniform(rng, 1.5, 4)))
    if rng.random() < 0.35:  # stones and scrub
        relief += 0.14 * wear * np.sqrt(mound) * spot.lumps(log_uniform(rng, 0.5, 1.2))
    if rng.random() < 0.18 and height > 0.45:  # ring ditch, beyond a berm on a bell barrow
        ring, width = rng.uniform(1.02, 1.35), rng.uniform(0.7, 1.6) / spot.radius
        depth = min(0.7, height * rng.uniform(0.1, 0.35)) * np.clip(1 + 0.35 * spot.lumps(3), 0, 2)
        relief -= depth * (
            ridge(r - ring, width) - rng.choice([0, 0, 0.6]) * ridge(r - ring - 2 * width, width)
        )
    if rng.random() < 0.45:
        relief -= height * _robbing(spot) * min(1, height / 0.8) * step(r, 0.7, 1.1)
    if rng.random() < 0.08:  # the chamber's stones stand out
        relief += rng.uniform(0.2, 0.7) * ridge(spot.oval(rng.uniform(1, 2.5), 0.3) * spot.radius, 1.5)
    if rng.random() < 0.15:  # a track or the plough has cut into it
        _, across = spot.axes()
        offset = across - rng.uniform(0.2, 0.8) * spot.radius
        cut = ridge(offset, rng.uniform(0.8, 2)) if rng.random() < 0.6 else step(-offset, -1, 1)
        relief *= 1 - rng.uniform(0.3, 0.9) * min(1, height) * cut
    spot.add(relief)
    return r


def _mound_profile(r: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    kind = rng.random()
    if kind < 0.4:  # bowl, with a foot that has slumped more or less
        power = rng.uniform(1.1, 2.2)
        return np.clip(1 - np.square(r / (0.9 + 0.12 * power)), 0, 1) ** power
    if kind < 0.6:  # spread by the plough
        return np.exp(-2.6 * r ** rng.uniform(1.8, 2.8))
    if kind < 0.85:  # flat-topped
        return step(r, rng.uniform(0, 0.4), 1.15)
    return np.clip(1.15 - np.hypot(1.1 * r, 0.25), 0, 1) ** 1.2 / 0.88  # cone


def _robbing(spot: Spot) -> np.ndarray:
    """A pit in the top, as a share of the mound's height, at times with a trench or spoil."""
    rng = spot.rng
    along, across = spot.axes()
    radius = max(0.9, spot.radius * rng.uniform(0.12, 0.4))
    r = np.hypot((along - rng.uniform(0, 0.3) * spot.radius) / rng.uniform(1, 1.7), across) / radius
    pit = ridge(r, 1)
    if rng.random() < 0.3:
        pit = np.maximum(pit, np.where(along > 0, rng.uniform(0.3, 0.9) * ridge(across, 0.7 * radius), 0))
    return rng.uniform(0.15, 0.95) * (pit - rng.uniform(0, 0.2) * ridge(r - 1.8, 0.6))


def charcoal_kiln(spot: Spot) -> np.ndarray | None:
    return _kiln_terrace(spot) if spot.steepness > 0.09 else _kiln_disc(spot)


def _kiln_terrace(spot: Spot) -> np.ndarray | None:
    """A level floor, cut into the slope above and built out below."""
    rng = spot.rng
    if spot.steepness * spot.radius < 4 * spot.roughness or spot.steepness > 0.8:
        return None
    contour = math.atan2(spot.tilt[1], spot.tilt[0]) + math.pi / 2
    r = spot.oval(rng.uniform(1, 1.4), rng.uniform(0.01, 0.05), contour)
    scarp = (rng.uniform(1.2, 2.5) + 3 * spot.steepness) / spot.radius
    rise = rng.uniform(-0.3, 0.3) * spot.steepness * spot.radius
    spot.flatten(step(r, 0.8, 0.9 + scarp) * rng.uniform(0.85, 1), rng.uniform(0, 0.25), rise)
    spot.add(rng.uniform(0, 0.15) * ridge(r - 0.85, 0.9 / spot.radius) * (1 + 0.4 * spot.lumps(2)))
    return r


def _kiln_disc(spot: Spot) -> np.ndarray | None:
    """On flat land: a low floor inside a ditch, a ring of pits, or a bank of raked-out ash."""
    rng = spot.rng
    size = max(log_uniform(rng, 0.22, 0.55), 5 * spot.roughness)
    if size > 0.6 or spot.radius < 3.5:
        return None
    r = spot.oval(rng.uniform(1, 1.12), rng.uniform(0.005, 0.03))
    width = rng.uniform(0.7, 1.3) / spot.radius
    ring = ridge(r - 1, width) * np.clip(1 + 0.3 * spot.lumps(2), 0, 2)
    floor = step(r, 1 - 2.2 * width, 1)
    spot.flatten(floor * rng.uniform(0.4, 0.9), tilt_kept=rng.uniform(0, 0.7))
    kind, share = rng.random(), rng.uniform(0.35, 0.7)
    if kind < 0.25:
        spot.add(size * (0.5 * share * floor + 0.7 * ridge(r - 1 + width, width)))
        return r
    if kind < 0.5:
        bearing = np.arctan2(*spot.axes())
        ring = 1.6 * ring * np.square(np.cos(bearing * int(rng.integers(5, 11)) / 2))
    spot.add(size * (share * floor - (1 - share) * ring))
    return r


def bomb_crater(spot: Spot) -> np.ndarray | None:
    rng, diameter = spot.rng, 2 * spot.radius
    depth = max(diameter * log_uniform(rng, 0.1, 0.32), LEAST_DEPTH_M, spot.roughness * rng.uniform(4, 6))
    if depth > 0.35 * diameter or spot.steepness > 0.55:
        return None
    r = spot.oval(1 + 0.22 * rng.random() ** 2, rng.uniform(0.005, 0.06))
    kind = rng.random()
    if kind < 0.35:  # funnel
        hollow = np.clip(1.03 - np.hypot(r, 0.2), 0, 1) / 0.83
    elif kind < 0.65:
        hollow = np.clip(1 - r * r, 0, 1) ** rng.uniform(1, 1.6)
    else:  # slumped
        hollow = step(r, -0.1, 1.12)
    if rng.random() < 0.3:  # silted up, or holding water
        floor = rng.uniform(0.35, 0.8)
        hollow = np.minimum(hollow, floor) / floor
        depth = max(LEAST_DEPTH_M, depth * floor ** rng.uniform(0, 0.5))
        spot.flatten(step(r, 0.5, 0.95))
    rim = depth * rng.uniform(0.03, 0.3)
    if rng.random() >= 0.65:
        rim = 0
    spoil = ridge(r - 1.08, 1) ** np.where(r < 1.08, 25, rng.uniform(4, 14))
    spot.add(rim * spoil * np.clip(1 + 0.35 * spot.lumps(1.5), 0, 2) - depth * hollow)
    return r


@dataclass(frozen=True)
class Site:
    """Diameters are least, commonest and most: those of Kazimi et al. (2021), and a little wider."""

    shape: Callable[[Spot], np.ndarray | None]
    diameters: tuple[float, float, float]
    touching: float  # the chance of a neighbour at its foot
    # How many times the ground's roughness it must stand out, for an eye to tell it from a natural form.
    plain: float


SITES = {
    "barrow": Site(barrow, (5, 13, 38), 0.12, plain=6),
    "charcoal_kiln": Site(charcoal_kiln, (6, 10.5, 19), 0.0, plain=0),
    "bomb_crater": Site(bomb_crater, (2.5, 6.5, 15), 0.06, plain=6),
}
