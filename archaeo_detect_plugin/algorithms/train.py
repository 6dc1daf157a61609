"""archaeo:train"""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingOutputNumber, QgsProcessingParameters, QgsRasterLayer

from ..core.errors import UserError
from ..core.inventory import Record
from ..core.progress import Progress
from ..workflows.train.labelled_rasters import LabelledRaster
from ..workflows.train.reports.review import write_review_report
from ..workflows.train.reports.training import write_training_report
from ..workflows.train.run import train
from .support.inputs.features import Features, read_features, read_surveyed
from .support.inputs.rasters import as_files
from .support.outputs.drafts import FileInUse, Outputs
from .support.parameters import Values
from .support.training.base import TrainingAlgorithm
from .support.training.parameters import train_parameters
from .support.training.review_labels import read_review

_Labels = tuple[list[Record], list[Record] | None]  # and the surveyed area


class Train(TrainingAlgorithm):
    def name(self) -> str:
        return "train"

    def displayName(self) -> str:
        return self.tr("Train a model")

    def tags(self) -> list[str]:
        return ["archaeology", "learn", "fine-tune", "labels", "simulate", "simplenet", "segnet", "deeplab"]

    def shortDescription(self) -> str:
        return self.tr("Trains a model to find sites like those in your inventory.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose one or more terrain models or images, a layer of example sites (the labels) and the "
            "field that holds their class, and press Run. Points and lines also need a radius. Afterwards, "
            "choose the new model in “Detect sites”.\n"
            "The model learns that everything without a label is not a site, so label every site that you "
            "can see, or give the area in which you have done so as the surveyed area. Use the class "
            "“ignore” for doubtful sites, and “background” for things that only look like sites.\n"
            "Part of the area is set aside, not for learning but for checking the model. The report shows "
            "how well it did there.\n"
            "You can also give a reviewed layer as the labels. The model that found those candidates then "
            "learns to report what you accepted and to drop what you rejected.\n"
            "If you have no labels, tick “Simulate”. Artificial barrows, kilns and craters are then placed "
            "in your terrain model, and the model learns to tell them from everything else there.\n"
            "If you cancel, the log says where the best model so far is saved. A model file holds no site "
            "locations."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in train_parameters(self.tr):
            self.addParameter(parameter)
        self.add_destinations()
        self.addOutput(
            QgsProcessingOutputNumber(
                "MEAN_IOU", self.tr("Mean IoU in the validation area, background included")
            )
        )

    def read(self, values: Values, outputs: Outputs) -> None:
        simulated = values.choices("SIMULATED_CLASSES") if values.flag("SIMULATE") else []
        if not simulated and not values.is_set("LABELS"):
            raise UserError("LABELS is missing. Give labels, or set SIMULATE to train on simulated sites.")
        labels = read_features(values, "LABELS") if values.is_set("LABELS") else None
        review, searched = read_review(values, labels) if labels else (None, None)
        surveyed, layers = read_surveyed(values), self.read_rasters(values)
        self._labels = self._records(values, labels, surveyed or searched, layers)
        self.settings = settings = self.read_settings(
            values,
            outputs,
            recipe=values.choice("RECIPE"),
            paper_patches=int(values.choice("PAPER_PATCHES")),
            simulate=tuple(simulated),
            class_kind=values.choice("CLASS_KIND"),
            first_weights=values.choice("FIRST_WEIGHTS"),
            surveyed=surveyed is not None,
            review=review,
        )
        if settings.first_weights != "auto" and (settings.start_from or settings.imagenet):
            raise UserError(
                f"The starting point of training (FIRST_WEIGHTS) is {settings.first_weights}, but a model "
                "to fine-tune or ImageNet weights are given too. Leave it at auto."
            )
        if review and review.model and settings.leaves_start_open:
            values.files_read.append(FileInUse(review.model))

    def _records(
        self, values: Values, labels: Features | None, surveyed: Features | None, layers: list[QgsRasterLayer]
    ) -> list[_Labels]:
        """For each raster, in its CRS."""
        radii, class_field = self._radii(labels, values) if labels else [], values.text("CLASS_FIELD")
        self.notes += labels.notes if labels else []
        if labels and (labels.verdicts() is not None or values.flag("SIMULATE")):
            class_field = class_field or ("class" if labels.has("class") else "")
        by_crs = {
            key: (
                labels.as_reviewed(labels.records(crs, values.context, class_field, radii)) if labels else [],
                surveyed.records(crs, values.context) if surveyed else None,
            )
            for key, crs in {layer.crs().toWkt(): layer.crs() for layer in layers}.items()
        }
        return [by_crs[layer.crs().toWkt()] for layer in layers]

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
        with as_files(self.rasters, progress) as files:
            rasters = [
                LabelledRaster(file, *labels, area)
                for file, labels, area in zip(files, self._labels, self.areas, strict=True)
            ]
            trained = train(rasters, self.settings, outputs.required_draft("OUTPUT"), progress)
        write_report = (
            write_review_report if trained.card.training["verdicts_only"] else write_training_report
        )
        if report := outputs.draft("REPORT"):
            write_report(report, trained)
        return {"MEAN_IOU": trained.card.scores["validation"].get("mean_iou")}
