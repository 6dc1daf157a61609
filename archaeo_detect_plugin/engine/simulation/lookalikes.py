"""Things that resemble sites and are not. They stay labelled as background."""

import math
from collections.abc import Callable

import numpy as np

from .profiles import ridge, step
from .sampling import log_uniform, noise
from .terrain_patch import Spot, TerrainPatch


def tree_throw(spot: Spot) -> None:
    along, across = (axis / spot.radius for axis in spot.axes())
    plate, pit = (ridge(np.hypot(2.2 * (along - side), 1.2 * across), 1) for side in (0.45, -0.45))
    spot.add(spot.rng.uniform(0.2, 1) * (plate - spot.rng.uniform(0.3, 1) * pit))


def boulder(spot: Spot) -> None:
    """Or a shrub that was taken for ground."""
    r = spot.oval(spot.rng.uniform(1, 1.8), 0.2)
    spot.add(spot.radius * spot.rng.uniform(0.15, 0.9) * step(r, spot.rng.uniform(0, 0.6), 1.1))


def hummock(spot: Spot) -> None:
    """A soft natural rise, too low for a barrow."""
    rng = spot.rng
    height = min(0.025 * spot.radius + 0.12, max(0.25, 1.5 * spot.roughness)) * rng.uniform(0.5, 1)
    spot.add(height * step(spot.oval(rng.uniform(1, 1.6), rng.uniform(0.03, 0.2)), -0.1, 1.2))


def dimple(spot: Spot) -> None:
    """A rotted stump or a wallow, too shallow for a crater."""
    rng = spot.rng
    depth = max(0.35, 0.09 * spot.radius) * rng.uniform(0.5, 1)
    spot.add(-depth * step(spot.oval(rng.uniform(1, 1.5), rng.uniform(0.02, 0.15)), -0.1, 1.15))


def scoop(spot: Spot) -> None:
    """A trench, a sett or a digger's hole: long or ragged, often with its spoil on one side."""
    rng = spot.rng
    aspect = rng.uniform(1.6, 3)
    depth = spot.radius * log_uniform(rng, 0.12, 0.4)
    hole = step(spot.oval(aspect, rng.uniform(0.05, 0.3)), rng.uniform(0, 0.5), 1)
    along, across = (axis / spot.radius for axis in spot.axes())
    spot.add(depth * (rng.choice([0, 0.7]) * ridge(np.hypot(along - 1.2, across), 0.6) - hole))


def outcrop(spot: Spot) -> None:
    """A crag or spoil heap: ragged in plan, and broken on top."""
    rng = spot.rng
    body = step(spot.oval(rng.uniform(1.3, 2.4), rng.uniform(0.25, 0.45)), rng.uniform(0, 0.6), 1.1)
    broken = np.abs(spot.lumps(spot.radius * rng.uniform(0.12, 0.3)))
    spot.add(spot.radius * log_uniform(rng, 0.06, 0.4) * body * (0.6 + rng.uniform(0.3, 0.6) * broken))


def dune(spot: Spot) -> None:
    """Any long mound or hollow."""
    rng = spot.rng
    along, across = (axis / spot.radius for axis in spot.axes())
    across = across + rng.uniform(-0.25, 0.25) * along**2 + 0.06 * spot.lumps(0.3 * spot.radius)
    body = step(np.hypot(along / 1.7, across * rng.uniform(1.4, 3)), 0, 1.1)
    spot.add(rng.choice([1, 1, -1]) * spot.radius * log_uniform(rng, 0.04, 0.25) * body)


def house_platform(spot: Spot) -> None:
    """A rectangle, raised, levelled or dug."""
    rng = spot.rng
    along, across = spot.axes()
    outside = np.maximum(np.abs(along) - spot.radius, np.abs(across) - spot.radius * rng.uniform(0.4, 0.95))
    rise = rng.choice([1, 1, 0, -1]) * log_uniform(rng, 0.2, 1.6)
    spot.flatten(step(outside, -0.3, min(rng.uniform(0.5, 2.5), 0.35 * spot.radius)), rise=rise)


def pond(spot: Spot) -> None:
    """Or a quarry: too ragged or too wide for a crater."""
    rng = spot.rng
    ragged = spot.radius < 11
    r = spot.oval(rng.uniform(1.6 if ragged else 1, 2.5), rng.uniform(0.2 if ragged else 0.03, 0.35))
    spot.flatten(step(r, rng.uniform(0.2, 0.8), 1.1), rise=-log_uniform(rng, 0.4, 2.5))


def knoll(spot: Spot) -> None:
    """Wider than any barrow."""
    r = spot.oval(spot.rng.uniform(1, 1.8), spot.rng.uniform(0.05, 0.2))
    spot.add(spot.radius * log_uniform(spot.rng, 0.02, 0.15) * step(r, -0.1, 1.3))


def roundabout(spot: Spot) -> None:
    rng = spot.rng
    road = step(spot.distance, spot.radius + 6, spot.radius + 7.5)
    for _ in range(rng.integers(3, 5)):
        along, across = spot.axes()
        road = np.maximum(road, np.where(along > 0, step(np.abs(across), 3, 4), 0))
    spot.flatten(road, tilt_kept=0.5, rise=rng.uniform(-0.3, 0.3))
    r = spot.distance / spot.radius
    spot.add(0.15 * step(r, 0.95, 1.02) + rng.uniform(0, 0.8) * step(r, 0.2, 0.95))


# Shape, least and most radius, and how many to expect on a hectare.
LOOKALIKES: tuple[tuple[Callable[[Spot], None], float, float, float], ...] = (
    (tree_throw, 1.2, 3, 0.6),
    (boulder, 0.6, 2, 0.7),
    (hummock, 2.5, 14, 0.6),
    (dimple, 1.2, 7, 0.9),
    (scoop, 1.5, 5, 0.5),
    (outcrop, 3, 14, 0.4),
    (dune, 3, 14, 0.4),
    (house_platform, 3, 12, 0.3),
    (pond, 4, 20, 0.2),
    (knoll, 25, 40, 0.06),
    (roundabout, 7, 14, 0.03),
)


def add_line(patch: TerrainPatch) -> None:
    """A wall, bank, ditch or hollow way across the patch, over sites too."""
    rng = patch.rng
    shape = patch.heights.shape
    x = (np.arange(shape[1], dtype=np.float32) - rng.integers(shape[1])) * patch.cell
    y = (np.arange(shape[0], dtype=np.float32) - rng.integers(shape[0]))[:, None] * patch.cell
    angle = rng.uniform(0, math.tau)
    across = x * math.cos(angle) + y * math.sin(angle) + rng.uniform(0, 2) * noise(rng, shape, 32)
    size = rng.choice([-1, 1]) * log_uniform(rng, 0.1, 0.7) * (1 + rng.uniform(0, 0.4) * noise(rng, shape, 4))
    patch.heights += size * ridge(across, log_uniform(rng, 0.6, 2.5))
