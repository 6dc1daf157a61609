"""The Kohonen Clusters Map as a raster: one cell a neuron, beside its scene."""

import re
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal

from ...core.grid import Grid
from .result_rasters import GeoTiff
from .source import Source

# Each band of a map says where it came from, which still holds when bands are picked or rearranged.
_DESCRIPTION = "Neurons of band {} of {}"


class SceneBands(NamedTuple):
    """Which bands of a scene are used, and how many it has."""

    numbers: tuple[int, ...]
    total: int


def grid_beside(scene: Source, rows: int, columns: int) -> Grid:
    """East of the scene, with square neurons, and no larger than the scene."""
    west, south, east, north = scene.bounds
    along_x, along_y = scene.metres_per_unit
    side_m = min((east - west) * along_x / columns, (north - south) * along_y / rows)
    return Grid(east + 0.05 * (east - west), north, side_m / along_x, side_m / along_y, rows, columns)


def write_cluster_map(path: Path, neurons: np.ndarray, grid: Grid, scene: Source) -> None:
    """`neurons` is (rows, columns, bands)."""
    bands = scene_bands(scene)
    with closing(
        GeoTiff(path, grid, grid.window, scene.crs, len(bands.numbers), gdal.GDT_Float32, np.nan)
    ) as file:
        for own, number in enumerate(bands.numbers, 1):
            file.dataset.GetRasterBand(own).SetDescription(_DESCRIPTION.format(number, bands.total))
        file.write(np.moveaxis(neurons, 2, 0), grid.window)


def is_cluster_map(source: Source) -> bool:
    return len(_origins(source)) == len(source.bands)


def scene_bands(source: Source) -> SceneBands:
    """For a cluster map, those of the scene that it was made from."""
    if not is_cluster_map(source):
        return SceneBands(tuple(band.GetBand() for band in source.bands), source.last_band)
    numbers, totals = zip(*_origins(source), strict=True)
    return SceneBands(numbers, max(*totals, *numbers))


def _origins(source: Source) -> list[tuple[int, int]]:
    found = (
        re.fullmatch(_DESCRIPTION.format(*[r"([1-9]\d*)"] * 2), band.GetDescription())
        for band in source.bands
    )
    return [(int(match[1]), int(match[2])) for match in found if match]
