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
        return self.tr(
            "Draws a terrain model as sky-view factor, local relief and other pictures that show earthworks."
        )

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose a terrain model and a visualisation, and press Run.\n"
            "“vat” blends several visualisations, and is a good one to start with. “skyview” shows hollows "
            "dark, whichever way they face. “localrelief” and “dominance” bring out low mounds on flat "
            "land. “openness” shows ridges and rims, and “negativeopenness” the bottoms of ditches.\n"
            "The values agree with those of the Relief Visualization Toolbox, except near edges and gaps "
            "in the data. There the slope is continued, so that no false banks appear."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            QgsProcessingParameterRasterLayer("INPUT", self.tr("Terrain model")),
            choice(
                "VISUALISATION",
                self.tr("Visualisation"),
                list(VISUALISATIONS),
                "The kind of picture to draw.",
            ),
            explained(
                number("RADIUS", self.tr("Radius in m (not set: 10 or 20 cells)"), 0.001, 100_000),
                "How far to look around each cell. Choose a little more than the size of the features that "
                "you want to see. The default is 20 cells for localrelief and dominance, and otherwise 10. "
                "Slope and hillshades need no radius.",
            ),
            area_parameter("WMS and XYZ layers need an area."),
            explained(
                number("DIRECTIONS", self.tr("Directions"), 4, 360, 16, whole=True),
                "The number of directions in which skyview, openness and vat look for the horizon.",
                advanced=True,
            ),
            explained(
                number("AZIMUTH", self.tr("Sun's bearing in degrees"), 0, 360, 315),
                "It is measured clockwise from north. multihillshade adds suns 67.5° and 135° further round.",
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
                "A web layer is downloaded at this cell size.",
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
