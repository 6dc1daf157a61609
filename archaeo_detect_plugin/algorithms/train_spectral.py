"""archaeo:trainspectral"""

from typing import Any

import numpy as np
from qgis.core import (
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
)

from ..core.card import MAX_HIDDEN_UNITS, SPECTRAL_METHODS
from ..core.errors import UserError
from ..core.pixel_scores import accuracy, kappa
from ..core.progress import Progress
from ..workflows.spectral.reports import write_classifier_report
from ..workflows.spectral.train import SpectralSettings, train_spectral
from .support.base import Algorithm, versions
from .support.engine_settings import engine_python
from .support.inputs.features import read_features
from .support.outputs.drafts import Outputs
from .support.parameters import (
    MODEL_FILTER,
    Values,
    bands_parameter,
    choice,
    device_parameter,
    explained,
    field,
    layer_or_table,
    number,
    report_parameter,
    seed_parameter,
)


class TrainSpectral(Algorithm):
    def name(self) -> str:
        return "trainspectral"

    def displayName(self) -> str:
        return self.tr("Train a spectral classifier")

    def tags(self) -> list[str]:
        return [
            "multispectral",
            "mlp",
            "maximum likelihood",
            "classification",
            "land cover",
            "soil",
            "kohonen",
        ]

    def shortDescription(self) -> str:
        return self.tr("Learns to map soils, moisture and vegetation from a few samples.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Draw examples (labels) of two or more kinds of land cover on an image or on its cluster map. "
            "A point stands for the pixel under it. After training, run “Detect sites” on the image with "
            "the new model.\n"
            "Every pixel gets one of your classes, so label every kind of land cover that you can see, and "
            "cloud and shadow too. To leave doubtful pixels unclassified, raise the minimum probability.\n"
            "A quarter of each class's labels is set aside to test the classifier, and the report gives "
            "the result."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        defaults = SpectralSettings
        for parameter in (
            QgsProcessingParameterRasterLayer("INPUT", self.tr("Image, or its cluster map")),
            bands_parameter(),
            layer_or_table("LABELS", self.tr("Labels")),
            explained(
                field("CLASS_FIELD", self.tr("Class field"), "LABELS"),
                "If you leave it empty, the field “class” is used.",
            ),
            explained(
                QgsProcessingParameterRasterLayer(
                    "MAP", self.tr("Cluster map (if you drew labels on both)"), optional=True
                ),
                "If you drew on both the image and its cluster map, give the image above and the map here.",
            ),
            choice(
                "METHOD",
                self.tr("Method"),
                SPECTRAL_METHODS,
                "mlp is a small neural network. likelihood is Gaussian maximum likelihood, which needs "
                "more samples.",
            ),
            choice(
                "WINDOW",
                self.tr("Window in pixels"),
                ("1", "3"),
                "3 looks at each pixel together with its eight neighbours, which gives a less speckled map.",
            ),
            explained(
                number("THRESHOLD", self.tr("Minimum probability"), 0.01, 1, defaults.threshold),
                "A pixel stays unclassified if no class is this probable. Try 0.9. You can override it in "
                "“Detect sites”.",
            ),
            explained(
                number(
                    "HIDDEN_UNITS",
                    self.tr("Hidden units"),
                    1,
                    MAX_HIDDEN_UNITS,
                    defaults.hidden_units,
                    whole=True,
                ),
                "The size of the neural network. A larger one helps if you have thousands of samples and a "
                "window of 3.",
                advanced=True,
            ),
            explained(
                QgsProcessingParameterBoolean("RANKED", self.tr("Rank the values in each window"), False),
                "This applies to mlp with a window of 3. The network then sees texture, and is a little "
                "more accurate but slower.",
                advanced=True,
            ),
            explained(
                number("WEIGHT_DECAY", self.tr("Weight decay"), 0, 1, defaults.decay),
                "A higher value gives smoother boundaries between classes, and lower probabilities.",
                advanced=True,
            ),
            explained(
                QgsProcessingParameterBoolean("BALANCE", self.tr("Give small classes more weight"), True),
                "This applies to mlp. Turn it off if the labels are a random sample, and so show how "
                "common each class is.",
                advanced=True,
            ),
            explained(
                number(
                    "EPOCHS",
                    self.tr("Maximum rounds of training (epochs)"),
                    1,
                    100_000,
                    defaults.epochs,
                    whole=True,
                ),
                "Training ends sooner if it stops improving.",
                advanced=True,
            ),
            seed_parameter(),
            device_parameter(),
            QgsProcessingParameterFileDestination("OUTPUT", self.tr("Model"), MODEL_FILTER),
            report_parameter(),
        ):
            self.addParameter(parameter)
        self.parameterDefinition("WEIGHT_DECAY").setMetadata({"widget_wrapper": {"decimals": 6}})
        self.addOutput(
            QgsProcessingOutputNumber("ACCURACY", self.tr("Accuracy on the labels set aside for testing"))
        )
        self.addOutput(
            QgsProcessingOutputNumber("KAPPA", self.tr("Kappa on the labels set aside for testing"))
        )

    def read(self, values: Values, outputs: Outputs) -> None:
        outputs.required("OUTPUT")
        labels, class_field = read_features(values, "LABELS"), values.text("CLASS_FIELD")
        if not class_field and not labels.has("class"):
            raise UserError(
                f"CLASS_FIELD is missing. The fields of {labels.name} are: "
                f"{', '.join(labels.fields.names())}."
            )
        self.notes += labels.notes
        self._rasters = [
            (values.raster(layer), labels.records(layer.crs(), values.context, class_field or "class"))
            for layer in (values.file_raster(name) for name in ("INPUT", "MAP") if values.is_set(name))
        ]
        self._settings = SpectralSettings(
            engine_python(),
            values.bands("BANDS"),
            values.choice("METHOD"),
            int(values.choice("WINDOW")),
            int(values.number("HIDDEN_UNITS")),
            values.flag("RANKED"),
            values.number("WEIGHT_DECAY"),
            values.flag("BALANCE"),
            int(values.number("EPOCHS")),
            values.number("THRESHOLD"),
            int(values.number("SEED")),
            values.choice("DEVICE"),
            versions(),
        )

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        fitted = train_spectral(self._rasters, self._settings, outputs.required_draft("OUTPUT"), progress)
        if report := outputs.draft("REPORT"):
            write_classifier_report(report, fitted)
        confusion = np.array(fitted.card.scores["confusion"])
        return {"ACCURACY": accuracy(confusion), "KAPPA": kappa(confusion)}
