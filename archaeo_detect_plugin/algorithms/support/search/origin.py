"""Where a layer of detections came from, so that a review needs no setting up.

The layer's search record says so. The project keeps what the user has chosen in the panel instead.
"""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from qgis.core import QgsMapLayer, QgsVectorLayer

from ....core.search_record import SearchRecord
from ....geo.raster.source import RasterInput
from ....workflows.shared.tile_folder import TileFolder
from .record import record_of

_PROPERTY = "archaeo_detect/origin"
# What the record said when the choice was made. A rerun on other rasters outdates the choice.
_RECORDED = "archaeo_detect/recorded_ground"


class Origin(NamedTuple):
    """`model` is empty for the bundled one."""

    rasters: RasterInput | TileFolder | None = None
    model: str = ""

    def store(self, layer: QgsMapLayer) -> None:
        layer.setCustomProperty(
            _PROPERTY, json.dumps([self.rasters and asdict(self.rasters), self.model], default=str)
        )
        layer.setCustomProperty(_RECORDED, _recorded_rasters(_record(layer)))

    @classmethod
    def of(cls, layer: QgsMapLayer) -> "Origin":
        rasters, model = None, ""
        with suppress(ValueError, TypeError):
            rasters, model = json.loads(layer.customProperty(_PROPERTY, ""))
        if record := _record(layer):
            model = record.model_path
            if not rasters or layer.customProperty(_RECORDED) != _recorded_rasters(record):
                rasters = record.ground
        return cls(_rasters_from(rasters), model)


def described(rasters: RasterInput | TileFolder | None) -> dict[str, Any] | None:
    """For a search record. Layers get shared, so the address of a server, with its password, stays out."""
    if rasters is None:
        return None
    if isinstance(rasters, TileFolder):
        return {**asdict(rasters), "folder": str(rasters.folder.absolute())}
    if Path(rasters.path).exists():
        return {**asdict(rasters), "path": str(Path(rasters.path).absolute())}
    return None if "://" in rasters.path or "password" in rasters.path.lower() else asdict(rasters)


def _record(layer: QgsMapLayer) -> SearchRecord | None:
    return record_of(layer) if isinstance(layer, QgsVectorLayer) else None


def _recorded_rasters(record: SearchRecord | None) -> str:
    return json.dumps(record.ground) if record else ""


def _rasters_from(description: Any) -> RasterInput | TileFolder | None:
    with suppress(ValueError, TypeError):
        if "folder" in description:
            return TileFolder(**{**description, "folder": Path(description["folder"])})
        return RasterInput(**description)
    return None
