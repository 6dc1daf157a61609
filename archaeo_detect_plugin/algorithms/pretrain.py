"""archaeo:pretrain"""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingOutputNumber

from ..core.progress import Progress
from ..workflows.train.pretrain import pretrain
from ..workflows.train.reports.pretraining import write_pretraining_report
from .support.inputs.rasters import as_files
from .support.outputs.drafts import Outputs
from .support.parameters import Values
from .support.training.base import TrainingAlgorithm
from .support.training.parameters import pretrain_parameters


class Pretrain(TrainingAlgorithm):
    def name(self) -> str:
        return "pretrain"

    def displayName(self) -> str:
        return self.tr("Pretrain without labels")

    def tags(self) -> list[str]:
        return ["archaeology", "auto-encoder", "self-supervised", "unlabelled", "kazimi"]

    def shortDescription(self) -> str:
        return self.tr("Gets a network used to your terrain or imagery before you train it.")

    def shortHelpString(self) -> str:
        return self.tr(
            "The network learns to reproduce small squares (patches) of your rasters, which needs no "
            "labels. The result cannot find sites yet. Give it to “Train a model” as the model to "
            "fine-tune, together with your labels.\n"
            "You do not need this for barrows, kilns and craters in a terrain model, because “Train a "
            "model” then starts from the bundled model, which is better. In our tests on terrain, short "
            "pretraining did not improve the results."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in pretrain_parameters(self.tr):
            self.addParameter(parameter)
        self.add_destinations()
        self.addOutput(QgsProcessingOutputNumber("EXPLAINED", self.tr("Share of the variance reproduced")))

    def read(self, values: Values, outputs: Outputs) -> None:
        self.read_rasters(values)
        self.settings = self.read_settings(values, outputs, objective=values.choice("OBJECTIVE"))

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        with as_files(self.rasters, progress) as files:
            rasters = list(zip(files, self.areas, strict=True))
            trained = pretrain(rasters, self.settings, outputs.required_draft("OUTPUT"), progress)
        if report := outputs.draft("REPORT"):
            write_pretraining_report(report, trained)
        return {"EXPLAINED": trained.card.scores["validation"]["explained"]}
