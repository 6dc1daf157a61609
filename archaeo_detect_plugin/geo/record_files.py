"""Where a layer's search record is stored: inside a GeoPackage or SQLite file, and beside any other."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from osgeo import gdal

from ..core.search_record import SearchRecord, read_record

DATABASES = (".gpkg", ".sqlite")
SIDE_FILE = ".archaeo"
# In a GeoPackage, GDAL and QGIS do not list a table whose name starts with "gpkg".
_TABLE = "gpkgext_archaeo_search"
_PART_BYTES = 2**18
_ROWS_TRIED = 1000


def store_record(record_file: Path, path: Path) -> None:
    """For a file with one layer."""
    if path.suffix.lower() not in DATABASES:
        shutil.copyfile(record_file, path.with_name(path.name + SIDE_FILE))
        return
    with gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE) as dataset, record_file.open("rb") as file:
        layer = dataset.GetLayer(0).GetName()
        dataset.StartTransaction()
        _replace_parts(dataset, layer, iter(partial(file.read, _PART_BYTES), b""))
        dataset.CommitTransaction()


def copy_record(source: gdal.Dataset, source_layer: str, target: gdal.Dataset, layer: str) -> None:
    """The target's earlier record goes, even if the source has none."""
    if source_layer.lower() in _recorded_layers(source):
        _replace_parts(target, layer, _parts(source, source_layer))
    elif layer.lower() in _recorded_layers(target):
        _replace_parts(target, layer, [])


def stored_records(path: Path, layer: str) -> Iterator[bytes]:
    """The layer's own, or else those whose layers have gone, since it may have been renamed.

    Without a name, it is the file's first layer.
    """
    with suppress(OSError, RuntimeError):
        if path.suffix.lower() not in DATABASES:
            yield path.with_name(path.name + SIDE_FILE).read_bytes()
            return
        with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
            names = [dataset.GetLayer(index).GetName().lower() for index in range(dataset.GetLayerCount())]
            recorded, wanted = _recorded_layers(dataset), layer.lower() or "".join(names[:1])
            owners = [wanted] if wanted in recorded else sorted(recorded - set(names))
            found = [b"".join(_parts(dataset, owner)) for owner in owners]
        yield from found


def fitting_record(stored: Iterable[bytes], rows: Iterable[tuple[object, object]]) -> SearchRecord | None:
    """The one that describes a layer with these ids and confidences.

    Another program may have written over the layer, and left the record behind.
    """
    sample = []
    for site_id, confidence in rows:
        if confidence not in (None, ""):
            sample.append((site_id, confidence))
        if len(sample) == _ROWS_TRIED:
            break
    for record in filter(None, map(read_record, stored)):
        if not sample or any(record.own(*row) for row in sample):
            return record
    return None


def _recorded_layers(dataset: gdal.Dataset) -> set[str]:
    with dataset.ExecuteSQL(f"SELECT name FROM sqlite_master WHERE name = '{_TABLE}'") as rows:
        if rows.GetNextFeature() is None:
            return set()
    with dataset.ExecuteSQL(f"SELECT DISTINCT layer FROM {_TABLE}") as rows:
        return {row.GetField(0) for row in rows}


def _parts(dataset: gdal.Dataset, layer: str) -> Iterator[bytes]:
    with dataset.ExecuteSQL(f"SELECT data FROM {_TABLE} WHERE layer = '{_key(layer)}' ORDER BY part") as rows:
        for row in rows:
            yield bytes(row.GetFieldAsBinary(0))


def _replace_parts(dataset: gdal.Dataset, layer: str, parts: Iterable[bytes]) -> None:
    key = _key(layer)
    dataset.ExecuteSQL(
        f"CREATE TABLE IF NOT EXISTS {_TABLE} "
        "(layer TEXT, part INTEGER, data BLOB, PRIMARY KEY (layer, part))"
    )
    dataset.ExecuteSQL(f"DELETE FROM {_TABLE} WHERE layer = '{key}'")
    for number, part in enumerate(parts):
        dataset.ExecuteSQL(f"INSERT INTO {_TABLE} VALUES ('{key}', {number}, X'{part.hex()}')")


def _key(layer: str) -> str:
    """Fit to stand between quotes, since GDAL's SQL takes no parameters."""
    return layer.lower().replace("'", "''")
