"""Files that hold several layers: what is in them, and adding to a GeoPackage or SQLite file."""

import re
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from osgeo import gdal, ogr

from ....core.errors import UserError
from ....core.verdicts import NOTE_FIELD, PRIORITY_FIELD, VERDICT_FIELD
from .databases import query
from .layer_naming import fit_layer_name
from .record_files import copy_record


class CannotJoin(UserError):
    """The file is no database, or another program has locked it."""


def tables(path: Path) -> dict[str, list[str] | None]:
    """Each table by its name in lower case, with its fields, or None where it is no vector layer."""
    try:
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_RASTER, allowed_drivers=["GPKG", "SQLite"])
    except RuntimeError as error:
        raise CannotJoin(
            f"{path.name} already exists and no layer can be added to it: it is not a database, or another "
            "program has locked it. Choose another name."
        ) from error
    rows = query(dataset, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    found: dict[str, list[str] | None] = {name.lower(): None for (name,) in rows}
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
    existing, stem = tables(path), fit_layer_name(path.stem, path.suffix)
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))

    def own(columns: Sequence[str] | None) -> list[str]:
        added_later = "id", VERDICT_FIELD, NOTE_FIELD, PRIORITY_FIELD
        return [name for name in columns or () if name.lower() not in added_later]

    return next(
        name
        for name in names
        if name.lower() not in inputs and own(existing.get(name.lower(), fields)) == own(fields)
    )


def put_layer(draft: Path, path: Path, name: str) -> None:
    """Copy the draft's layer in one transaction, so that a failure leaves the file as it was."""
    # SQLite writes it to its journal first. Running out of room after that would leave the file in two parts.
    if shutil.disk_usage(path.parent).free < 2 * draft.stat().st_size:
        raise OSError(f"there is no room to add a layer to {path.name}")
    problem = _copy_or_problem(draft, path, name)
    if re.search("locked|read.?only|permission denied|unable to open", problem, re.IGNORECASE):
        raise PermissionError(problem)
    if problem:
        raise OSError(f"the layer could not be added to {path.name} ({problem})")


def _copy_or_problem(draft: Path, path: Path, name: str) -> str:
    """An exception would keep both files open."""
    target = None
    try:
        source = gdal.OpenEx(str(draft), gdal.OF_VECTOR)
        target = gdal.OpenEx(str(path), gdal.OF_VECTOR | gdal.OF_RASTER | gdal.OF_UPDATE)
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
            if target is not None:
                target.RollbackTransaction()
        return str(error)
    return ""


def _copy_layer(layer: ogr.Layer, target: gdal.Dataset, name: str) -> None:
    # GDAL's CopyLayer would start transactions of its own.
    copy = target.CreateLayer(name, layer.GetSpatialRef(), layer.GetGeomType(), ["LAUNDER=NO"])
    copy.CreateFields(layer.schema)
    for feature in layer:
        twin = ogr.Feature(copy.GetLayerDefn())
        twin.SetFrom(feature)
        copy.CreateFeature(twin)
    copy.SyncToDisk()
    if sum(1 for _ in copy) != layer.GetFeatureCount():
        raise RuntimeError("features were lost")
