"""archaeo:detect"""

from collections.abc import Iterator
from functools import partial
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.card import read_card
from ..core.errors import UserError
from ..core.progress import Progress
from ..workflows.detect import BUNDLED_MODEL, DetectResult, DetectSettings, detect
from .base import Algorithm
from .engine_settings import engine_python
from .outputs import Outputs
from .parameters import (
    Values,
    area_parameter,
    device_parameter,
    explained,
    height_factor_parameter,
    model_file,
    number,
)
from .rasters import as_files, raster_of
from .styles import result_layer, style_by_category, style_class_raster, style_stretched


class Detect(Algorithm):
    def name(self) -> str:
        return "detect"

    def displayName(self) -> str:
        return self.tr("Detect sites")

    def tags(self) -> list[str]:
        return ["archaeology", "lidar", "dtm", "barrow", "mound", "kiln", "crater", "segmentation"]

    def shortDescription(self) -> str:
        return self.tr("Finds barrows, charcoal kilns and bomb craters in a terrain model.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose a LiDAR terrain model (DTM) and press Run. The bundled model finds barrows, charcoal "
            "kilns and bomb craters. It needs bare-earth heights, not a hillshade, in cells of 1 m or "
            "finer (2 m at a pinch). For imagery or other kinds of site, choose a model of your own.\n"
            "Each polygon has a class, a confidence from 0 to 1, an area, a diameter and, on a DTM, its "
            "height above or depth below the ground around. The most confident come first.\n"
            "Detections are candidates: look at each on a hillshade before you go into the field. "
            "A lower threshold misses fewer sites and gives more false alarms. The bundled model learned "
            "from simulated sites, and its kilns have not been tested on real ones.\n"
            "Everything runs on this computer."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            explained(
                QgsProcessingParameterRasterLayer("INPUT", self.tr("Terrain model or image")),
                "Heights for a terrain model such as the bundled one; otherwise imagery like the model's "
                "own.",
            ),
            explained(
                model_file("MODEL", self.tr("Model (empty for the bundled one)")),
                "A .safetensors file made by Archaeo Detect.",
            ),
            area_parameter("A mound counts if its centre lies inside. WMS and XYZ layers need an area."),
            explained(
                number("THRESHOLD", self.tr("Least confidence (not set: the model's own)"), 0.01, 1),
                "From 0.01 to 1. The log shows the value that was used.",
            ),
            explained(
                number("MIN_AREA", self.tr("Least area in m² (not set: the model's own)"), 0, 1e9),
                "Smaller polygons are dropped. The model has a value for each class.",
                advanced=True,
            ),
            height_factor_parameter(),
            explained(
                number(
                    "CELL_SIZE",
                    self.tr("Cell size for WMS and XYZ layers in m (not set: the model's own)"),
                    0.001,
                    1000,
                ),
                "The size at which a web layer is fetched. The model still runs at its own.",
                advanced=True,
            ),
            device_parameter(),
            explained(
                QgsProcessingParameterFeatureSink(
                    "OUTPUT", self.tr("Detections"), Qgis.ProcessingSourceType.VectorPolygon, optional=True
                ),
                "With a spectral classifier, asking only for the class raster is far quicker.",
            ),
            explained(
                QgsProcessingParameterRasterDestination(
                    "OUTPUT_CLASSES", self.tr("Classes"), None, True, False
                ),
                "The polygons as a GeoTIFF: 0 is searched ground, and classes count from 1.",
            ),
            explained(
                QgsProcessingParameterRasterDestination(
                    "OUTPUT_PROBABILITY", self.tr("Probabilities"), None, True, False
                ),
                "A GeoTIFF with one band for each class, from 0 to 1.",
            ),
        ):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputNumber("COUNT", self.tr("Number of detections")))
        self.addOutput(QgsProcessingOutputNumber("SEARCHED_KM2", self.tr("Square kilometres searched")))

    def read(self, values: Values, outputs: Outputs) -> None:
        if not any(map(outputs.wants, ("OUTPUT", "OUTPUT_CLASSES", "OUTPUT_PROBABILITY"))):
            raise UserError("OUTPUT is missing. Give a file name for the detections.")
        layer = self.parameterAsRasterLayer(values.parameters, "INPUT", values.context)
        model = values.path("MODEL") or BUNDLED_MODEL
        self._card = read_card(model)
        self._crs = layer.crs()
        self._raster = raster_of(layer, values, values.number("CELL_SIZE") or self._card.cell_size_m)
        self._settings = partial(
            DetectSettings,
            python=engine_python(),
            model=model,
            area=values.area("AREA", self._crs),
            threshold=values.number("THRESHOLD"),
            min_area_m2=values.number("MIN_AREA"),
            device=values.choice("DEVICE"),
            polygons=outputs.wants("OUTPUT"),
        )

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        with as_files([self._raster], progress) as (raster,):
            settings = self._settings(
                raster,
                class_raster=outputs.draft("OUTPUT_CLASSES"),
                probability_raster=outputs.draft("OUTPUT_PROBABILITY"),
            )
            with detect(settings, progress) as result:
                if not settings.polygons:
                    return {"SEARCHED_KM2": result.searched_km2}
                fields = self._fields()
                outputs.write_features(
                    "OUTPUT",
                    fields,
                    Qgis.WkbType.Polygon,
                    self._crs,
                    _features(result, fields),
                    context,
                    progress,
                )
                return {
                    "COUNT": sum(result.detections.counts().values()),
                    "SEARCHED_KM2": result.searched_km2,
                }

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        classes = self._card.classes
        style_by_category(
            result_layer(context, results.get("OUTPUT")),
            "class",
            {entry.name: entry.colour for entry in classes},
        )
        style_class_raster(result_layer(context, results.get("OUTPUT_CLASSES")), classes)
        style_stretched(result_layer(context, results.get("OUTPUT_PROBABILITY")), 0, 1)

    def _fields(self) -> QgsFields:
        fields = QgsFields()
        fields.append(QgsField("class", QMetaType.Type.QString))
        for name in ("confidence", "area_m2", "diameter_m", *["relief_m"] * self._card.input.is_terrain):
            fields.append(QgsField(name, QMetaType.Type.Double))
        return fields


def _features(result: DetectResult, fields: QgsFields) -> Iterator[QgsFeature]:
    for found in result.detections.best_first():
        geometry, feature = QgsGeometry(), QgsFeature(fields)
        geometry.fromWkb(found.wkb)
        feature.setGeometry(geometry)
        relief = None if found.relief_m is None else round(found.relief_m, 2)
        name = result.card.classes[found.class_index].name
        feature.setAttributes(
            [name, found.confidence, found.area_m2, round(found.diameter_m, 2), relief][: fields.count()]
        )
        yield feature
