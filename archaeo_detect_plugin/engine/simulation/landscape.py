"""One training patch: real terrain, with sites and look-alikes set in, as a survey would record it."""

import math
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from ...core.training_tiles import BACKGROUND, IGNORE
from .lookalikes import LOOKALIKES, add_line
from .sampling import log_uniform, noise
from .sites import SITES, Site
from .survey import Survey, surveyed
from .terrain_patch import Spot, TerrainPatch

_SITES_A_HECTARE = 2.0  # of each class
_CELLS_A_FAINT_SITE = 64**2
# Nothing narrower than four of the survey's cells keeps its shape.
_LEAST_RADIUS_CELLS = 2


def simulate(
    heights: np.ndarray,
    labels: np.ndarray,
    cell: float,
    classes: Mapping[str, int],
    coarsening: int,
    rng: np.random.Generator,
    only_plain: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """New heights and labels for a square patch. `classes` gives the label of each kind of site to set in.

    With `only_plain`, sites that hardly stand out from the ground are labelled IGNORE.
    """
    datum = np.nan_to_num(np.fmin.reduce(heights, None))
    survey = Survey.random(coarsening, rng)
    patch = TerrainPatch(heights - datum, labels.copy(), cell, survey.undergrowth, rng)
    hectares = patch.side**2 / 1e4
    if rng.random() < 0.35:
        _add_hillside(patch)
    # Density varies widely, so that a network cannot count on company, or on its absence.
    crowding = rng.choice([0.15, 1, 1, 1.6])
    wanted = [
        (label, SITES[name])
        for name, label in classes.items()
        for _ in range(rng.poisson(_SITES_A_HECTARE * hectares * crowding * rng.gamma(2, 0.5)))
    ]
    for index in rng.permutation(len(wanted)):
        label, site = wanted[index]
        _add_site(patch, label, site, _LEAST_RADIUS_CELLS * cell * coarsening, only_plain)
    for shape, least, most, density in LOOKALIKES:
        for _ in range(rng.poisson(density * hectares * rng.exponential())):
            radius = log_uniform(rng, least, most)
            place = patch.free_place(1.2 * radius)
            if place is None:
                continue
            spot = Spot(patch, place, radius)
            if math.isfinite(spot.roughness):
                shape(spot)
                patch.take(spot)
    for _ in range(rng.poisson(0.3 * hectares)):
        add_line(patch)
    heights = surveyed(patch.heights, survey, rng)
    patch.labels[np.isnan(heights)] = IGNORE
    return heights, patch.labels


def relief_of_sites(
    heights: np.ndarray, taken: np.ndarray, cell: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """What to add to a square patch to set only sites into it, many of them faint; and their cells."""
    patch = TerrainPatch(
        heights.copy(), np.where(taken, np.uint8(IGNORE), np.uint8(BACKGROUND)), cell, 0, rng
    )
    for _ in range(rng.poisson(heights.size / _CELLS_A_FAINT_SITE)):
        name = rng.choice(list(SITES), p=(0.5, 0.25, 0.25))
        _add_site(patch, 1, SITES[name], _LEAST_RADIUS_CELLS * cell, only_plain=False)
    relief = ndimage.gaussian_filter(np.nan_to_num(patch.heights - heights), rng.uniform(0, 1.2))
    return rng.uniform(0.35, 1.1) * relief, (patch.labels == 1) & np.isfinite(heights)


def _add_hillside(patch: TerrainPatch) -> None:
    """Most open terrain models are of flat land, and most kilns lie on slopes."""
    rng = patch.rng
    run = np.arange(len(patch.heights), dtype=np.float32) * patch.cell
    steepness, angle = log_uniform(rng, 0.04, 0.5), rng.uniform(0, math.tau)
    patch.heights += steepness * (run * math.cos(angle) + run[:, None] * math.sin(angle))
    patch.heights += steepness * rng.uniform(0, 4) * noise(rng, patch.heights.shape, 32)


def _add_site(patch: TerrainPatch, label: int, site: Site, least_radius: float, only_plain: bool) -> None:
    rng = patch.rng
    radius = rng.triangular(*site.diameters) / 2
    place = patch.free_place(radius)
    spots = [Spot(patch, place, radius)] if place else []
    if place and rng.random() < site.touching:
        other = float(np.clip(radius * rng.uniform(0.6, 1.3), site.diameters[0] / 2, site.diameters[2] / 2))
        apart, angle = (radius + other) * rng.uniform(0.8, 1.1), rng.uniform(0, math.tau)
        beside = place[0] + apart * math.cos(angle), place[1] + apart * math.sin(angle)
        if patch.is_free(*beside, 1.2 * other):
            # Both are surveyed before either is built, or the first would count as roughness.
            spots.append(Spot(patch, beside, other))
    for spot in spots:
        before = spot.heights.copy()
        if spot.radius >= least_radius and (outline := site.shape(spot)) is not None:
            faint = only_plain and np.nanmax(np.abs(spot.heights - before)) < site.plain * spot.roughness
            spot.label(outline, IGNORE if faint else label)
            patch.take(spot)
