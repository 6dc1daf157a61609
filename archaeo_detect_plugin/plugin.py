"""The object that QGIS loads. It touches no widget, since qgis_process has none."""

from qgis.core import QgsApplication

from .algorithms.provider import Provider
from .runtime.warm import stop_idle_engine


class Plugin:
    def __init__(self) -> None:
        self._provider: Provider | None = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        stop_idle_engine()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
