"""The layers that QGIS has open on an output's file. They may be touched only on the main thread."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProcessingContext, QgsProject, QgsVectorLayer
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QCoreApplication, QObject, QThread, pyqtSignal, pyqtSlot

from ....core.errors import UserError
from ..inputs.layer_files import file_of, layer_name_of, same_file

# A script may keep the main thread busy until the job has ended.
_PATIENCE_SECONDS = 10


class BeingEdited(UserError):
    pass


class OpenLayers(QObject):
    """Those of the project, and those that the job opened as its inputs."""

    _asked = pyqtSignal(object)

    def __init__(self, context: QgsProcessingContext) -> None:
        super().__init__()
        self._project = context.project() or QgsProject.instance()
        self._inputs = list(context.temporaryLayerStore().mapLayers().values())
        self.moveToThread(QCoreApplication.instance().thread())
        self._asked.connect(self._answer)

    def refuse_unsaved_edits(self, path: Path, layer_name: str) -> None:
        """Saved after the rerun, they would land on other objects."""

        def look() -> None:
            for layer in self._layers_on(path):
                is_meant = not layer_name or layer_name_of(layer).lower() in ("", layer_name.lower())
                if is_meant and isinstance(layer, QgsVectorLayer) and layer.isModified():
                    raise BeingEdited(f"the layer “{layer.name()}” has edits that are not saved")

        self._on_main_thread(look)

    def reload(self, path: Path) -> None:
        def reload() -> None:
            for layer in self._layers_on(path):
                if isinstance(layer, QgsVectorLayer) and not layer.isModified():
                    layer.reload()
                    layer.updateExtents()
                    layer.triggerRepaint()

        self._on_main_thread(reload)

    def while_released(self, path: Path, replace: Callable[[], None]) -> None:
        """Windows does not replace a file that is open, and other systems would go on showing the old one."""

        def release_and_replace() -> None:
            with _released(self._layers_on(path)):
                replace()

        if not path.exists() or not self._on_main_thread(release_and_replace):
            replace()

    def _layers_on(self, path: Path) -> list[QgsMapLayer]:
        inputs = [layer for layer in self._inputs if not sip.isdeleted(layer)]
        return [
            layer
            for layer in (*self._project.mapLayers().values(), *inputs)
            if layer.thread() == self.thread() and (file := file_of(layer)) and same_file(file, path)
        ]

    def _on_main_thread(self, action: Callable[[], None]) -> bool:
        """False if that thread was too busy to begin."""
        if QThread.currentThread() == self.thread():
            action()
            return True
        outcome: Future[None] = Future()
        self._asked.emit((action, outcome))
        wait([outcome], _PATIENCE_SECONDS)
        if outcome.cancel():
            return False
        outcome.result()
        return True

    @pyqtSlot(object)
    def _answer(self, request: tuple[Callable[[], None], Future[None]]) -> None:
        action, outcome = request
        if outcome.set_running_or_notify_cancel():
            try:
                action()
                outcome.set_result(None)
            except Exception as error:
                outcome.set_exception(error)


@contextmanager
def _released(layers: list[QgsMapLayer]) -> Iterator[None]:
    """They keep their styles, filters and places in the project."""
    sources = [(layer, layer.source(), layer.providerType()) for layer in layers]
    for layer, _, provider in sources:
        if isinstance(layer, QgsVectorLayer) and layer.isEditable():
            layer.rollBack()
        # This closes the spare connections that QGIS would keep for a minute.
        layer.reload()
        layer.setDataSource("", layer.name(), provider)
    try:
        yield
    finally:
        for layer, source, provider in sources:
            layer.setDataSource(source, layer.name(), provider)
            layer.triggerRepaint()
