"""The map tool with which examples are marked."""

from qgis.core import QgsPointXY
from qgis.gui import QgsMapMouseEvent
from qgis.PyQt.QtCore import Qt, pyqtSignal

from ..map_view import SiteTool


class ExampleTool(SiteTool):
    """It stays on after a click. A right click points at an example that is wrong."""

    erased = pyqtSignal(QgsPointXY)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self.erased.emit(event.mapPoint())
        else:
            super().canvasReleaseEvent(event)
