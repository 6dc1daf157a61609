"""What GeoPackages and SQLite files need beyond GDAL's layers.

All goes through GDAL. Closing a file with Python's own copy of SQLite would drop QGIS's locks on it.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr

DATABASES = (".gpkg", ".sqlite")
_PAUSE_SECONDS = 0.005


def is_database(path: Path) -> bool:
    return path.suffix.lower() in DATABASES


def query(dataset: gdal.Dataset, sql: str) -> Iterator[list[Any]]:
    rows = dataset.ExecuteSQL(sql)
    try:
        for row in rows:
            yield [
                bytes(row.GetFieldAsBinary(index))
                if row.GetFieldType(index) == ogr.OFTBinary
                else row.GetField(index)
                for index in range(row.GetFieldCount())
            ]
    finally:
        dataset.ReleaseResultSet(rows)


def write_through(path: Path, patience_seconds: float) -> bool:
    """Bring the changes that wait in the -wal file into the file itself.

    While QGIS has a database open, SQLite keeps them there, and a copy of the file would lack them.
    False if a reader of the earlier state, such as a map that is being drawn, still holds some back.
    """
    if not is_database(path) or not Path(f"{path.resolve()}-wal").exists():
        return True
    deadline = time.monotonic() + patience_seconds
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_UPDATE)
    try:
        while True:
            # The other kinds of checkpoint would block for as long as SQLite likes.
            ((busy, waiting, written),) = query(dataset, "PRAGMA wal_checkpoint(PASSIVE)")
            if not int(busy) and waiting == written:
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(_PAUSE_SECONDS)
    finally:
        del dataset
