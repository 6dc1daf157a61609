"""Opening what a vector parameter names, which may lie in a zip or be spread over a KML file's folders."""

import codecs
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProviderRegistry,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.errors import UserError
from ..core.inventory import listed
from .outputs import FileInUse
from .parameters import Values
from .zipped import layer_in_zip, zip_named_by

FOLDER_FIELD = "folder"
_MOST_FEATURES = 2_000_000


class VectorSource(NamedTuple):
    """`file` is the path as GDAL opens it. `csv_encoding` is set where all of a CSV file is meant."""

    name: str
    fields: QgsFields
    crs: QgsCoordinateReferenceSystem
    features: list[QgsFeature]
    is_table: bool
    file: str
    csv_encoding: str
    notes: list[str]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.file).suffix.lower()


def open_source(values: Values, parameter: str) -> VectorSource:
    given, context = values.parameters.get(parameter), values.context
    layer = values.algorithm.parameterAsVectorLayer(values.parameters, parameter, context)
    archive = zip_named_by(given)
    if archive and not (layer and _is_on_the_map(layer, context)):
        layer = layer_in_zip(*archive)
        source = QgsProcessingFeatureSource(layer.dataProvider(), context)
    else:
        source = values.algorithm.parameterAsSource(values.parameters, parameter, context)
    if source is None:
        raise UserError(f"{parameter} cannot be opened. Give a vector layer or table that QGIS can open.")
    parts = _uri_parts(layer) if layer else {}
    if archive or parts.get("vsiPrefix"):
        values.files_read.append(FileInUse(archive[0] if archive else Path(parts["path"])))
    elif _is_kml(_file(parts)):
        values.files_read.append(FileInUse(Path(parts["path"])))
    else:
        values.vector_file(parameter)
    name = (layer.name() if layer else source.sourceName()) or parameter
    is_whole = bool(layer) and layer.providerType() == "ogr" and _is_unfiltered(layer, given)
    if is_whole and _is_kml(_file(parts)) and not parts.get("layerName") and parts.get("layerId") is None:
        return _all_folders(name, layer, _file(parts))
    if layer and not _is_on_the_map(layer, context):
        _take_encoding_from_the_map(layer, context)
    return VectorSource(
        name,
        source.fields(),
        source.sourceCrs(),
        _features(source, name),
        source.wkbType() == Qgis.WkbType.NoGeometry,
        _file(parts),
        _csv_encoding(layer) if is_whole else "",
        [],
    )


def _features(source: QgsProcessingFeatureSource, name: str) -> list[QgsFeature]:
    if source.featureCount() > _MOST_FEATURES:
        raise UserError(
            f"{name} has more than {_MOST_FEATURES:,} features. Select those in your area, and use the "
            "selection only."
        )
    # Invalid shapes are repaired later, so QGIS must not stop at them or skip them.
    return list(
        source.getFeatures(QgsFeatureRequest(), Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks)
    )


def _uri_parts(layer: QgsVectorLayer) -> dict[str, Any]:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())


def _file(parts: dict[str, Any]) -> str:
    return "".join(parts.get(key) or "" for key in ("vsiPrefix", "path", "vsiSuffix"))


def _is_kml(file: str) -> bool:
    return file.lower().endswith((".kml", ".kmz"))


def _is_on_the_map(layer: QgsVectorLayer, context: QgsProcessingContext) -> bool:
    return bool(context.project() and context.project().mapLayer(layer.id()))


def _is_unfiltered(layer: QgsVectorLayer, given: Any) -> bool:
    """Whether the layer, as it is given, has the rows and columns of its file."""
    if isinstance(given, QgsProcessingFeatureSourceDefinition) and (
        given.selectedFeaturesOnly or given.filterExpression or given.featureLimit >= 0
    ):
        return False
    has_own_fields = layer.fields().count() == layer.dataProvider().fields().count()
    return has_own_fields and not layer.subsetString() and not layer.isModified()


def _csv_encoding(layer: QgsVectorLayer) -> str:
    """Empty for other formats, and for an encoding that only Qt knows, such as System."""
    provider = layer.dataProvider()
    try:
        return codecs.lookup(provider.encoding()).name if provider.storageType() == "CSV" else ""
    except LookupError:
        return ""


def _take_encoding_from_the_map(layer: QgsVectorLayer, context: QgsProcessingContext) -> None:
    """A file that is given by its path may be in the project too, where the user has set its encoding."""
    file = _file(_uri_parts(layer))
    for shown in context.project().mapLayers().values() if file and context.project() else ():
        is_same_kind = shown.isValid() and shown.providerType() == layer.providerType() == "ogr"
        if is_same_kind and Path(_file(_uri_parts(shown))) == Path(file):
            layer.setProviderEncoding(shown.dataProvider().encoding())


def _all_folders(name: str, first: QgsVectorLayer, file: str) -> VectorSource:
    """GDAL makes a layer of each folder. To the user, the file is one inventory."""
    folders = {}
    for sublayer in QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(file):
        layer = QgsVectorLayer(f"{file}|layerid={sublayer.layerNumber()}", sublayer.name(), "ogr")
        folders[layer] = [feature for feature in layer.getFeatures() if not _is_picture(feature)]
    fields = QgsFields()
    for layer in folders:
        for field in layer.fields().toList():
            fields.append(field)  # refuses a name that it has
    folder_field = FOLDER_FIELD if fields.lookupField(FOLDER_FIELD) < 0 else f"kml_{FOLDER_FIELD}"
    fields.append(QgsField(folder_field, QMetaType.Type.QString))
    features: list[QgsFeature] = []
    for layer, placemarks in folders.items():
        for placemark in placemarks:
            feature = QgsFeature(fields, len(features) + 1)
            feature.setGeometry(placemark.geometry())
            attributes = {**placemark.attributeMap(), folder_field: layer.name()}
            feature.setAttributes([attributes.get(field) for field in fields.names()])
            features.append(feature)
    filled = [layer.name() for layer, placemarks in folders.items() if placemarks]
    note = (
        f"{name}: its folders ({listed(filled)}) are read together. If their names are kinds of site, give "
        f"“{folder_field}” as the class field."
    )
    return VectorSource(
        name, fields, first.crs(), features, False, file, "", [note] if len(filled) > 1 else []
    )


def _is_picture(feature: QgsFeature) -> bool:
    """GDAL gives the frame of an image overlay as a polygon."""
    return bool(feature.attributeMap().get("icon"))
