"""Writing layers to files."""

import re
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

from ....core.tables.formulas import guarded
from ....geo.vector.files.layer_naming import fit_layer_name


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


def printable(text: str) -> str:
    """Text pasted from a word processor holds control characters, which would spoil a file in XML."""
    return re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)


def fit_attributes(feature: QgsFeature, suffix: str) -> None:
    """Users' text must neither run as a formula nor spoil the file. GDAL cleans its other XML itself."""
    if suffix in (".csv", ".ods"):
        feature.setAttributes([guarded(value, suffix) for value in feature.attributes()])
    elif suffix == ".kml":
        values = feature.attributes()
        feature.setAttributes([printable(value) if isinstance(value, str) else value for value in values])


def draft_name(path: Path) -> str:
    """A name for the draft that the format's writer leaves as it is."""
    suffix = path.suffix.lower()
    # A GML file names its schema without escaping the name.
    stem = re.sub('[&<"]', "_", path.stem) if suffix == ".gml" else path.stem
    return stem + (".geojson" if suffix == ".json" else suffix)


def layer_writer(
    path: Path,
    layer: str,
    fields: QgsFields,
    kind: Qgis.WkbType,
    crs: QgsCoordinateReferenceSystem,
    context: QgsProcessingContext,
) -> QgsVectorFileWriter:
    options = QgsVectorFileWriter.SaveVectorOptions()
    # By the extension alone, QGIS would write a .tab file.
    is_mif = path.suffix == ".mif"
    options.driverName = "MapInfo MIF" if is_mif else QgsVectorFileWriter.driverForExtension(path.suffix)
    options.layerName = fit_layer_name(layer, path.suffix)
    options.fileEncoding = "UTF-8"
    options.datasourceOptions = QgsVectorFileWriter.defaultDatasetOptions(options.driverName)
    options.layerOptions = QgsVectorFileWriter.defaultLayerOptions(options.driverName)
    if options.driverName == "CSV":
        # A list of sites without their places and CRS is of no use.
        options.layerOptions = ["GEOMETRY=AS_WKT", "WRITE_BOM=YES", "CREATE_CSVT=YES"]
    if options.driverName == "SQLite":
        # Laundering would rename the layer, and the next run would not find it.
        options.layerOptions = [
            option.replace("LAUNDER=YES", "LAUNDER=NO") for option in options.layerOptions
        ]
    writer = QgsVectorFileWriter.create(str(path), fields, kind, crs, context.transformContext(), options)
    if writer.hasError() != QgsVectorFileWriter.WriterError.NoError:
        problem = writer.errorMessage()
        # Left in the traceback, it would close its file after the draft folder has gone.
        del writer
        raise OSError(problem)
    return writer
