"""The Kohonen Clusters Map as a raster: one cell a neuron, beside its scene."""

import json
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal

from ..core.grid import Grid
from .result_rasters import GeoTiff
from .source import Source

_KEY = "ARCHAEO_CLUSTER_MAP"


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
        file.dataset.SetMetadataItem(_KEY, json.dumps(bands))
        for number, band in enumerate(scene.bands, 1):
            file.dataset.GetRasterBand(number).SetDescription(
                band.GetDescription() or f"band {band.GetBand()}"
            )
        file.write(np.moveaxis(neurons, 2, 0), grid.window)


def is_cluster_map(source: Source) -> bool:
    return source.dataset.GetMetadataItem(_KEY) is not None


def scene_bands(source: Source) -> SceneBands:
    """For a cluster map, those of the scene that it was made from."""
    numbers = tuple(band.GetBand() for band in source.bands)
    if not is_cluster_map(source):
        return SceneBands(numbers, source.dataset.RasterCount)
    of_scene, count = json.loads(source.dataset.GetMetadataItem(_KEY))
    return SceneBands(tuple(of_scene[number - 1] for number in numbers), count)
