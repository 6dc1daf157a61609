"""Proof that a file which has just been written is whole.

On a full disk, GDAL's drivers lose the end of a file or one of its side files, and report nothing.
Each check raises `Incomplete`.
"""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from osgeo import gdal

from .databases import is_database, query

_XML = (".gml", ".xsd", ".kml", ".gpx", ".xml")
_ZIP = (".xlsx", ".ods", ".archaeo")
# A reader takes these for whole even when they stop in the middle of the last line.
_LINES = (".csv", ".csvt", ".geojsonl", ".geojsons", ".mif", ".mid", ".tab")
_SIDE_FILES = {
    ".shp": (".shx", ".dbf", ".cpg"),
    ".tab": (".dat", ".id", ".map"),
    ".mif": (".mid",),
    ".gml": (".xsd",),
    ".csv": (".csvt",),
}
# Without features, these have no layer, or nothing at all.
_MAY_BE_BLANK = (".kml", ".gml", ".xlsx", ".ods", ".geojsonl", ".geojsons", ".mid", ".id")


class Incomplete(OSError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path.name} could not be written completely")


@dataclass
class Written:
    """What was given to the writer of a layer."""

    features: int = 0
    shapes: int = 0
    has_crs: bool = False


def check_layer(path: Path, written: Written) -> None:
    """It must have a folder to itself, since all files there count as its side files."""
    suffix = path.suffix.lower()
    with _reading(path):
        side_files = _SIDE_FILES.get(suffix, ())
        if written.has_crs and suffix == ".shp":
            side_files += (".prj",)
        files = list(path.parent.iterdir())
        _require({suffix, *side_files} <= {file.suffix.lower() for file in files})
        for file in files:
            _check_structure(file, may_be_empty=not written.features and file.suffix.lower() in _MAY_BE_BLANK)
        if written.features or suffix not in _MAY_BE_BLANK:
            _check_features(path, written)


def check_database(path: Path, written: Written) -> None:
    """One with a single layer, wherever it lies."""
    with _reading(path):
        _check_features(path, written)


def check_raster(path: Path) -> None:
    with _reading(path):
        for file in path.parent.iterdir():
            _check_structure(file)
        _check_blocks(path)


def check_file(path: Path) -> None:
    """A model or a report. Python wrote it, and reports a full disk, so it need only prove readable."""
    with _reading(path), path.open("rb") as file:
        _check_structure(path)
        while file.read(2**20):
            pass


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, expat.ExpatError, OSError, RuntimeError, ValueError) as error:
        # Or they would keep the file open, and Windows could not delete it.
        traceback.clear_frames(error.__traceback__)
        raise Incomplete(path) from error


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("a part is missing")


def _check_structure(file: Path, may_be_empty: bool = False) -> None:
    suffix, size = file.suffix.lower(), file.stat().st_size
    if may_be_empty and not size and suffix not in _XML + _ZIP:
        return
    _require(size)
    with file.open("r+b") as stream:
        # A network drive may report its lack of room only now.
        os.fsync(stream.fileno())
        if suffix in _XML:
            expat.ParserCreate().ParseFile(stream)
        elif suffix in _ZIP:
            _require(ZipFile(stream).testzip() is None)
        elif suffix in _LINES:
            stream.seek(size - 1)
            _require(stream.read() == b"\n")


def _check_features(path: Path, written: Written) -> None:
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    _require(dataset.GetLayerCount())
    layer, features, shapes = dataset.GetLayer(0), 0, 0
    for feature in layer:
        features += 1
        if feature.GetGeometryRef() is not None:
            shapes += 1
    _require(features == written.features)
    # A workbook holds no shapes.
    _require(shapes >= written.shapes or path.suffix.lower() in _ZIP)
    if is_database(path):
        _require(list(query(dataset, "PRAGMA quick_check")) == [["ok"]])
    if path.suffix.lower() == ".gpkg":
        # These are written last, as the file closes.
        _require(layer.GetFeatureCount() == features)
        _require(not written.shapes or layer.TestCapability("FastSpatialFilter"))


def _check_blocks(path: Path) -> None:
    dataset = gdal.OpenEx(str(path), gdal.OF_RASTER)
    for number in range(1, dataset.RasterCount + 1):
        band = dataset.GetRasterBand(number)
        width, height = band.GetBlockSize()
        for top, left in product(range(0, band.YSize, height), range(0, band.XSize, width)):
            column, row = left // width, top // height
            # A block that was never written would read as nodata.
            _require(band.GetMetadataItem(f"BLOCK_OFFSET_{column}_{row}", "TIFF"))
            _require(band.ReadBlock(column, row))
