"""Running “Find similar sites” without its dialog."""

from pathlib import Path
from typing import Any, cast

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsTask,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .example_layer import add_on_top

ALGORITHM = "archaeo:findsimilar"


class _Messages(QgsProcessingFeedback):
    def __init__(self) -> None:
        super().__init__()
        self.warnings: list[str] = []
        self.errors: list[str] = []

    def pushWarning(self, warning: str | None) -> None:
        self.warnings.append(warning)

    def reportError(self, error: str | None, fatalError: bool = False) -> None:
        self.errors.append(error)


class BackgroundSearch(QObject):
    """When it has `ended`, `layer` holds the candidates and is on the map, unless it failed."""

    ended = pyqtSignal()

    def __init__(self, parameters: dict[str, Any], output: Path) -> None:
        super().__init__()
        self.messages = _Messages()
        self.layer: QgsVectorLayer | None = None
        self.was_cancelled = False
        self.output = output
        destination = QgsProcessingOutputLayerDefinition(str(output), QgsProject.instance())
        self._parameters = {**parameters, "OUTPUT": destination}
        self._context = QgsProcessingContext()
        self._context.setProject(QgsProject.instance())
        self._task: QgsProcessingAlgRunnerTask | None = None

    def start(self) -> None:
        algorithm = QgsApplication.processingRegistry().algorithmById(ALGORITHM)
        # QGIS's own “Task complete” would cover the search's warnings.
        flags: Any = QgsTask.Flag.CanCancel | QgsTask.Flag.Silent
        task = QgsProcessingAlgRunnerTask(algorithm, self._parameters, self._context, self.messages, flags)
        # A task whose parameters are refused is cancelled from the start.
        if task.isCanceled():
            self.ended.emit()
            return
        self._task = task
        task.executed.connect(self._finish)
        QgsApplication.taskManager().addTask(task)

    def cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def abandon(self) -> None:
        """Returns only when the task no longer needs this object."""
        self.cancel()
        while self._task:
            QgsApplication.processEvents()

    def _finish(self, succeeded: bool, results: dict[str, Any]) -> None:
        self._task, self.was_cancelled = None, self.messages.isCanceled()
        try:
            if succeeded:
                self.layer = self._on_the_map(results["OUTPUT"])
        finally:
            # The panel is locked until then.
            self.ended.emit()

    def _on_the_map(self, source: str) -> QgsVectorLayer:
        layer = cast(QgsVectorLayer, QgsProcessingUtils.mapLayerFromString(source, self._context))
        # After an earlier round it is there already.
        if QgsProject.instance().mapLayer(layer.id()) is None:
            layer = cast(QgsVectorLayer, self._context.takeResultLayer(layer.id()))
            layer.setName(self.output.stem)
            add_on_top(layer)
        return layer
