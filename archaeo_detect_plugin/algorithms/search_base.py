"""What archaeo:detect and archaeo:survey share: the model's options, and the layer of detections."""

from collections.abc import Iterator
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterDefinition,
)

from ..core.progress import Progress
from ..workflows.search import BUNDLED_MODEL, Found, SearchSettings
from .base import Algorithm
from .outputs import Outputs
from .parameters import Values, area_parameter, explained, height_factor_parameter, model_file, number
from .result_files import fields_of, new_feature
from .styles import result_layer, style_by_category


class SearchAlgorithm(Algorithm):
    def search_parameters(self, about_area: str) -> list[QgsProcessingParameterDefinition]:
        return [
            explained(
                model_file("MODEL", self.tr("Model (empty for the bundled one)")),
                "A .safetensors file made by Archaeo Detect.",
            ),
            area_parameter(about_area),
            explained(
                number("THRESHOLD", self.tr("Least confidence (not set: the model's own)"), 0.01, 1),
                "From 0.01 to 1. The log shows the value that was used.",
            ),
            explained(
                number("MIN_AREA", self.tr("Least area in m² (not set: the model's own)"), 0, 1e9),
                "Smaller polygons are dropped. The model has a value for each class.",
                advanced=True,
            ),
            height_factor_parameter(),
        ]

    def add_numbers(self) -> None:
        self.addOutput(QgsProcessingOutputNumber("COUNT", self.tr("Number of detections")))
        self.addOutput(QgsProcessingOutputNumber("SEARCHED_KM2", self.tr("Square kilometres searched")))

    def read_search(self, values: Values, outputs: Outputs) -> SearchSettings:
        settings = SearchSettings(
            model=values.path("MODEL") or BUNDLED_MODEL,
            threshold=values.number("THRESHOLD"),
            min_area_m2=values.number("MIN_AREA"),
            device=values.choice("DEVICE"),
        )
        self.card = settings.card()
        return settings

    def write_detections(
        self,
        found: Found,
        crs: QgsCoordinateReferenceSystem,
        outputs: Outputs,
        context: QgsProcessingContext,
        progress: Progress,
    ) -> dict[str, Any]:
        fields = self._fields()
        outputs.write_features(
            "OUTPUT", fields, Qgis.WkbType.Polygon, crs, _features(found, fields), context, progress
        )
        return {"COUNT": sum(found.detections.counts().values()), "SEARCHED_KM2": found.searched_km2}

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        colours = {entry.name: entry.colour for entry in self.card.classes}
        style_by_category(result_layer(context, results.get("OUTPUT")), "class", colours)

    def _fields(self) -> QgsFields:
        measures = "confidence", "area_m2", "diameter_m", *["relief_m"] * self.card.input.is_terrain
        return fields_of({"class": str, **dict.fromkeys(measures, float), "id": str})


def _features(found: Found, fields: QgsFields) -> Iterator[QgsFeature]:
    for entry in found.detections.best_first():
        relief = [None if entry.relief_m is None else round(entry.relief_m, 2)] * found.card.input.is_terrain
        name = found.card.classes[entry.class_index].name
        yield new_feature(
            fields,
            entry.wkb,
            [name, entry.confidence, entry.area_m2, round(entry.diameter_m, 2), *relief, entry.id],
        )
