"""Moving a layer into a file that takes each verdict at once."""

from pathlib import Path

from qgis.core import (
    Qgis,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorFileWriter,
    QgsVectorFileWriterTask,
    QgsVectorLayer,
)

from ..algorithms.search_record import file_of, take_record_along
from ..core.errors import UserError
from ..geo.record_files import DATABASES


def keeps_verdicts(layer: QgsVectorLayer) -> bool:
    """Scratch layers go with QGIS. Text formats are rewritten whole, and shapefiles cut notes short."""
    if not layer.dataProvider().capabilities() & Qgis.VectorProviderCapability.ChangeAttributeValues:
        return False
    if (path := file_of(layer)) is None:
        return layer.providerType() != "memory"
    return path.suffix.lower() in DATABASES and not path.is_relative_to(QgsProcessingUtils.tempFolder())


def saving_task(layer: QgsVectorLayer, path: Path) -> QgsVectorFileWriterTask:
    if path.exists():
        raise UserError(f"{path.name} is there already. Give the review a file of its own.")
    if layer.subsetString():
        raise UserError("Clear the layer's filter first, or the features that it hides would be left behind.")
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerName = "GPKG", path.stem
    # A merged layer may hold the same fid twice.
    options.attributes = [index for index, name in enumerate(layer.fields().names()) if name.lower() != "fid"]
    return QgsVectorFileWriterTask(layer, str(path), options)


def move_to(layer: QgsVectorLayer, path: Path) -> None:
    """It keeps its style, its search record and its place in the project."""
    take_record_along(layer, path)
    layer.setDataSource(f"{path}|layername={path.stem}", layer.name(), "ogr")
    QgsProject.instance().setDirty(True)
