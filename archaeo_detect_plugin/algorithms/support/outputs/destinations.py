"""The many ways in which a user can name an output, as one value."""

from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import (
    QgsDataSourceUri,
    QgsProcessing,
    QgsProcessingContext,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsProviderRegistry,
    QgsVariantUtils,
)

from ....core.errors import UserError
from ....geo.vector.files.layer_naming import fit_layer_name

# Others drop the shapes or the fields, or would wipe the other sheets of a workbook.
LAYER_FORMATS = ("gpkg", "shp", "geojson", "json", "fgb", "sqlite", "kml", "gml", "csv")
# A list of points loses nothing in these. A parameter allows them with ANY_FORMAT in its metadata.
POINT_FORMATS = ("gpx", "xlsx", "ods", "tab", "mif", "geojsonl", "geojsons")
ANY_FORMAT = "archaeo_any_format"
WORKBOOKS = (".xlsx", ".ods")


class Destination(NamedTuple):
    """`path` is None for a layer that is not a file, such as a scratch layer or a PostGIS table."""

    path: Path | None
    layer: str = ""
    is_scratch: bool = False


def parse_destination(definition: Any, value: Any, context: QgsProcessingContext) -> Destination | None:
    """None if the output is not wanted."""
    appends = isinstance(value, QgsProcessingOutputLayerDefinition) and value.useRemapping()
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        value = value.sink
    if isinstance(value, QgsProperty):
        value = value.valueAsString(context.expressionContext())[0]
    text = "" if value is None or QgsVariantUtils.isNull(value) else str(value).strip()
    text = text or definition.defaultValue() or ""
    if not text:
        return None
    if definition.type() == "sink":
        formats = LAYER_FORMATS + POINT_FORMATS if ANY_FORMAT in definition.metadata() else LAYER_FORMATS
        return Destination(None) if appends else _layer_destination(text, formats)
    is_raster = definition.type() == "rasterDestination"
    # QGIS 4 takes a raster's extension from the format that the user prefers, which need not be GeoTIFF.
    extension = "tif" if is_raster else definition.defaultFileExtension()
    if text == QgsProcessing.TEMPORARY_OUTPUT:
        text = str(Path(definition.generateTemporaryDestination(context)).with_suffix(f".{extension}"))
    path = _with_suffix(text, extension)
    if is_raster and path.suffix.lower() not in (".tif", ".tiff"):
        raise UserError(f"{definition.name()} is written as a GeoTIFF. End its name with .tif.")
    return Destination(path)


def _layer_destination(text: str, formats: tuple[str, ...]) -> Destination:
    provider, colon, rest = text.partition(":")
    if provider == "ogr" and rest.startswith("dbname="):
        uri = QgsDataSourceUri(rest)
        text, layer = uri.database(), uri.table()
    elif text == QgsProcessing.TEMPORARY_OUTPUT or (
        colon
        and provider in ("postgis", *QgsProviderRegistry.instance().providerList())
        and provider != "ogr"
    ):
        return Destination(None, is_scratch=text == QgsProcessing.TEMPORARY_OUTPUT or provider == "memory")
    else:
        text, _, layer = text.removeprefix("ogr:").partition("|layername=")
    path = _with_suffix(text, "gpkg")
    if path.suffix.lower()[1:] not in formats:
        raise UserError(
            f"Results cannot be written to a {path.suffix} file. End the name with one of: "
            f".{', .'.join(formats)}."
        )
    return Destination(path, layer and fit_layer_name(layer, path.suffix))


def _with_suffix(text: str, extension: str) -> Path:
    path = Path(text).expanduser().absolute()
    if "|" in text:
        raise UserError(f"QGIS cannot open a file with “|” in its path: {path}. Choose another name.")
    try:
        is_folder = path.is_dir()
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. Choose another name.") from error
    if is_folder:
        raise UserError(f"{path} is a folder. Give a file name for the output.")
    # The end of "sites_0.5m" is no suffix.
    return path if path.suffix[1:2].isalpha() else path.with_name(f"{path.name}.{extension}")
