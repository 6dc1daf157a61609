"""Declaring parameters, and reading them as plain values."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCsException,
    QgsMapLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingParameterBand,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterString,
    QgsProperty,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVariantUtils,
    QgsVectorLayer,
)

from ...core.errors import UserError
from ...core.grid import Bounds
from ...core.inventory import listed
from ...geo.raster.source import RasterInput, Source
from ...workflows.shared.input_recipe import INPUT_KINDS
from .checks import names_in
from .inputs.containers import later_results, layers_meant, several_rasters, uri_parts
from .outputs.drafts import FileInUse

MODEL_FILTER = "Archaeo Detect models (*.safetensors)"


def explained(
    parameter: QgsProcessingParameterDefinition, text: str, advanced: bool = False
) -> QgsProcessingParameterDefinition:
    parameter.setHelp(text)
    if advanced:
        parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
    return parameter


def choice(
    name: str, label: str, options: Sequence[str], text: str, advanced: bool = False
) -> QgsProcessingParameterDefinition:
    """The first option is the default. The help lists the names, since qgis_process shows numbers."""
    parameter = QgsProcessingParameterEnum(
        name, label, list(options), defaultValue=options[0], usesStaticStrings=True
    )
    return explained(parameter, f"{text} Give one of these names: {', '.join(options)}.", advanced)


def choices(name: str, label: str, options: Sequence[str], text: str) -> QgsProcessingParameterDefinition:
    """All are chosen by default."""
    parameter = QgsProcessingParameterEnum(
        name, label, list(options), allowMultiple=True, defaultValue=list(options), usesStaticStrings=True
    )
    return explained(parameter, f"{text} Give one or more of these names: {', '.join(options)}.")


def number(
    name: str, label: str, least: float, most: float, default: float | None = None, whole: bool = False
) -> QgsProcessingParameterNumber:
    kind = Qgis.ProcessingNumberParameterType.Integer if whole else Qgis.ProcessingNumberParameterType.Double
    return QgsProcessingParameterNumber(name, label, kind, default, default is None, least, most)


def model_file(name: str, label: str) -> QgsProcessingParameterFile:
    return QgsProcessingParameterFile(
        name, label, optional=True, fileFilter=f"{MODEL_FILTER};;All files (*.*)"
    )


def folder(name: str, label: str) -> QgsProcessingParameterFile:
    return QgsProcessingParameterFile(name, label, Qgis.ProcessingFileParameterBehavior.Folder, optional=True)


def layer_or_table(name: str, label: str, optional: bool = False) -> QgsProcessingParameterDefinition:
    parameter = QgsProcessingParameterFeatureSource(
        name, label, [Qgis.ProcessingSourceType.Vector], optional=optional
    )
    return explained(
        parameter,
        "Points, lines or polygons in any CRS, or a table with x and y, latitude and longitude, or British "
        "or Irish grid references.",
    )


def field(name: str, label: str, layer: str) -> QgsProcessingParameterField:
    return QgsProcessingParameterField(name, label, parentLayerParameterName=layer, optional=True)


def area_parameter(text: str) -> QgsProcessingParameterDefinition:
    return explained(QgsProcessingParameterExtent("AREA", "Area (empty for everything)", optional=True), text)


def pattern_parameter() -> QgsProcessingParameterDefinition:
    parameter = QgsProcessingParameterString("PATTERN", "Use only tiles whose names match", optional=True)
    return explained(
        parameter,
        "If the folder holds other rasters too, give part of the tiles' names or a pattern, such as "
        "dtm or *_1m.tif.",
        advanced=True,
    )


def bands_parameter() -> QgsProcessingParameterDefinition:
    parameter = QgsProcessingParameterBand(
        "BANDS", "Bands (empty for all)", None, "INPUT", optional=True, allowMultiple=True
    )
    return explained(parameter, "Band numbers, such as 7,4,5.")


def seed_parameter() -> QgsProcessingParameterDefinition:
    text = "It fixes the random choices. On the same CPU, the same seed gives the same result."
    return explained(number("SEED", "Random seed", 0, 2**31 - 1, 0, whole=True), text, advanced=True)


def surveyed_parameter() -> QgsProcessingParameterFeatureSource:
    return QgsProcessingParameterFeatureSource(
        "SURVEYED", "Surveyed area", [Qgis.ProcessingSourceType.VectorPolygon], optional=True
    )


def report_parameter() -> QgsProcessingParameterFileDestination:
    return QgsProcessingParameterFileDestination("REPORT", "Report", "HTML files (*.html)", optional=True)


def device_parameter() -> QgsProcessingParameterDefinition:
    text = (
        "auto takes an NVIDIA (cuda) or Apple (mps) graphics processor if there is one, and otherwise the "
        "CPU."
    )
    return choice("DEVICE", "Device", ("auto", "cpu", "cuda", "mps"), text, advanced=True)


def input_kind_parameter(label: str) -> QgsProcessingParameterDefinition:
    return choice(
        "INPUT_KIND",
        label,
        INPUT_KINDS,
        "auto usually recognises this by itself. terrain means heights, and imagery means any picture. "
        "hillshade means a picture that is lit from one side.",
        advanced=True,
    )


def weights_parameter() -> QgsProcessingParameterDefinition:
    return explained(
        folder("IMAGENET_FOLDER", "Folder with pretrained weights"),
        "For a computer without the internet. It must hold the file model.safetensors from "
        "huggingface.co/timm/resnet18.a1_in1k.",
        advanced=True,
    )


def height_factor_parameter() -> QgsProcessingParameterDefinition:
    return explained(
        number("HEIGHT_FACTOR", "Height factor (metres in one height unit)", 1e-6, 1000),
        "Set this only if the file does not say what unit its heights have: 0.3048 for feet, 0.1 for "
        "decimetres, 0.01 for centimetres. It is applied after the band's own scale.",
        advanced=True,
    )


def crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    return crs.toWkt(Qgis.CrsWktVariant.PreferredGdal) if crs.isValid() else ""


def raster_input(layer: QgsRasterLayer, factor: float | None) -> RasterInput:
    """A layer that GDAL reads, with the CRS and nodata that the user has set on it."""
    provider = layer.dataProvider()
    nodata = tuple(
        (
            band,
            -math.inf if math.isnan(span.min()) else span.min(),
            math.inf if math.isnan(span.max()) else span.max(),
        )
        for band in range(1, layer.bandCount() + 1)
        for span in provider.userNoDataValues(band)
    )
    parts = QgsProviderRegistry.instance().decodeUri("gdal", layer.source())
    options = tuple(parts.pop("openOptions", None) or ())
    path = QgsProviderRegistry.instance().encodeUri("gdal", parts)
    return RasterInput(path, crs_text(layer.crs()), nodata, factor, options)


class Values:
    """One run's parameters. It notes each file that is read, so that no output replaces one."""

    def __init__(
        self, algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> None:
        self.algorithm, self.parameters, self.context = algorithm, parameters, context
        self.files_read: list[FileInUse] = []

    def is_set(self, name: str) -> bool:
        value = self.parameters.get(name)
        return not (
            value is None or QgsVariantUtils.isNull(value) or (isinstance(value, str) and not value.strip())
        )

    def text(self, name: str) -> str:
        return self.algorithm.parameterAsString(self.parameters, name, self.context)

    def flag(self, name: str) -> bool:
        return self.algorithm.parameterAsBoolean(self.parameters, name, self.context)

    def choice(self, name: str) -> str:
        return self.text(name).strip().lower() or self.algorithm.parameterDefinition(name).defaultValue()

    def choices(self, name: str) -> list[str]:
        definition = self.algorithm.parameterDefinition(name)
        given = names_in(self.parameters.get(name)) or definition.defaultValue()
        return [option for option in definition.defaultValue() if option in given]

    def bands(self, name: str) -> list[int]:
        return [int(text) for text in names_in(self.parameters.get(name))] if self.is_set(name) else []

    def file_raster(self, name: str) -> QgsRasterLayer:
        layer = self.algorithm.parameterAsRasterLayer(self.parameters, name, self.context)
        if layer.providerType() != "gdal":
            raise UserError(f"{layer.name()} is not a file. Export it to a GeoTIFF first.")
        return layer

    def number(self, name: str) -> float | None:
        if not self.is_set(name):
            return self.algorithm.parameterDefinition(name).defaultValue()
        value = self.algorithm.parameterAsDouble(self.parameters, name, self.context)
        if not math.isfinite(value):
            raise UserError(f"{name} must be a number.")
        return value

    def path(self, name: str) -> Path | None:
        text = self.algorithm.parameterAsFile(self.parameters, name, self.context).strip().strip('"')
        if not text:
            return None
        path = Path(text).expanduser().absolute()
        self.files_read.append(FileInUse(path))
        return path

    def area(self, name: str, crs: QgsCoordinateReferenceSystem) -> Bounds | None:
        if not self.is_set(name):
            return None
        try:
            extent = self.algorithm.parameterAsExtent(self.parameters, name, self.context, crs)
        except QgsCsException as error:
            raise UserError(
                "The area cannot be transformed into the raster's CRS. Draw it over the raster."
            ) from error
        if extent.isEmpty() or not extent.isFinite():
            raise UserError("The area is empty. Give it as xmin,xmax,ymin,ymax [CRS], or leave it out.")
        return extent.xMinimum(), extent.yMinimum(), extent.xMaximum(), extent.yMaximum()

    def area_with_crs(self, name: str) -> tuple[Bounds | None, str]:
        """For inputs whose CRS is not yet known. Four bare numbers have none, not the project's."""
        value = self.parameters.get(name)
        bare = type(value) is QgsRectangle or (
            isinstance(value, str) and re.fullmatch(r"[-+\d.,eE\s]*", value)
        )
        crs = QgsCoordinateReferenceSystem()
        if self.is_set(name) and not bare:
            crs = self.algorithm.parameterAsExtentCrs(self.parameters, name, self.context)
        return self.area(name, crs), crs_text(crs)

    def raster(self, layer: QgsRasterLayer) -> RasterInput:
        if (
            layer.subLayers()
            and not self._is_on_the_map(layer)
            and (advice := several_rasters(layer.source()))
        ):
            raise UserError(advice)
        raster = raster_input(layer, self.number("HEIGHT_FACTOR") if self.is_set("HEIGHT_FACTOR") else None)
        self.files_read += [FileInUse(Path(file)) for file in Source(raster).files]
        return raster

    def vector_layer(self, name: str) -> QgsVectorLayer | None:
        """The whole layer behind a vector parameter, whatever is selected or filtered for this run."""
        return self.algorithm.parameterAsVectorLayer({name: self._layer_given(name)}, name, self.context)

    def is_filtered(self, name: str) -> bool:
        """Whether a selection, a filter or a limit may hold back some of a vector parameter's rows."""
        value, layer = self.parameters.get(name), self.vector_layer(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition) and (
            value.selectedFeaturesOnly or value.filterExpression or value.featureLimit >= 0
        ):
            return True
        return layer is not None and bool(layer.subsetString())

    def vector_file(self, name: str) -> Path | None:
        """The file behind a vector parameter, if it has one."""
        layer = self.vector_layer(name)
        if layer is None or not uri_parts(layer).get("path"):
            return None
        path, names = Path(uri_parts(layer)["path"]), layers_meant(layer)
        if len(names) > 1 and not self._is_chosen_on_the_map(name, layer):
            # QGIS would take the first, which may be an older result, or only some of the known sites.
            raise UserError(
                f"{path.name} holds several layers ({listed(names)}). Name one, as in "
                f"{path.name}|layername={[names[0], *later_results(layer)][-1]}, or merge them."
            )
        self.files_read += [FileInUse(path, layer_name.lower()) for layer_name in names or [""]]
        return path

    def _is_chosen_on_the_map(self, name: str, layer: QgsVectorLayer) -> bool:
        """A file's path leads to the layer on the map too, but does not say that this layer is meant."""
        given = self._layer_given(name)
        is_by_path = isinstance(given, str) and given not in (layer.id(), layer.name())
        return self._is_on_the_map(layer) and not is_by_path

    def _is_on_the_map(self, layer: QgsMapLayer) -> bool:
        return bool(self.context.project() and self.context.project().mapLayer(layer.id()))

    def _layer_given(self, name: str) -> Any:
        """A layer, or its id, name or source."""
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            value = value.source
        elif isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if isinstance(value, QgsProperty):
            value = value.valueAsString(self.context.expressionContext())[0]
        return value
