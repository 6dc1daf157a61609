"""archaeo:installengine"""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingOutputFile

from ..core.progress import Progress
from ..runtime.install import InstallSettings, install_engine
from ..runtime.weights import install_weights
from .support.base import Algorithm
from .support.engine_settings import chosen_python, engine_home, installed_weights, proxy_variables
from .support.outputs.drafts import Outputs
from .support.parameters import Values, choice, explained, folder, weights_parameter


class InstallEngine(Algorithm):
    def name(self) -> str:
        return "installengine"

    def displayName(self) -> str:
        return self.tr("Install the engine")

    def tags(self) -> list[str]:
        return ["archaeology", "pytorch", "setup", "gpu"]

    def shortDescription(self) -> str:
        return self.tr("Downloads the program that runs the models. You need to do this only once.")

    def shortHelpString(self) -> str:
        return self.tr(
            "The engine is the program that runs the models. Press Run once, before your first search. "
            "This downloads PyTorch and a few other Python packages into your QGIS profile, and checks "
            "that they work. It also fetches 45 MB of pretrained weights from huggingface.co, with which "
            "sites are compared. It needs no administrator rights, and leaves QGIS's own packages alone.\n"
            "Allow 2 GB of disk space, or 8 GB if you have an NVIDIA graphics card. QGIS's proxy settings "
            "are used.\n"
            "You can cancel it or run it again at any time, and a working engine is replaced only by "
            "another that works. Running it again also repairs the engine, and downloads only what it "
            "must."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        text = "auto installs support for an NVIDIA graphics card (cuda) only if this computer has one."
        self.addParameter(choice("DEVICE", self.tr("Install for this device"), ("auto", "cpu", "cuda"), text))
        wheels = folder("WHEEL_FOLDER", self.tr("Folder of packages (wheels), to install offline"))
        self.addParameter(
            explained(
                wheels,
                "Fill it on another computer with pip download, as the manual describes. Nothing is then "
                "downloaded.",
                advanced=True,
            )
        )
        self.addParameter(weights_parameter())
        self.addOutput(QgsProcessingOutputFile("PYTHON", self.tr("The engine's Python")))

    def read(self, values: Values, outputs: Outputs) -> None:
        self._settings = InstallSettings(
            engine_home(), values.choice("DEVICE"), values.path("WHEEL_FOLDER"), proxy_variables()
        )
        self._chosen, self._weights_folder = chosen_python(), values.path("IMAGENET_FOLDER")
        self._weights = installed_weights()

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        python = install_engine(self._settings, progress)
        install_weights(python, self._settings, self._weights_folder, self._weights, progress)
        if self._chosen:
            progress.warn(
                f"{self._chosen.origin} names another Python, {self._chosen.path}. Clear it to use this "
                "engine."
            )
        return {"PYTHON": str(python)}
