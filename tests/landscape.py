"""A made-up landscape with sites at known places. It shares no code with the model's simulator."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal, gdal_array, osr

gdal.UseExceptions()

CELL = 0.5
WEST, NORTH = 500_000.0, 6_650_000.0
CRS = "EPSG:32633"


class Site(NamedTuple):
    """Metres east and south of the north-west corner. A crater's `height` is its depth."""

    name: str
    east: float
    south: float
    radius: float
    height: float = 0

    @property
    def position(self) -> tuple[float, float]:
        return WEST + self.east, NORTH - self.south


SITES = (
    Site("barrow", 40, 45, 8, 1.2),
    Site("barrow", 80, 112, 10, 1.6),  # where four patches meet
    Site("barrow", 60, 170, 7, 1.1),
    Site("barrow", 73.5, 172, 7, 1.2),  # touches the one before
    Site("barrow", 170, 40, 6, 0.9),
    Site("bomb_crater", 30, 110, 4, 1.5),
    Site("bomb_crater", 150, 200, 3.5, 1.2),
    Site("bomb_crater", 110, 30, 4.5, 1.6),
    Site("charcoal_kiln", 250, 70, 5.5),
    Site("charcoal_kiln", 262, 165, 6),
)


def heights(
    sites: tuple[Site, ...] = SITES, rows: int = 480, columns: int = 600, seed: int = 0
) -> np.ndarray:
    """Rolling ground that rises to a hillside in the east."""
    south, east = (np.mgrid[:rows, :columns] + 0.5) * CELL
    ground = 120 + 0.8 * np.sin(east / 47) * np.cos(south / 39) + 0.015 * south
    ground += 0.25 * 15 * np.logaddexp(0, (east - 215) / 15)
    for site in sites:
        r = np.hypot(east - site.east, south - site.south) / site.radius
        if site.name == "barrow":
            ground += site.height * np.cos(np.pi / 2 * np.minimum(r / 1.1, 1)) ** 1.7
        elif site.name == "bomb_crater":
            ground += site.height * (0.12 * np.exp(-(((r - 1.1) / 0.3) ** 2)) - np.maximum(0, 1 - r**2))
        else:
            floor = ground[int(site.south / CELL), int(site.east / CELL)]
            ground += (floor - ground) * (0.5 + 0.5 * np.cos(np.pi * np.clip((r - 0.85) / 0.5, 0, 1)))
    grain = np.random.default_rng(seed).normal(0, 0.03, (rows + 1, columns + 1))
    return (ground + (grain[1:, 1:] + grain[1:, :-1] + grain[:-1, 1:] + grain[:-1, :-1]) / 4).astype(
        np.float32
    )


def write_raster(
    path: Path,
    values: np.ndarray,
    transform: tuple[float, ...] = (WEST, CELL, 0, NORTH, 0, -CELL),
    crs: str = CRS,
    nodata: float | None = None,
) -> Path:
    memory = gdal_array.OpenArray(np.ascontiguousarray(values))
    memory.SetGeoTransform(transform)
    if crs:
        reference = osr.SpatialReference()
        reference.SetFromUserInput(crs)
        memory.SetSpatialRef(reference)
    gdal.Translate(str(path), memory, format="GTiff", noData=nodata).Close()
    return path
