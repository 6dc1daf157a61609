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
        return self.tr("Teaches a network the look of your terrain or imagery, as a start for training.")

    def shortHelpString(self) -> str:
        return self.tr(
            "The network learns to rebuild patches of the rasters. The result finds nothing by itself: give "
            "it to “Train a model” as the model to fine-tune, with your labels.\n"
            "For barrows, kilns and craters in a terrain model you do not need this. “Train a model” starts "
            "from the bundled model, which is a better start. In our tests on terrain, short pretraining "
            "did not beat random weights."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in pretrain_parameters(self.tr):
            self.addParameter(parameter)
        self.add_destinations()
        self.addOutput(QgsProcessingOutputNumber("EXPLAINED", self.tr("Share of the variance rebuilt")))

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
