"""What QGIS loads in the plugin's place where its Python is too old. This file must run on Python 3.9."""

import platform
from typing import Any

from qgis.core import Qgis, QgsMessageLog

_TITLE = "Archaeo Detect"


class OldPythonNotice:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self._text = (
            f"This QGIS has Python {platform.python_version()}, and Archaeo Detect needs 3.10 or later. "
            "Install a newer QGIS: Help > About shows which Python it has. On a Mac, the engine also needs "
            "Apple silicon and macOS 14 or later."
        )

    def initProcessing(self) -> None:
        # qgis_process prints critical messages.
        QgsMessageLog.logMessage(self._text, _TITLE, Qgis.MessageLevel.Critical)

    def initGui(self) -> None:
        self._iface.messageBar().pushMessage(_TITLE, self._text, Qgis.MessageLevel.Critical, 0)

    def unload(self) -> None:
        """Nothing was added to QGIS."""
