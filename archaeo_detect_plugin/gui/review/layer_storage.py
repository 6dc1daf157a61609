"""Moving a layer into a file that takes each verdict at once, and seeing that each arrives there."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorFileWriterTask,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ...algorithms.support.inputs.layer_files import file_of
from ...algorithms.support.search.record import take_record_along
from ...core.errors import UserError
from ...geo.vector.files.databases import is_database, write_through
from ...geo.vector.files.layer_naming import fit_layer_name
from ...geo.vector.files.read_back import Written, check_database

# The next candidate must not wait for a map that is still being drawn.
_PATIENCE_SECONDS, _RETRY_MS = 0.02, 200
_QUIET_TRIES, _MOST_TRIES = 25, 3000


class FileKeeper(QObject):
    """It keeps a layer's database complete in itself, so that a backup or a sync folder gets every change."""

    lagging = pyqtSignal(str)

    def __init__(self, layer: QgsVectorLayer) -> None:
        super().__init__()
        self._path, self._is_waiting = file_of(layer), False
        layer.afterCommitChanges.connect(self.catch_up)

    def catch_up(self) -> None:
        if not self._written_through() and not self._is_waiting:
            self._retry_later(1)

    def _retry_later(self, tries: int) -> None:
        self._is_waiting = True
        QTimer.singleShot(_RETRY_MS, partial(self._retry, tries))

    def _retry(self, tries: int) -> None:
        self._is_waiting = False
        if self._written_through() or tries == _MOST_TRIES:
            return
        if tries == _QUIET_TRIES:
            self.lagging.emit(
                f"Your verdicts are saved, but a copy of {self._path.name} would lack the latest. Check that "
                "the disk has room, and close other programs that have the file open."
            )
        self._retry_later(tries + 1)

    def _written_through(self) -> bool:
        try:
            return self._path is None or write_through(self._path, _PATIENCE_SECONDS)
        except RuntimeError:
            return False


def keeps_verdicts(layer: QgsVectorLayer) -> bool:
    """Scratch layers go with QGIS. Text formats are rewritten whole, and shapefiles cut notes short."""
    if not layer.dataProvider().capabilities() & Qgis.VectorProviderCapability.ChangeAttributeValues:
        return False
    if (path := file_of(layer)) is None:
        return layer.providerType() != "memory"
    return is_database(path) and not path.is_relative_to(QgsProcessingUtils.tempFolder())


def saving_task(layer: QgsVectorLayer, path: Path) -> QgsVectorFileWriterTask:
    if path.exists():
        raise UserError(f"{path.name} already exists. Choose a new file name for the review.")
    if layer.subsetString():
        raise UserError(
            "Clear the layer's filter first. Otherwise the features that it hides would not be saved."
        )
    return QgsVectorFileWriterTask(layer, str(path), _as_geopackage(layer, path))


def save_copy(layer: QgsVectorLayer, path: Path) -> None:
    """At once, so it is for a few features."""
    outcome, cause, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        layer, str(path), QgsProject.instance().transformContext(), _as_geopackage(layer, path)
    )
    if outcome != QgsVectorFileWriter.WriterError.NoError:
        raise UserError(f"{path} could not be written. {cause}")


def _as_geopackage(layer: QgsVectorLayer, path: Path) -> QgsVectorFileWriter.SaveVectorOptions:
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerName = "GPKG", fit_layer_name(path.stem, path.suffix)
    # A merged layer may hold the same fid twice.
    options.attributes = [index for index, name in enumerate(layer.fields().names()) if name.lower() != "fid"]
    return options


def move_to(layer: QgsVectorLayer, path: Path) -> None:
    """It keeps its style, its search record and its place in the project."""
    try:
        check_database(path, Written(features=len(layer.allFeatureIds())))
        take_record_along(layer, path)
    except (OSError, RuntimeError) as error:
        with suppress(OSError):
            path.unlink()
        raise UserError(
            f"{path.name} could not be saved completely. Check that the disk has room."
        ) from error
    layer.setDataSource(f"{path}|layername={fit_layer_name(path.stem, path.suffix)}", layer.name(), "ogr")
    QgsProject.instance().setDirty(True)
