"""archaeo:clustermap"""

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

from ..core.card import COLOURS
from ..core.progress import Progress
from ..workflows.spectral.cluster_map import MapSettings, make_cluster_map
from ..workflows.spectral.reports import write_map_report
from .support.base import Algorithm
from .support.engine_settings import engine_python
from .support.outputs.drafts import Outputs
from .support.outputs.scene_style import SceneStyle
from .support.outputs.styles import result_layer, style_by_category
from .support.parameters import (
    Values,
    bands_parameter,
    device_parameter,
    explained,
    number,
    report_parameter,
    seed_parameter,
)


class ClusterMap(Algorithm):
    def name(self) -> str:
        return "clustermap"

    def displayName(self) -> str:
        return self.tr("Make a cluster map")

    def tags(self) -> list[str]:
        return ["kohonen", "som", "self-organising", "multispectral", "landsat", "sentinel", "soil"]

    def shortDescription(self) -> str:
        return self.tr("Makes a chart of an image's spectra, on which classes are easy to draw.")

    def shortHelpString(self) -> str:
        return self.tr(
            "A cluster map (a self-organising or Kohonen map) is a chart of all the spectra in an image, "
            "with similar ones side by side. Each of its cells, called a neuron, stands for one typical "
            "spectrum. It appears to the east of the image, in the same colours.\n"
            "Draw a polygon on it for each kind of land cover, or edit the suggested groups. Then give the "
            "cluster map and the polygons to “Train a spectral classifier”."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            QgsProcessingParameterRasterLayer("INPUT", self.tr("Image")),
            bands_parameter(),
            number("ROWS", self.tr("Rows in the cluster map"), 2, 1000, 20, whole=True),
            number("COLUMNS", self.tr("Columns in the cluster map"), 2, 1000, 30, whole=True),
            explained(
                number("GROUPS", self.tr("Number of groups to suggest"), 2, 64, 5, whole=True),
                "Similar spectra are sorted into this many groups.",
            ),
            seed_parameter(),
            device_parameter(),
            QgsProcessingParameterRasterDestination("OUTPUT", self.tr("Cluster map")),
            explained(
                QgsProcessingParameterRasterDestination(
                    "OUTPUT_CLUSTERS", self.tr("Each pixel's neuron"), None, True, False
                ),
                "A raster that gives each pixel the number of its cell in the cluster map, counted from 1 "
                "row by row.",
            ),
            explained(
                QgsProcessingParameterFeatureSink(
                    "OUTPUT_GROUPS",
                    self.tr("Suggested groups"),
                    Qgis.ProcessingSourceType.VectorPolygon,
                    optional=True,
                ),
                "Polygons on the cluster map, with a class field. You can edit them and use them as labels.",
            ),
            report_parameter(),
        ):
            self.addParameter(parameter)
        self.addOutput(
            QgsProcessingOutputNumber(
                "QUANTISATION_ERROR", self.tr("Mean distance from a pixel to its neuron")
            )
        )

    def read(self, values: Values, outputs: Outputs) -> None:
        layer = values.file_raster("INPUT")
        outputs.required("OUTPUT")
        self._raster, self._crs, self._style = values.raster(layer), layer.crs(), SceneStyle.of(layer)
        rows, columns, groups, seed = (
            int(values.number(name)) for name in ("ROWS", "COLUMNS", "GROUPS", "SEED")
        )
        self._settings = MapSettings(
            engine_python(), values.bands("BANDS"), rows, columns, groups, seed, values.choice("DEVICE")
        )

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        self._map = result = make_cluster_map(
            self._raster,
            self._settings,
            outputs.required_draft("OUTPUT"),
            outputs.draft("OUTPUT_CLUSTERS"),
            progress,
        )
        if outputs.wants("OUTPUT_GROUPS"):
            fields, features = QgsFields(), []
            fields.append(QgsField("class", QMetaType.Type.QString))
            for name, outline in result.group_outlines():
                features.append(QgsFeature(fields))
                features[-1].setGeometry(QgsGeometry.fromWkt(outline.ExportToWkt()))
                features[-1].setAttributes([name])
            outputs.write_features(
                "OUTPUT_GROUPS", fields, Qgis.WkbType.Polygon, self._crs, features, context, progress
            )
        if report := outputs.draft("REPORT"):
            write_map_report(report, result)
        return {"QUANTISATION_ERROR": result.quantisation_error}

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        self._style.apply(result_layer(context, results["OUTPUT"]), self._map)
        self._style.apply_to_clusters(result_layer(context, results.get("OUTPUT_CLUSTERS")), self._map)
        colours = {
            f"group {index + 1}": COLOURS[index % len(COLOURS)] for index in range(self._map.groups.max() + 1)
        }
        style_by_category(result_layer(context, results.get("OUTPUT_GROUPS")), "class", colours, others=True)
