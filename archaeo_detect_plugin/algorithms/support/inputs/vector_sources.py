"""Opening what a vector parameter names, which may lie in a zip, a workbook or a KML file's folders."""

import codecs
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProviderRegistry,
    QgsVariantUtils,
    QgsVectorLayer,
)

from ....core.errors import UserError
from ....core.inventory import listed
from ....core.tables.columns import has_coordinates
from ..outputs.drafts import FileInUse
from ..parameters import Values
from .containers import gdal_path, uri_parts
from .kml_folders import KML_FORMATS, all_placemarks
from .zipped import layer_in_zip, zip_named_by

_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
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


def plain(value: Any) -> Any:
    """None for NULL."""
    return None if value is None or QgsVariantUtils.isNull(value) else value


def open_source(values: Values, parameter: str) -> VectorSource:
    layer, project = values.vector_layer(parameter), values.context.project()
    is_on_the_map = bool(layer and project and project.mapLayer(layer.id()))
    inner = None if is_on_the_map else _inner_layer(values.parameters.get(parameter), layer)
    layer, source = inner or layer, _feature_source(values, parameter, inner)
    parts = uri_parts(layer) if layer else {}
    file, name = gdal_path(parts), inner.name() if inner else source.sourceName() or parameter
    is_whole = bool(file) and _is_as_in_its_file(layer) and not values.is_filtered(parameter)
    has_folders = is_whole and file.lower().endswith(KML_FORMATS) and not _names_a_layer(parts)
    if inner or has_folders or parts.get("vsiPrefix"):
        values.files_read.append(FileInUse(Path(parts["path"])))
    else:
        values.vector_file(parameter)
    if has_folders:
        return _all_folders(name, source.sourceCrs(), file)
    if file and not is_on_the_map:
        _take_encoding_from_the_map(layer, values.context)
    return VectorSource(
        name,
        source.fields(),
        source.sourceCrs(),
        _features(source, name),
        source.wkbType() == Qgis.WkbType.NoGeometry,
        file,
        _csv_encoding(layer) if is_whole else "",
        [],
    )


def _feature_source(
    values: Values, parameter: str, inner: QgsVectorLayer | None
) -> QgsProcessingFeatureSource:
    given = values.parameters.get(parameter)
    if inner and isinstance(given, QgsProcessingFeatureSourceDefinition):
        return QgsProcessingFeatureSource(
            inner, values.context, False, given.featureLimit, given.filterExpression
        )
    if inner:
        return QgsProcessingFeatureSource(inner, values.context)
    source = values.algorithm.parameterAsSource(values.parameters, parameter, values.context)
    if source is None:
        raise UserError(f"{parameter} cannot be opened. Give a vector layer or table that QGIS can open.")
    return source


def _inner_layer(given: Any, layer: QgsVectorLayer | None) -> QgsVectorLayer | None:
    """What the path of a zip or a workbook means, where QGIS would take the first that it finds."""
    if archive := zip_named_by(given):
        return layer_in_zip(*archive)
    parts = uri_parts(layer) if layer else {}
    if (
        gdal_path(parts).lower().endswith(_WORKBOOKS)
        and not _names_a_layer(parts)
        and not layer.subsetString()
    ):
        return _sheet_with_coordinates(gdal_path(parts), layer.name())
    return None


def _sheet_with_coordinates(file: str, name: str) -> QgsVectorLayer | None:
    """None unless there is just one."""
    found = []
    for sublayer in QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(file):
        sheet = QgsVectorLayer(sublayer.uri(), name, "ogr")
        rows = ([plain(cell) for cell in row.attributes()] for row in sheet.getFeatures())
        if has_coordinates(chain([sheet.fields().names()], rows)):
            found.append(sheet)
    return found[0] if len(found) == 1 else None


def _all_folders(name: str, crs: QgsCoordinateReferenceSystem, file: str) -> VectorSource:
    fields, features, folders = all_placemarks(file)
    notes = []
    if len(folders) > 1:
        notes.append(
            f"The folders of {name} ({listed(folders)}) are read together. If their names are kinds of "
            f"site, give “{fields.names()[-1]}” as the class field."
        )
    return VectorSource(name, fields, crs, features, False, file, "", notes)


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


def _names_a_layer(parts: dict[str, Any]) -> bool:
    return bool(parts.get("layerName")) or plain(parts.get("layerId")) is not None


def _is_as_in_its_file(layer: QgsVectorLayer) -> bool:
    """Not so with unsaved edits, joined fields, or a delimited text layer's own settings."""
    has_own_fields = layer.fields().count() == layer.dataProvider().fields().count()
    return layer.providerType() == "ogr" and has_own_fields and not layer.isModified()


def _csv_encoding(layer: QgsVectorLayer) -> str:
    """Empty for other formats, and for an encoding that only Qt knows, such as System."""
    provider = layer.dataProvider()
    try:
        return codecs.lookup(provider.encoding()).name if provider.storageType() == "CSV" else ""
    except LookupError:
        return ""


def _take_encoding_from_the_map(layer: QgsVectorLayer, context: QgsProcessingContext) -> None:
    """A file that is given by its path may be in the project too, where the user has set its encoding."""
    if not context.project():
        return
    for shown in context.project().mapLayers().values():
        is_same_kind = shown.isValid() and shown.providerType() == layer.providerType() == "ogr"
        if is_same_kind and Path(uri_parts(shown)["path"]) == Path(uri_parts(layer)["path"]):
            layer.setProviderEncoding(shown.dataProvider().encoding())
