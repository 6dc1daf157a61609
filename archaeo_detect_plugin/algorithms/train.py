"""archaeo:train"""

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameters,
    QgsPropertyDefinition,
    QgsRasterLayer,
)

from ..core.card import ARCHITECTURES, ENCODERS, read_card
from ..core.errors import UserError
from ..core.progress import Progress
from ..core.training import RECIPES, TrainingPlan
from ..workflows.detect import BUNDLED_MODEL
from ..workflows.reports.training import write_training_report
from ..workflows.train import DEFAULT_MINUTES, LabelledRaster, TrainSettings, train
from ..workflows.training_run import checkpoint_beside
from .base import Algorithm, versions
from .engine_settings import engine_python, proxy_variables
from .features import Features, read_features, read_surveyed
from .outputs import Outputs
from .parameters import (
    MODEL_FILTER,
    Values,
    choice,
    device_parameter,
    explained,
    field,
    folder,
    height_factor_parameter,
    layer_or_table,
    model_file,
    number,
    report_parameter,
    surveyed_parameter,
)
from .rasters import as_files, raster_of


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
        for parameter in (
            *self._data_parameters(),
            *self._network_parameters(),
            *self._advanced_parameters(),
        ):
            self.addParameter(parameter)
        self.addParameter(QgsProcessingParameterFileDestination("OUTPUT", self.tr("Model"), MODEL_FILTER))
        self.addParameter(report_parameter())
        self.addOutput(QgsProcessingOutputNumber("MEAN_IOU", self.tr("Mean IoU on the validation ground")))

    def _data_parameters(self) -> list[QgsProcessingParameterDefinition]:
        radius = number("RADIUS", self.tr("Radius of points and lines in m"), 0.001, 100_000)
        radius.setIsDynamic(True)
        radius.setDynamicLayerParameterName("LABELS")
        radius.setDynamicPropertyDefinition(
            QgsPropertyDefinition(
                "RADIUS", "Radius in m", QgsPropertyDefinition.StandardPropertyTemplate.DoublePositive
            )
        )
        return [
            explained(
                QgsProcessingParameterMultipleLayers(
                    "INPUT", self.tr("Terrain models or images"), Qgis.ProcessingSourceType.Raster
                ),
                "One or more rasters of the same kind, with the same bands.",
            ),
            layer_or_table("LABELS", self.tr("Labels")),
            explained(
                field("CLASS_FIELD", self.tr("Class field"), "LABELS"),
                "Text or numbers. Without it, every label is of one class, “site”.",
            ),
            explained(radius, "Half the width of a typical site. Polygons need none."),
            explained(
                field("RADIUS_FIELD", self.tr("Radius field"), "LABELS"),
                "Each label's own radius in metres. Where it is empty, RADIUS applies.",
                advanced=True,
            ),
            explained(
                surveyed_parameter(), "Only unlabelled ground inside these polygons counts as background."
            ),
        ]

    def _network_parameters(self) -> list[QgsProcessingParameterDefinition]:
        return [
            choice(
                "ARCHITECTURE",
                self.tr("Network"),
                ARCHITECTURES[::-1],
                "deeplabv3plus is the most accurate in a given time. segnet needs a GPU.",
            ),
            explained(
                number(
                    "MAX_MINUTES",
                    self.tr("Minutes to train (not set: {})").format(DEFAULT_MINUTES),
                    0.01,
                    100_000,
                ),
                "Training is planned to end by then. With neither this nor EPOCHS, the default recipe "
                f"takes {DEFAULT_MINUTES} minutes.",
            ),
        ]

    def _advanced_parameters(self) -> list[QgsProcessingParameterDefinition]:
        parameters = [
            explained(
                model_file("START_FROM", self.tr("Model to fine-tune")),
                "A .safetensors file made by Archaeo Detect. Its network, cell size and input are kept.",
            ),
            explained(
                QgsProcessingParameterBoolean(
                    "START_FROM_BUNDLED", self.tr("Fine-tune the bundled model"), False
                ),
                "Good for a few dozen earthworks on a terrain model.",
            ),
            choice(
                "ENCODER",
                self.tr("Encoder of DeepLabv3+"),
                ENCODERS,
                "slim is about ten times as fast as resnet18.",
            ),
            choice(
                "PATCH_SIZE",
                self.tr("Patch size in cells"),
                ("auto", "64", "256"),
                "auto takes 64 for objects up to 32 cells wide, and otherwise 256.",
            ),
            choice(
                "RECIPE",
                self.tr("Recipe"),
                RECIPES,
                "karamitrou is the training of Karamitrou et al. (2022).",
            ),
            choice(
                "PAPER_PATCHES",
                self.tr("Patches in the karamitrou recipe"),
                ("500", "2000"),
                "Which of the paper's two experiments to follow.",
            ),
            explained(
                number("EPOCHS", self.tr("Epochs"), 1, 100_000, whole=True),
                "With a seed and no time limit, this repeats a run exactly.",
            ),
            explained(
                number("SEED", self.tr("Seed"), 0, 2**31 - 1, 0, whole=True),
                "Decides the validation ground, the first weights and the patches.",
            ),
            explained(
                QgsProcessingParameterBoolean(
                    "IMAGENET", self.tr("Start from ImageNet weights (downloads them)"), False
                ),
                "For the ResNet encoders. Fetched from huggingface.co, unless a folder is given.",
            ),
            explained(
                folder("IMAGENET_FOLDER", self.tr("Folder with ImageNet weights")),
                "Holds model.safetensors of timm/resnet18.a1_in1k, or of the encoder that you chose.",
            ),
            choice(
                "INPUT_KIND",
                self.tr("Kind of input"),
                ("auto", "terrain", "imagery"),
                "Terrain is turned into relief; imagery is used as it is.",
            ),
            choice(
                "CLASS_KIND",
                self.tr("Kind of classes"),
                ("auto", "objects", "areas"),
                "Objects that touch are split apart; areas stay whole. auto goes by the labels' shapes.",
            ),
            explained(
                number("CELL_SIZE", self.tr("Cell size in m (not set: the rasters' own)"), 0.001, 1000),
                "Larger cells train faster and show more surroundings. WMS and XYZ layers need one.",
            ),
            explained(
                QgsProcessingParameterExtent(
                    "AREA", self.tr("Area (empty for the whole rasters)"), optional=True
                ),
                "Nothing outside it is used, so the rest can serve as a test. WMS and XYZ layers need one.",
            ),
            height_factor_parameter(),
            device_parameter(),
        ]
        return [explained(parameter, parameter.help(), advanced=True) for parameter in parameters]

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
