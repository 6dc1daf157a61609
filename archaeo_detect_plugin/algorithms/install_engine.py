"""archaeo:installengine"""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingOutputFile

from ..core.progress import Progress
from ..runtime.install import InstallSettings, install_engine
from .support.base import Algorithm
from .support.engine_settings import chosen_python, engine_home, proxy_variables
from .support.outputs.drafts import Outputs
from .support.parameters import Values, choice, explained, folder


class InstallEngine(Algorithm):
    def name(self) -> str:
        return "installengine"

    def displayName(self) -> str:
        return self.tr("Install the engine")

    def tags(self) -> list[str]:
        return ["archaeology", "pytorch", "setup", "gpu"]

    def shortDescription(self) -> str:
        return self.tr("Downloads PyTorch, which the networks need. Run it once.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Press Run once, before the first detection. This downloads PyTorch and a few other Python "
            "packages into your QGIS profile, and checks that they work. It needs no administrator rights, "
            "and leaves QGIS's own packages alone.\n"
            "Allow 2 GB of disk space, or 8 GB with support for an NVIDIA graphics card. QGIS's proxy "
            "settings are used.\n"
            "You can cancel and run it again. An engine that works is replaced only by another that works. "
            "Running it again also repairs an engine, and downloads only if it has to."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        text = "auto installs support for an NVIDIA graphics card (cuda) only if this computer has one."
        self.addParameter(choice("DEVICE", self.tr("Build"), ("auto", "cpu", "cuda"), text))
        wheels = folder("WHEEL_FOLDER", self.tr("Folder of wheels, to install offline"))
        self.addParameter(
            explained(
                wheels,
                "Made on another computer with pip download. Nothing is then downloaded.",
                advanced=True,
            )
        )
        self.addOutput(QgsProcessingOutputFile("PYTHON", self.tr("The engine's Python")))

    def read(self, values: Values, outputs: Outputs) -> None:
        self._settings = InstallSettings(
            engine_home(), values.choice("DEVICE"), values.path("WHEEL_FOLDER"), proxy_variables()
        )
        self._chosen = chosen_python()

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        python = install_engine(self._settings, progress)
        if self._chosen:
            progress.warn(
                f"{self._chosen.origin} names another Python, {self._chosen.path}. Clear it to use this "
                "engine."
            )
        return {"PYTHON": str(python)}
