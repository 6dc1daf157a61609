"""The plugin's menu and toolbar button."""

from typing import Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QDockWidget

from ..algorithms.support.base import ICON
from .review.panel import ReviewPanel

_TITLE = "Archaeo Detect"
_PANEL_WIDTH = 440
# In the order of the work. None is the review.
_STEPS = ("installengine", "detect", "survey", None, "train", "evaluate", "fieldlist")


class Menu:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self.panel: ReviewPanel | None = None
        self.review = QAction(QIcon(str(ICON)), "Review detections", iface.mainWindow())
        self.review.triggered.connect(self._open_panel)
        self._actions = [
            self._algorithm_action(f"archaeo:{name}") if name else self.review for name in _STEPS
        ]
        for action in self._actions:
            iface.addPluginToMenu(_TITLE, action)
        iface.addToolBarIcon(self.review)

    def remove(self) -> None:
        self._iface.removeToolBarIcon(self.review)
        for action in self._actions:
            self._iface.removePluginMenu(_TITLE, action)
        if self.panel:
            self.panel.stop()
            self._iface.removeDockWidget(self.panel)
            self.panel.deleteLater()

    def _algorithm_action(self, name: str) -> QAction:
        def run() -> None:
            import processing

            processing.execAlgorithmDialog(name)

        title = QgsApplication.processingRegistry().algorithmById(name).displayName()
        action = QAction(f"{title}…", self._iface.mainWindow())
        action.triggered.connect(run)
        return action

    def _open_panel(self) -> None:
        if self.panel is None:
            self.panel = ReviewPanel(self._iface)
            # As a tab beside the Toolbox: a laptop's screen has no room for both.
            window, right = self._iface.mainWindow(), Qt.DockWidgetArea.RightDockWidgetArea
            self._iface.addTabifiedDockWidget(right, self.panel, [], True)
            # Processing opens this one after the first report.
            if (results := window.findChild(QDockWidget, "ResultsViewer")) and not results.isVisible():
                window.tabifyDockWidget(self.panel, results)
            window.resizeDocks([self.panel], [_PANEL_WIDTH], Qt.Orientation.Horizontal)
        self.panel.setUserVisible(True)
