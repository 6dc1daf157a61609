"""What a tile says about itself, without reading its cells."""

import os
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from osgeo import gdal

from ...core.errors import UserError
from ...core.grid import Bounds, GeoTransform, Window
from ..raster.kind import RasterKind, raster_kind
from ..raster.resampling import bounds_of
from ..raster.source import raster_names
from .listing import ListedFile

# QGIS writes these when a tile is looked at. What they can say of it is in the header.
_VIEWING_AIDS = (".xml", ".ovr", ".aux", ".rrd")


class Tile(NamedTuple):
    """`storage` describes how values are stored. `stamp` changes whenever one of the `files` does."""

    name: str
    path: str
    files: tuple[str, ...]
    stamp: str
    transform: GeoTransform
    rows: int
    columns: int
    crs: str
    bands: int
    is_picture: bool
    storage: str

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Tile":
        return cls._make(tuple(value) if isinstance(value, list) else value for value in fields)

    @property
    def window(self) -> Window:
        return Window(0, 0, self.rows, self.columns)

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self.transform, self.window)

    @property
    def identity(self) -> tuple[object, ...]:
        """Without the folder, whose drive letter may change."""
        return self.name, *self[3:]


def files_that_count(files: Iterable[str]) -> list[str]:
    return [file for file in files if not file.lower().endswith(_VIEWING_AIDS)]


def stamp_of(files: Iterable[str]) -> str:
    # Unpacking or copying over a file can keep its size and its time of change, but not its ctime.
    return " ".join(f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}" for info in map(os.stat, files))


def read_header(candidate: ListedFile) -> Tile:
    packed = candidate.path != candidate.file
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        # Told what lies beside a file, GDAL does not list a folder of 50,000 for each of them.
        beside = {} if packed else {"sibling_files": candidate.beside}
        dataset = gdal.OpenEx(candidate.path, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR, **beside)
        listed = [] if packed else dataset.GetFileList() or []
        files = candidate.file, *files_that_count(listed[1:])
        transform, crs = dataset.GetGeoTransform(can_return_null=True), dataset.GetProjection()
        stamp = stamp_of(files)
    except (RuntimeError, OSError) as error:
        raise UserError(f"It cannot be opened, so it may be damaged or incomplete. ({error})") from error
    finally:
        gdal.PopErrorHandler()
    if not dataset.RasterCount:
        raise UserError(
            f"It holds several rasters: {raster_names(dataset)}. Export the one that you want as a GeoTIFF."
        )
    if transform is None or gdal.InvGeoTransform(transform) is None:
        raise UserError("It is not placed on the map. Its world file may be missing.")
    band = dataset.GetRasterBand(1)
    storage = band.DataType, band.GetNoDataValue(), band.GetScale(), band.GetOffset(), band.GetUnitType()
    is_picture = raster_kind(dataset) is RasterKind.PICTURE
    size = dataset.RasterYSize, dataset.RasterXSize
    return Tile(
        *candidate[:2],
        files,
        stamp,
        transform,
        *size,
        sys.intern(crs),
        dataset.RasterCount,
        is_picture,
        repr(storage),
    )
