"""The file behind a layer."""

import os
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayer, QgsProviderRegistry


def file_of(layer: QgsMapLayer) -> Path | None:
    if layer.providerType() not in ("ogr", "gdal", "delimitedtext", "gpx", "spatialite"):
        return None
    path = _source(layer).get("path")
    return Path(path) if path else None


def layer_name_of(layer: QgsMapLayer) -> str:
    """Within its file. Empty if the source names none."""
    name = _source(layer).get("layerName")
    return name if isinstance(name, str) else ""


def same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.normcase(first.resolve()) == os.path.normcase(second.resolve())


def _source(layer: QgsMapLayer) -> dict[str, Any]:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
