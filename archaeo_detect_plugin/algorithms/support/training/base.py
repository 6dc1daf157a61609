"""What archaeo:train and archaeo:pretrain share."""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingParameterFileDestination, QgsRasterLayer

from ....core.card import read_card
from ....core.errors import UserError
from ....workflows.train.engine_run import checkpoint_beside
from ....workflows.train.settings import TrainSettings
from ..base import Algorithm, versions
from ..engine_settings import engine_python, proxy_variables
from ..inputs.containers import several_rasters
from ..inputs.rasters import raster_of
from ..outputs.drafts import Outputs
from ..parameters import MODEL_FILTER, Values, report_parameter


class TrainingAlgorithm(Algorithm):
    settings: TrainSettings

    def add_destinations(self) -> None:
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", self.tr("Model"), MODEL_FILTER))
        self.addParameter(report_parameter())

    def read_rasters(self, values: Values) -> list[QgsRasterLayer]:
        given = self.parameterAsLayerList(values.parameters, "INPUT", values.context)
        layers = [layer for layer in given if isinstance(layer, QgsRasterLayer)]
        if not layers or len(layers) < len(given):
            # QGIS opens a NetCDF file of several variables as a mesh.
            value = values.parameters["INPUT"]
            advice = filter(None, map(several_rasters, value if isinstance(value, list) else [value]))
            raise UserError(next(advice, "INPUT must be one or more rasters."))
        self.rasters = [raster_of(layer, values, values.number("CELL_SIZE")) for layer in layers]
        self.areas = [values.area("AREA", layer.crs()) for layer in layers]
        return layers

    def read_settings(self, values: Values, outputs: Outputs, **own: Any) -> TrainSettings:
        """`own` are the settings that only one of the two algorithms has."""
        start, weights = values.path("START_FROM"), values.path("IMAGENET_FOLDER")
        if start:
            read_card(start)
        epochs, size = values.number("EPOCHS"), values.choice("PATCH_SIZE")
        return TrainSettings(
            engine_python(),
            checkpoint_beside(outputs.required("OUTPUT")),
            epochs=int(epochs) if epochs else None,
            minutes=values.number("MAX_MINUTES"),
            seed=int(values.number("SEED") or 0),
            device=values.choice("DEVICE"),
            architecture=values.choice("ARCHITECTURE"),
            encoder=values.choice("ENCODER"),
            patch_size=None if size == "auto" else int(size),
            cell_size_m=values.number("CELL_SIZE"),
            input_kind=values.choice("INPUT_KIND"),
            start_from=start,
            imagenet=values.flag("IMAGENET") or weights is not None,
            imagenet_folder=weights,
            versions=versions(),
            proxy=proxy_variables() if values.flag("IMAGENET") else {},
            **own,
        )

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        # Only now is the model safely in its place.
        self.settings.checkpoint.unlink(missing_ok=True)
