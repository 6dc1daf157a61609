"""The object that QGIS loads. Widgets are imported only in `initGui`, since qgis_process has none."""

from typing import Any

from qgis.core import QgsApplication

from .provider import Provider
from .runtime.warm import stop_idle_engine


class Plugin:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._provider: Provider | None = None
        self.menu: Any = None

    def initProcessing(self) -> None:
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)
            # The ready model finds its steps, and so its outputs, only now.
            self._provider.refreshAlgorithms()

    def initGui(self) -> None:
        from .gui.menu import Menu

        self.initProcessing()
        self.menu = Menu(self._iface)

    def unload(self) -> None:
        if self.menu is not None:
            self.menu.remove()
            self.menu = None
        stop_idle_engine()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
            self._provider = None
