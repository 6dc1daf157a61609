"""From heights to a visualisation."""

import math

import numpy as np

from ..visualisations import VISUALISATIONS, ReliefParameters
from .arrays import NUMPY, Array, ArrayOperations
from .horizons import local_dominance, sky_and_openness
from .surroundings import Surroundings

_MULTIPLE_SUNS = (0, 67.5, 135)  # degrees on from the azimuth


def draw(heights: Array, parameters: ReliefParameters, operations: ArrayOperations = NUMPY) -> Array:
    """From (rows, columns) with `parameters.context` cells all round, to (bands, rows, columns) without."""
    # float32 loses millimetres at mountain altitudes, so work from a nearby datum.
    heights = heights - _datum(heights, operations)
    if parameters.name == "negativeopenness":
        heights = -heights
    ground = Surroundings(heights, parameters.radius_cells, operations)
    with np.errstate(invalid="ignore"):  # a square without data has no mean
        bands = operations.library.stack(_bands(ground, parameters))
    return operations.with_nodata_of(bands, ground.centre)


def _datum(heights: Array, operations: ArrayOperations) -> float:
    sample = heights[::3, ::3]
    count = int((~operations.library.isnan(sample)).sum())
    return round(float(operations.library.nansum(sample)) / max(1, count), 0)


def _bands(ground: Surroundings, parameters: ReliefParameters) -> list[Array]:
    name, cell, directions = parameters.name, parameters.cell_size_m, parameters.directions
    if name == "skyview":
        return [sky_and_openness(ground, cell, directions, openness=False)[0]]
    if name in ("openness", "negativeopenness"):
        return [sky_and_openness(ground, cell, directions, sky=False)[1]]
    if name == "dominance":
        return [local_dominance(ground)]
    if name == "localrelief":
        return [ground.above_mean()]
    east, south = (rise / cell for rise in ground.gradient())
    if name in ("hillshade", "multihillshade"):
        return _hillshades(east, south, parameters, suns=VISUALISATIONS[name].bands)
    library = ground.library
    slope = library.hypot(east, south)
    library.rad2deg(library.arctan(slope, out=slope), out=slope)
    if name == "slope":
        return [slope]
    (shade,) = _hillshades(east, south, parameters, suns=1)
    sky, openness = sky_and_openness(ground, cell, directions)
    return [_vat(shade, slope, sky, openness, ground.operations)]


def _hillshades(east: Array, south: Array, parameters: ReliefParameters, suns: int) -> list[Array]:
    """The cosine of the angle between the sun and the ground's normal, or 0 where it faces away."""
    normal_length = east * east
    normal_length += south * south
    normal_length += 1
    normal_length **= 0.5
    elevation, shades = math.radians(parameters.elevation), []
    for turn in _MULTIPLE_SUNS[:suns]:
        azimuth = math.radians(parameters.azimuth + turn)
        light = south * (math.cos(elevation) * math.cos(azimuth))
        light -= east * (math.cos(elevation) * math.sin(azimuth))
        light += math.sin(elevation)
        light /= normal_length
        shades.append(light.clip(0, None))
    return shades


def _vat(shade: Array, slope: Array, sky: Array, openness: Array, operations: ArrayOperations) -> Array:
    """Slope at half over the hillshade, openness as an overlay, and sky-view multiplied in at a quarter."""
    base, top = (shade + _stretched(slope, "slope")) / 2, _stretched(openness, "openness")
    overlaid = operations.library.where(base > 0.5, 1 - 2 * (1 - base) * (1 - top), 2 * base * top)
    return overlaid * (0.75 + 0.25 * _stretched(sky, "skyview"))


def _stretched(values: Array, name: str) -> Array:
    black, white = VISUALISATIONS[name].stretch
    return ((values - black) / (white - black)).clip(0, 1)
