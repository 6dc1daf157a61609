"""archaeo:train"""

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameters,
    QgsRasterLayer,
)

from ..core.card import read_card
from ..core.errors import UserError
from ..core.progress import Progress
from ..core.training import TrainingPlan
from ..workflows.detect import BUNDLED_MODEL
from ..workflows.reports.training import write_training_report
from ..workflows.train import LabelledRaster, TrainSettings, train
from ..workflows.training_run import checkpoint_beside
from .base import Algorithm, versions
from .engine_settings import engine_python, proxy_variables
from .features import Features, read_features, read_surveyed
from .outputs import Outputs
from .parameters import (
    MODEL_FILTER,
    Values,
    report_parameter,
)
from .rasters import as_files, raster_of
from .train_parameters import input_parameters


class Train(Algorithm):
    def name(self) -> str:
        return "train"

    def displayName(self) -> str:
        return self.tr("Train a model")

    def tags(self) -> list[str]:
        return ["archaeology", "learn", "fine-tune", "labels", "simplenet", "segnet", "deeplab"]

    def shortDescription(self) -> str:
        return self.tr("Trains a network to find the sites in your inventory.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose one or more rasters (terrain models or imagery), your labels and the field that holds "
            "their class, and press Run. Points and lines also need a radius. Use the model in “Detect "
            "sites”.\n"
            "Ground without a label counts as background, so label every site that you can see, or give "
            "the surveyed area. Labels of the class “ignore” leave ground out, and “background” marks "
            "look-alikes.\n"
            "Some ground is held out to check the model and to choose its threshold. The report shows how "
            "it did there.\n"
            "With few labels on a terrain model, start from the bundled model (an advanced parameter).\n"
            "If you cancel, the log says where the best weights so far are. A model file holds no site "
            "locations."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in input_parameters(self.tr):
            self.addParameter(parameter)
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", self.tr("Model"), MODEL_FILTER))
        self.addParameter(report_parameter())
        self.addOutput(QgsProcessingOutputNumber("MEAN_IOU", self.tr("Mean IoU on the validation ground")))

    def read(self, values: Values, outputs: Outputs) -> None:
        given = self.parameterAsLayerList(values.parameters, "INPUT", values.context)
        layers = [layer for layer in given if isinstance(layer, QgsRasterLayer)]
        if not layers or len(layers) < len(given):
            raise UserError("INPUT must be one or more rasters.")
        labels, surveyed = read_features(values, "LABELS"), read_surveyed(values)
        self.notes += labels.notes
        radii, by_crs = self._radii(labels, values), {}
        for layer in layers:
            if (key := layer.crs().toWkt()) not in by_crs:
                records = labels.records(layer.crs(), values.context, values.text("CLASS_FIELD"), radii)
                by_crs[key] = records, surveyed.records(layer.crs(), values.context) if surveyed else None
        self._labels = [(*by_crs[layer.crs().toWkt()], values.area("AREA", layer.crs())) for layer in layers]
        self._rasters = [raster_of(layer, values, values.number("CELL_SIZE")) for layer in layers]
        patch_size = values.choice("PATCH_SIZE")
        self._settings = TrainSettings(
            self._plan(values, checkpoint_beside(outputs.required("OUTPUT"))),
            engine_python(),
            architecture=values.choice("ARCHITECTURE"),
            encoder=values.choice("ENCODER"),
            patch_size=None if patch_size == "auto" else int(patch_size),
            cell_size_m=values.number("CELL_SIZE"),
            input_kind=values.choice("INPUT_KIND"),
            class_kind=values.choice("CLASS_KIND"),
            versions=versions(),
            proxy=proxy_variables() if values.flag("IMAGENET") else {},
        )

    def _plan(self, values: Values, checkpoint: Path) -> TrainingPlan:
        start = values.path("START_FROM")
        if values.flag("START_FROM_BUNDLED"):
            if start:
                raise UserError("Fine-tune either the bundled model or the one in START_FROM, not both.")
            start = BUNDLED_MODEL
        if start:
            read_card(start)
        minutes, epochs, weights = (
            values.number("MAX_MINUTES"),
            values.number("EPOCHS"),
            values.path("IMAGENET_FOLDER"),
        )
        return TrainingPlan(
            str(checkpoint),
            recipe=values.choice("RECIPE"),
            epochs=int(epochs) if epochs else None,
            seconds=minutes and 60 * minutes,
            seed=int(values.number("SEED") or 0),
            device=values.choice("DEVICE"),
            start_from=str(start or ""),
            imagenet=values.flag("IMAGENET") or weights is not None,
            imagenet_folder=str(weights or ""),
            paper_patches=int(values.choice("PAPER_PATCHES")),
        )

    def _radii(self, labels: Features, values: Values) -> list[float | None]:
        radii: list[float | None]
        if QgsProcessingParameters.isDynamic(values.parameters, "RADIUS"):
            expressions = self.createExpressionContext(values.parameters, values.context)
            expressions.setFields(labels.fields)
            for name in values.parameters["RADIUS"].referencedFields(expressions, True):
                labels.column(name)  # refuses a field that is not there
            radii = []
            for feature in labels.features:
                expressions.setFeature(feature)
                radius, is_number = values.parameters["RADIUS"].valueAsDouble(expressions)
                radii.append(radius if is_number else None)
        else:
            radii = [values.number("RADIUS")] * len(labels.features)
        if name := values.text("RADIUS_FIELD"):
            radii = [own or general for own, general in zip(labels.numbers(name), radii, strict=True)]
        return radii

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        with as_files(self._rasters, progress) as files:
            rasters = [
                LabelledRaster(file, *labels) for file, labels in zip(files, self._labels, strict=True)
            ]
            trained = train(rasters, self._settings, outputs.required_draft("OUTPUT"), progress)
        if report := outputs.draft("REPORT"):
            write_training_report(report, trained)
        return {"MEAN_IOU": trained.card.scores["validation"]["mean_iou"]}

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        # Only now is the model safely in its place.
        Path(self._settings.plan.checkpoint).unlink(missing_ok=True)
