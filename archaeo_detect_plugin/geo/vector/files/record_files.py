"""Where a layer's search record is stored: inside a GeoPackage or SQLite file, and beside any other."""

import shutil
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from osgeo import gdal

from ....core.search_record import SearchRecord, read_record
from .databases import is_database, query

SIDE_FILE = ".archaeo"
# In a GeoPackage, GDAL and QGIS do not list a table whose name starts with "gpkg".
_TABLE = "gpkgext_archaeo_search"
_PART_BYTES = 2**18
_ROWS_TRIED = 1000


def store_record(record: BinaryIO, path: Path, layer: str = "") -> None:
    """Without a name, it is for the file's first layer."""
    if not is_database(path):
        with path.with_name(path.name + SIDE_FILE).open("wb") as side_file:
            shutil.copyfileobj(record, side_file)
        return
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
    try:
        layer = layer or "".join(_layer_names(dataset)[:1])
        dataset.StartTransaction()
        _replace_parts(dataset, layer, iter(partial(record.read, _PART_BYTES), b""))
        dataset.CommitTransaction()
    finally:
        del dataset


def copy_record(source: gdal.Dataset, source_layer: str, target: gdal.Dataset, layer: str) -> None:
    """The target's earlier record goes, even if the source has none."""
    if source_layer.lower() in _recorded_layers(source):
        _replace_parts(target, layer, _parts(source, source_layer))
    elif layer.lower() in _recorded_layers(target):
        _replace_parts(target, layer, [])


def stored_records(path: Path, layer: str) -> list[bytes]:
    """The layer's own, or else those whose layers have gone, since it may have been renamed.

    Without a name, it is the file's first layer.
    """
    try:
        if not is_database(path):
            return [path.with_name(path.name + SIDE_FILE).read_bytes()]
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
        names = _layer_names(dataset)
        recorded, wanted = _recorded_layers(dataset), layer.lower() or "".join(names[:1])
        owners = [wanted] if wanted in recorded else sorted(recorded - set(names))
        return [b"".join(_parts(dataset, owner)) for owner in owners]
    except (OSError, RuntimeError, TypeError):
        return []


def fitting_record(stored: Iterable[bytes], rows: Iterable[tuple[object, object]]) -> SearchRecord | None:
    """The one that describes a layer with these ids and confidences.

    Another program may have written over the layer, and left the record behind.
    """
    sample = list(islice((row for row in rows if row[1] not in (None, "")), _ROWS_TRIED))
    for record in filter(None, map(read_record, stored)):
        if not sample or any(record.own(*row) for row in sample):
            return record
    return None


def _layer_names(dataset: gdal.Dataset) -> list[str]:
    return [dataset.GetLayer(index).GetName().lower() for index in range(dataset.GetLayerCount())]


def _recorded_layers(dataset: gdal.Dataset) -> set[str]:
    if not list(query(dataset, f"SELECT name FROM sqlite_master WHERE name = '{_TABLE}'")):  # nosec B608
        return set()
    return {name for (name,) in query(dataset, f"SELECT DISTINCT layer FROM {_TABLE}")}  # nosec B608


def _parts(dataset: gdal.Dataset, layer: str) -> Iterator[bytes]:
    sql = f"SELECT data FROM {_TABLE} WHERE layer = '{_key(layer)}' ORDER BY part"  # nosec B608
    return (data for (data,) in query(dataset, sql))


def _replace_parts(dataset: gdal.Dataset, layer: str, parts: Iterable[bytes]) -> None:
    key = _key(layer)
    dataset.ExecuteSQL(
        f"CREATE TABLE IF NOT EXISTS {_TABLE} "
        "(layer TEXT, part INTEGER, data BLOB, PRIMARY KEY (layer, part))"
    )
    dataset.ExecuteSQL(f"DELETE FROM {_TABLE} WHERE layer = '{key}'")  # nosec B608
    for number, part in enumerate(parts):
        dataset.ExecuteSQL(f"INSERT INTO {_TABLE} VALUES ('{key}', {number}, X'{part.hex()}')")  # nosec B608


def _key(layer: str) -> str:
    """Fit to stand between quotes, since GDAL's SQL takes no parameters."""
    return layer.lower().replace("'", "''")
