"""The search record of a layer in QGIS."""

import io
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from qgis.core import Qgis, QgsFeatureRequest, QgsMapLayer, QgsProject, QgsVariantUtils, QgsVectorLayer
from qgis.PyQt.QtCore import QByteArray

from ....core.search_record import SearchRecord, read_record
from ....geo.vector.files.databases import write_through
from ....geo.vector.files.record_files import fitting_record, store_record, stored_records
from ..inputs.layer_files import file_of, layer_name_of

# Qt's own kind of property: a custom property would put site locations into projects and copied styles.
_PROPERTY = "archaeo_search_record"


def record_of(layer: QgsVectorLayer | None) -> SearchRecord | None:
    """None for a layer that has none, or whose record is damaged or describes other detections."""
    if not isinstance(layer, QgsVectorLayer) or not layer.isValid():
        return None
    if min(layer.fields().lookupField(name) for name in ("id", "confidence")) < 0:
        return None
    stored = list(_stored(layer))
    record = fitting_record(stored, _ids_and_confidences(layer)) if stored else None
    path = file_of(layer)
    return _relocated(record, path.parent) if record and path else record


def attach_record(layer: QgsMapLayer, stored: bytes) -> None:
    """To a layer that is no file. It lasts as long as the layer is open."""
    layer.setProperty(_PROPERTY, QByteArray(stored))


def keep_record_when_made_permanent(layer: QgsVectorLayer) -> None:
    """QGIS then points the same layer at a new file. Call this on the main thread."""
    if layer.providerType() == "memory":
        # By its id, or the connection would keep the layer alive.
        layer.dataSourceChanged.connect(partial(_move_record_into_file, layer.id()))


def _move_record_into_file(layer_id: str) -> None:
    layer = QgsProject.instance().mapLayer(layer_id)
    if not isinstance(layer, QgsVectorLayer) or not layer.isValid() or (path := file_of(layer)) is None:
        return
    attached, name = layer.property(_PROPERTY), layer_name_of(layer)
    if isinstance(attached, QByteArray) and not stored_records(path, name) and record_of(layer):
        # If the file does not take it, it stays attached.
        with suppress(OSError, RuntimeError):
            store_record(io.BytesIO(attached.data()), path, name)
            write_through(path, patience_seconds=0)
            layer.setProperty(_PROPERTY, None)


def take_record_along(layer: QgsVectorLayer, path: Path) -> None:
    """Into a new file that holds a copy of the layer and nothing else."""
    for stored in _stored(layer):
        if read_record(stored):
            store_record(io.BytesIO(stored), path)
            return


def _stored(layer: QgsVectorLayer) -> Iterator[bytes]:
    if path := file_of(layer):
        yield from stored_records(path, layer_name_of(layer))
    if isinstance(attached := layer.property(_PROPERTY), QByteArray):
        yield attached.data()


def _ids_and_confidences(layer: QgsVectorLayer) -> Iterator[tuple[object, object]]:
    for feature in layer.getFeatures(QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)):
        if not QgsVariantUtils.isNull(feature["confidence"]):
            yield feature["id"], feature["confidence"]


def _relocated(record: SearchRecord, folder: Path) -> SearchRecord:
    """The model and the ground may have moved with the layer, as to another drive letter."""

    def moved(text: str) -> str:
        if not text or not record.written_in or Path(text).exists():
            return text
        try:
            beside = os.path.normpath(folder / os.path.relpath(text, record.written_in))
        except ValueError:  # on another drive
            return text
        return beside if Path(beside).exists() else text

    ground = record.ground and {
        key: moved(str(value)) if key in ("path", "folder") else value for key, value in record.ground.items()
    }
    return replace(record, model_path=moved(record.model_path), ground=ground)
