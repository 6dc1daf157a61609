"""Files that hold several layers: what is in them, and adding to a GeoPackage or SQLite file."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from osgeo import gdal, ogr

from ..core.errors import UserError
from ..core.verdicts import NOTE_FIELD, VERDICT_FIELD
from .record_files import copy_record


def tables(path: Path) -> dict[str, list[str] | None]:
    """Each table by its name in lower case, with its fields, or None where it is no vector layer."""
    try:
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_RASTER, allowed_drivers=["GPKG", "SQLite"])
    except RuntimeError as error:
        raise UserError(
            f"{path.name} is there already, and is not a database that can take a layer. Choose another name."
        ) from error
    rows = dataset.ExecuteSQL("SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    found: dict[str, list[str] | None] = {row.GetField(0).lower(): None for row in rows}
    dataset.ReleaseResultSet(rows)
    for index in range(dataset.GetLayerCount()):
        layer = dataset.GetLayer(index)
        found[layer.GetName().lower()] = [field.GetName() for field in layer.schema]
    return found


def layer_names(path: Path) -> list[str]:
    """The layers of any vector file that hold features, without QGIS's table of styles."""
    dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
    return [
        layer.GetName()
        for layer in layers
        if layer.GetName() != "layer_styles" and layer.GetNextFeature() is not None
    ]


def free_layer_name(path: Path, fields: Sequence[str], inputs: Collection[str]) -> str:
    """The file's own name, or a numbered one if that would replace anything but an earlier result."""
    existing = tables(path)
    names = (path.stem if number == 1 else f"{path.stem}_{number}" for number in count(1))

    def own(columns: Sequence[str] | None) -> list[str]:
        return [name for name in columns or () if name.lower() not in ("id", VERDICT_FIELD, NOTE_FIELD)]

    return next(
        name
        for name in names
        if name.lower() not in inputs and own(existing.get(name.lower(), fields)) == own(fields)
    )


def put_layer(draft: Path, path: Path, name: str) -> None:
    """Copy the draft's layer in one transaction, so that a failure leaves the file as it was."""
    source = gdal.OpenEx(str(draft), gdal.OF_VECTOR)
    target = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_RASTER | gdal.OF_UPDATE)
    try:
        target.StartTransaction()
        for index in range(target.GetLayerCount()):
            if target.GetLayer(index).GetName().lower() == name.lower():
                target.DeleteLayer(index)
                break
        _copy_layer(source.GetLayer(0), target, name)
        copy_record(source, source.GetLayer(0).GetName(), target, name)
        target.CommitTransaction()
    except RuntimeError as error:
        # After a full disk, SQLite has rolled back already.
        with suppress(RuntimeError):
            target.RollbackTransaction()
        raise RuntimeError(f"{path.name} could not take the layer ({error})") from error.with_traceback(None)
    finally:
        # Before GDAL 3.8, a file closes only when its last reference goes.
        del source, target


def _copy_layer(layer: ogr.Layer, target: gdal.Dataset, name: str) -> None:
    # GDAL's CopyLayer would start transactions of its own.
    copy = target.CreateLayer(name, layer.GetSpatialRef(), layer.GetGeomType(), ["LAUNDER=NO"])
    copy.CreateFields(layer.schema)
    for feature in layer:
        twin = ogr.Feature(copy.GetLayerDefn())
        twin.SetFrom(feature)
        copy.CreateFeature(twin)
    copy.SyncToDisk()
