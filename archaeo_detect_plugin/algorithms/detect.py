"""archaeo:detect"""

from dataclasses import asdict
from functools import partial
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from ..core.errors import UserError
from ..core.progress import Progress
from ..geo.raster.source import RasterInput
from ..workflows.detect.run import DetectSettings, detect
from .support.engine_settings import engine_python
from .support.inputs.rasters import as_files, raster_of
from .support.outputs.drafts import Outputs
from .support.outputs.styles import result_layer, style_class_raster, style_coverage, style_stretched
from .support.parameters import Values, device_parameter, explained, number
from .support.search.base import SearchAlgorithm
from .support.search.coverage import coverage_parameter, write_coverage


class Detect(SearchAlgorithm):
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
            "finer. Cells of 2 m work, but small sites are then missed. For imagery or other kinds of "
            "site, choose a model that you have trained.\n"
            "Each polygon has a class, a confidence from 0 to 1, an area, a diameter and, in a terrain "
            "model, a height or depth. A lower confidence threshold misses fewer sites and gives more "
            "false alarms.\n"
            "A detection is only a candidate: check it with “Review detections” before you go into the "
            "field. The bundled model learned from simulated sites, and has not been tested on real kilns.\n"
            "Water, trees, buildings and data that is too coarse are not searched. The coverage output "
            "shows where they are.\n"
            "Everything runs on this computer."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            explained(
                QgsProcessingParameterRasterLayer("INPUT", self.tr("Terrain model or image")),
                "The bundled model needs bare-earth heights. For a model of your own, give the kind of "
                "raster that it was trained on.",
            ),
            *self.search_parameters(
                "A site is reported if its centre lies inside. WMS and XYZ layers need an area."
            ),
            explained(
                number(
                    "CELL_SIZE",
                    self.tr("Cell size for WMS and XYZ layers in m (not set: the model's own)"),
                    0.001,
                    1000,
                ),
                "A web layer is downloaded at this cell size, and then resampled to the model's.",
                advanced=True,
            ),
            device_parameter(),
            explained(
                QgsProcessingParameterFeatureSink(
                    "OUTPUT", self.tr("Detections"), Qgis.ProcessingSourceType.VectorPolygon, optional=True
                ),
                "With a spectral classifier, it is far quicker to skip this and ask only for the classes.",
            ),
            explained(
                QgsProcessingParameterRasterDestination(
                    "OUTPUT_CLASSES", self.tr("Classes"), None, True, False
                ),
                "The detections as a GeoTIFF: 0 is background, and classes count from 1.",
            ),
            explained(
                QgsProcessingParameterRasterDestination(
                    "OUTPUT_PROBABILITY", self.tr("Probabilities"), None, True, False
                ),
                "A GeoTIFF with one band for each class, from 0 to 1.",
            ),
            coverage_parameter(self.tr("Coverage"), by_default=False),
        ):
            self.addParameter(parameter)
        self.add_numbers()

    def read(self, values: Values, outputs: Outputs) -> None:
        if not any(map(outputs.wants, ("OUTPUT", "OUTPUT_CLASSES", "OUTPUT_PROBABILITY", "OUTPUT_COVERAGE"))):
            raise UserError("OUTPUT is missing. Give a file name for the detections.")
        layer = self.parameterAsRasterLayer(values.parameters, "INPUT", values.context)
        search, self._crs = self.read_search(values, outputs), layer.crs()
        self._raster = raster_of(layer, values, values.number("CELL_SIZE") or self.card.cell_size_m)
        self.rasters = self._raster if isinstance(self._raster, RasterInput) else None
        self._settings = partial(
            DetectSettings,
            **asdict(search),
            python=engine_python(),
            area=values.area("AREA", self._crs),
            polygons=outputs.wants("OUTPUT"),
        )

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        with as_files([self._raster], progress) as (raster,):
            settings = self._settings(
                raster=raster,
                class_raster=outputs.draft("OUTPUT_CLASSES"),
                probability_raster=outputs.draft("OUTPUT_PROBABILITY"),
            )
            with detect(settings, progress) as result:
                write_coverage(result.coverage(), self._crs, outputs, context, progress)
                if not settings.polygons:
                    return {"SEARCHED_KM2": result.searched_km2}
                return self.write_detections(result, self._crs, outputs, context, progress)

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        super().finish(context, results)
        style_class_raster(result_layer(context, results.get("OUTPUT_CLASSES")), self.card.classes)
        style_coverage(result_layer(context, results.get("OUTPUT_COVERAGE")))
        style_stretched(result_layer(context, results.get("OUTPUT_PROBABILITY")), 0, 1)
