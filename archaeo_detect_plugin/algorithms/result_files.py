"""Writing result files, and putting them in place."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingContext,
    QgsVectorFileWriter,
)
from qgis.PyQt.QtCore import QMetaType

from ..geo.record_files import SIDE_FILE

# Statistics, pyramids and indexes of the file that is being replaced would misdescribe the new one.
_STALE_AFTER = (".aux.xml", ".ovr", ".msk", SIDE_FILE)
_STALE_WITH_SHAPEFILE = (".qix", ".sbn", ".sbx", ".prj", ".qpj")


def fields_of(kinds: Mapping[str, type]) -> QgsFields:
    types = {str: QMetaType.Type.QString, float: QMetaType.Type.Double, int: QMetaType.Type.Int}
    fields = QgsFields()
    for name, kind in kinds.items():
        fields.append(QgsField(name, types[kind]))
    return fields


def new_feature(fields: QgsFields, wkb: bytes | None, attributes: list[Any]) -> QgsFeature:
    feature = QgsFeature(fields)
    if wkb:
        geometry = QgsGeometry()
        geometry.fromWkb(wkb)
        feature.setGeometry(geometry)
    feature.setAttributes(attributes)
    return feature


def layer_writer(
    path: Path,
    layer: str,
    fields: QgsFields,
    kind: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
    context: QgsProcessingContext,
) -> QgsVectorFileWriter:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = QgsVectorFileWriter.driverForExtension(path.suffix)
    options.layerName = layer or path.stem
    options.fileEncoding = "UTF-8"
    options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
    options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
    if options.driverName == "CSV":
        # A list of sites without their places and CRS is of no use.
        options.layerOptions = ["GEOMETRY=AS_WKT", "WRITE_BOM=YES", "CREATE_CSVT=YES"]
    writer = QgsVectorFileWriter.create(str(path), fields, kind, crs, context.transformContext(), options)
    if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
        problem = writer.errorMessage()
        # Left in the traceback, it would close its file after the draft folder has gone.
        del writer
        raise OSError(problem)
    return writer


def inert(value: Any, suffix: str) -> Any:
    """A spreadsheet would run text that starts like a formula. In .ods, only GDAL's own prefix makes one."""
    starts = ("of:=",) if suffix.lower() == ".ods" else ("=", "+", "-", "@", "\t", "\r")
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(starts) else value


def move_into_place(draft: Path, path: Path) -> None:
    """The main file goes first: if another program holds it, nothing has changed yet."""
    companions = [file for file in draft.parent.iterdir() if file != draft]
    if draft.exists():
        with draft.open("r+b") as written:
            os.fsync(written.fileno())
        draft.replace(path)
    for suffix in _STALE_AFTER:
        path.with_name(path.name + suffix).unlink(missing_ok=True)
    for suffix in _STALE_WITH_SHAPEFILE if path.suffix.lower() == ".shp" else ():
        path.with_suffix(suffix).unlink(missing_ok=True)
    for file in companions:
        file.replace(path.with_name(file.name))
