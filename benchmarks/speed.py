"""The whole detect command, on rasters of three sizes."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from osgeo import gdal

from .clean_profile import CleanProfile

_TILE = 2000


def run_peer(script: str, *arguments: object) -> str:
    """The last line that a script in peers/ prints, run in the engine's Python."""
    command = [
        os.environ["ARCHAEO_PYTHON"],
        "-I",
        str(Path(__file__).with_name("peers") / script),
        *map(str, arguments),
    ]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1]


def speed_and_memory(profile: CleanProfile, data: Path, results: Path) -> None:
    yardstick = float(run_peer("yardstick.py"))
    print(f"yardstick: {yardstick:.2f} Mpx/s")
    with TemporaryDirectory(dir=results) as folder:
        for rows, columns, cell in ((1, 1, 0.5), (2, 5, 0.5), (2, 5, 1), (10, 10, 0.5)):
            raster = _terrain(data, Path(folder, "dtm.tif"), rows, columns, cell)
            run = profile.run("detect", INPUT=raster, OUTPUT=Path(folder, "found.gpkg"))
            mpx = rows * columns * _TILE**2 / 1e6
            print(
                f"{mpx:.0f} Mpx from {cell:g} m cells: {run.seconds:.1f} s, {mpx / run.seconds:.2f} Mpx/s, "
                f"{mpx / run.seconds / yardstick:.2f} yardsticks, peak memory {run.peak_bytes / 1e9:.2f} GB "
                "(target: under 1.5)"
            )


def _terrain(data: Path, path: Path, rows: int, columns: int, cell: float) -> Path:
    """Square kilometres of real terrain side by side, as one compressed Float32 GeoTIFF."""
    side = round(1000 / cell)
    tiles = []
    for file in sorted((data / "lowland" / "test").glob("*.tif"))[: rows * columns]:
        tile = gdal.Translate("", str(file), format="MEM", unscale=True, outputType=gdal.GDT_Float32)
        tiles.append(tile.ReadAsArray(buf_xsize=side, buf_ysize=side, resample_alg=gdal.GRIORA_Cubic))
    options = [
        "TILED=YES",
        "COMPRESS=DEFLATE",
        "PREDICTOR=3",
        "ZLEVEL=1",
        "BIGTIFF=YES",
        "NUM_THREADS=ALL_CPUS",
    ]
    with gdal.GetDriverByName("GTiff").Create(
        str(path), columns * side, rows * side, 1, gdal.GDT_Float32, options
    ) as mosaic:
        mosaic.SetGeoTransform((150_000, cell, 0, 240_000, 0, -cell))
        mosaic.SetSpatialRef(tile.GetSpatialRef())
        for index, (row, column) in enumerate(np.ndindex(rows, columns)):
            mosaic.WriteArray(tiles[index % len(tiles)], column * side, row * side)
    return path
