"""Where a layer of detections came from. The project keeps it, so that a review needs no setting up."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from qgis.core import QgsMapLayer

from ..geo.source import RasterInput
from ..workflows.survey.region import Region

_PROPERTY = "archaeo_detect/origin"


class Origin(NamedTuple):
    """`model` is empty for the bundled one."""

    ground: RasterInput | Region | None = None
    model: str = ""

    def store(self, layer: QgsMapLayer) -> None:
        layer.setCustomProperty(
            _PROPERTY, json.dumps([self.ground and asdict(self.ground), self.model], default=str)
        )

    @classmethod
    def of(cls, layer: QgsMapLayer) -> "Origin":
        with suppress(ValueError, TypeError):
            ground, model = json.loads(layer.customProperty(_PROPERTY, ""))
            if ground and "folder" in ground:
                return cls(Region(**{**ground, "folder": Path(ground["folder"])}), model)
            return cls(ground and RasterInput(**ground), model)
        return cls()
