"""The plugin's menu and toolbar button."""

from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QDockWidget

from ..algorithms.support.base import ICON
from .review.panel import ReviewPanel
from .similar.panel import TITLE as SIMILAR_TITLE
from .similar.panel import SimilarPanel

_TITLE = "Archaeo Detect"
_PANEL_WIDTH = 440
_SIMILAR_ICON = Path(__file__).parent / "similar" / "icon.svg"


class Menu:
    def __init__(self, iface: Any) -> None:
        self._iface = iface
        self.panel: ReviewPanel | None = None
        self.similar_panel: SimilarPanel | None = None
        self.review = QAction(QIcon(str(ICON)), "Review detections", iface.mainWindow())
        self.review.triggered.connect(self._open_review)
        self.similar = QAction(QIcon(str(_SIMILAR_ICON)), SIMILAR_TITLE, iface.mainWindow())
        self.similar.triggered.connect(self._open_similar)
        # In the order of the work.
        steps = (
            "installengine",
            "detect",
            "survey",
            self.similar,
            self.review,
            "train",
            "evaluate",
            "fieldlist",
        )
        self._actions = [
            self._algorithm_action(f"archaeo:{step}") if isinstance(step, str) else step for step in steps
        ]
        for action in self._actions:
            iface.addPluginToMenu(_TITLE, action)
        for action in (self.similar, self.review):
            iface.addToolBarIcon(action)

    def remove(self) -> None:
        for action in (self.similar, self.review):
            self._iface.removeToolBarIcon(action)
        for action in self._actions:
            self._iface.removePluginMenu(_TITLE, action)
        for panel in (self.similar_panel, self.panel):
            if panel:
                panel.stop()
                self._iface.removeDockWidget(panel)
                panel.deleteLater()

    def _algorithm_action(self, name: str) -> QAction:
        def run() -> None:
            import processing

            processing.execAlgorithmDialog(name)

        title = QgsApplication.processingRegistry().algorithmById(name).displayName()
        action = QAction(f"{title}…", self._iface.mainWindow())
        action.triggered.connect(run)
        return action

    def _open_review(self) -> None:
        if self.panel is None:
            self.panel = ReviewPanel(self._iface)
            self._dock(self.panel)
        self.panel.setUserVisible(True)

    def _open_similar(self) -> None:
        if self.similar_panel is None:
            self.similar_panel = SimilarPanel(self._iface)
            self.similar_panel.found.connect(self._review_layer)
            self._dock(self.similar_panel)
        self.similar_panel.setUserVisible(True)
        self.similar_panel.begin()

    def _review_layer(self, layer: QgsVectorLayer) -> None:
        self._open_review()
        self.panel.start(layer)

    def _dock(self, panel: QDockWidget) -> None:
        """As a tab beside the Toolbox: a laptop's screen has no room for both."""
        window, right = self._iface.mainWindow(), Qt.DockWidgetArea.RightDockWidgetArea
        self._iface.addTabifiedDockWidget(right, panel, [], True)
        # Processing opens this one after the first report.
        if (results := window.findChild(QDockWidget, "ResultsViewer")) and not results.isVisible():
            window.tabifyDockWidget(panel, results)
        window.resizeDocks([panel], [_PANEL_WIDTH], Qt.Orientation.Horizontal)
