"""archaeo:relief"""

from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from ..core.progress import Progress
from ..core.visualisations import VISUALISATIONS
from ..workflows.relief.run import ReliefSettings, write_relief
from .support.base import Algorithm
from .support.engine_settings import engine_python
from .support.inputs.rasters import as_files, raster_of
from .support.outputs.drafts import Outputs
from .support.outputs.styles import result_layer, style_stretched
from .support.parameters import (
    Values,
    area_parameter,
    choice,
    device_parameter,
    explained,
    height_factor_parameter,
    number,
)


class Relief(Algorithm):
    def name(self) -> str:
        return "relief"

    def displayName(self) -> str:
        return self.tr("Visualise relief")

    def tags(self) -> list[str]:
        return ["archaeology", "hillshade", "sky-view", "svf", "openness", "lrm", "dominance", "vat", "slope"]

    def shortDescription(self) -> str:
        return self.tr("Makes the pictures of a terrain model on which earthworks are judged.")

    def shortHelpString(self) -> str:
        return self.tr(
            "skyview shows hollows dark, whichever way they face. vat blends it with hillshade, slope and "
            "openness, and is a good first look. localrelief and dominance bring out low mounds on flat "
            "land. openness shows ridges and rims, and negativeopenness the bottoms of ditches.\n"
            "The values are those of the Relief Visualization Toolbox, except at edges and holes, where "
            "they stay true to the slope."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            QgsProcessingParameterRasterLayer("INPUT", self.tr("Terrain model")),
            choice("VISUALISATION", self.tr("Visualisation"), list(VISUALISATIONS), "What to draw."),
            explained(
                number("RADIUS", self.tr("Radius in m (not set: 10 or 20 cells)"), 0.001, 100_000),
                "How far around each cell to look: a little more than the features of interest. The default "
                "is 20 cells for localrelief and dominance, and 10 for the rest. Slope and hillshades use "
                "none.",
            ),
            area_parameter("WMS and XYZ layers need an area."),
            explained(
                number("DIRECTIONS", self.tr("Directions"), 4, 360, 16, whole=True),
                "For skyview, openness and vat.",
                advanced=True,
            ),
            explained(
                number("AZIMUTH", self.tr("Sun's bearing in degrees"), 0, 360, 315),
                "Clockwise from north. multihillshade adds suns 67.5° and 135° further round.",
                advanced=True,
            ),
            explained(
                number("ELEVATION", self.tr("Sun's height in degrees"), 0, 90, 35),
                "A low sun shows faint relief on flat land.",
                advanced=True,
            ),
            height_factor_parameter(),
            explained(
                number("CELL_SIZE", self.tr("Cell size for WMS and XYZ layers in m"), 0.001, 1000),
                "The size at which a web layer is fetched.",
                advanced=True,
            ),
            device_parameter(),
            QgsProcessingParameterRasterDestination("OUTPUT", self.tr("Relief")),
        ):
            self.addParameter(parameter)

    def read(self, values: Values, outputs: Outputs) -> None:
        layer = self.parameterAsRasterLayer(values.parameters, "INPUT", values.context)
        outputs.required("OUTPUT")
        self._raster = raster_of(layer, values, values.number("CELL_SIZE"))
        self._settings = ReliefSettings(
            values.choice("VISUALISATION"),
            engine_python(),
            values.number("RADIUS"),
            int(values.number("DIRECTIONS")),
            values.number("AZIMUTH"),
            values.number("ELEVATION"),
            values.area("AREA", layer.crs()),
            values.choice("DEVICE"),
        )

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        with as_files([self._raster], progress) as (raster,):
            write_relief(raster, self._settings, outputs.required_draft("OUTPUT"), progress)
        return {}

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        kind = VISUALISATIONS[self._settings.name]
        style_stretched(result_layer(context, results["OUTPUT"]), *kind.stretch)
        if context.willLoadLayerOnCompletion(results["OUTPUT"]):
            details = context.layerToLoadOnCompletionDetails(results["OUTPUT"])
            details.name = self.tr(kind.title) if details.name == self.tr("Relief") else details.name
