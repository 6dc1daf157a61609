"""Large compressed GeoTIFFs, made by repeating real rasters."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array, osr

TILE = 2000


def heights_at_half_a_metre(path: Path) -> np.ndarray:
    """From 1 m cells, with NaN for nodata."""
    metres = gdal.Translate("", str(path), format="MEM", unscale=True, outputType=gdal.GDT_Float32)
    return gdal.Warp(
        "", metres, format="MEM", xRes=0.5, yRes=0.5, resampleAlg="cubic", dstNodata=np.nan
    ).ReadAsArray()


def terrain_tiles(data: Path) -> list[np.ndarray]:
    """The square kilometres of lowland/test, TILE cells wide."""
    return [heights_at_half_a_metre(path)[None] for path in sorted((data / "lowland" / "test").glob("*.tif"))]


def mirrored_tile(raster: Path) -> np.ndarray:
    """TILE cells square, from the middle of a raster, mirrored where that is smaller."""
    with gdal.Open(str(raster)) as dataset:
        values = dataset.ReadAsArray()
    top, left = (max(0, (side - TILE) // 2) for side in values.shape[1:])
    return np.pad(values[:, top:, left:], ((0, 0), (0, TILE), (0, TILE)), "symmetric")[:, :TILE, :TILE]


def write_mosaic(
    path: Path, tiles: Sequence[np.ndarray], rows: int, columns: int, cell: float, strips: bool = False
) -> Path:
    bands, side, _ = tiles[0].shape
    options = [
        f"TILED={'NO' if strips else 'YES'}",
        "COMPRESS=DEFLATE",
        f"PREDICTOR={3 if tiles[0].dtype == np.float32 else 2}",
        "ZLEVEL=1",
        "BIGTIFF=YES",
        "NUM_THREADS=ALL_CPUS",
    ]
    kind, crs = gdal_array.NumericTypeCodeToGDALTypeCode(tiles[0].dtype), osr.SpatialReference()
    crs.ImportFromEPSG(31370)
    with gdal.GetDriverByName("GTiff").Create(
        str(path), columns * side, rows * side, bands, kind, options
    ) as mosaic:
        mosaic.SetGeoTransform((150_000, cell, 0, 240_000, 0, -cell))
        mosaic.SetSpatialRef(crs)
        for row in range(rows):
            band = np.concatenate(
                [tiles[(row * columns + column) % len(tiles)] for column in range(columns)], 2
            )
            mosaic.WriteArray(band, 0, row * side)
    return path
