"""archaeo:rerank"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
)

from ..core.errors import UserError
from ..core.progress import Progress
from ..core.search_record import write_record
from ..core.system.scratch import scratch_folder
from ..core.verdicts import PRIORITY_FIELD, are_priorities
from ..workflows.similar.candidates import MOST_COMPARED, CandidateToRank, ComparisonSettings
from ..workflows.similar.rerank import rerank
from .support.base import Algorithm
from .support.engine_settings import similarity_setup
from .support.inputs.features import Features, read_features
from .support.outputs.drafts import Outputs
from .support.outputs.result_files import fields_of
from .support.outputs.styles import result_layer
from .support.parameters import (
    Values,
    crs_text,
    device_parameter,
    explained,
    height_factor_parameter,
    input_kind_parameter,
    layer_or_table,
    number,
    pattern_parameter,
    weights_parameter,
)
from .support.search.detections import show_as_detections
from .support.search.given_rasters import given_rasters, raster_and_folder_parameters
from .support.search.origin import Origin
from .support.search.record import record_of


class Rerank(Algorithm):
    def name(self) -> str:
        return "rerank"

    def displayName(self) -> str:
        return self.tr("Rank by verdicts")

    def tags(self) -> list[str]:
        return ["archaeology", "review", "verdict", "priority", "rerank", "sort", "similar", "false alarms"]

    def shortDescription(self) -> str:
        return self.tr("Puts first the candidates that look most like those you accepted.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose a layer in which you have accepted and rejected some candidates. Thirty verdicts are a "
            "good start. The result is a copy with the field “priority”, from 0 to 1. It is high for "
            "candidates that look like the accepted ones and unlike the rejected ones. The confidence stays "
            "as it is, and no candidate is removed.\n"
            "The review and the field list follow the priority. The log says about how many true sites are "
            "left among the candidates without a verdict.\n"
            "“Review detections” does the same after each verdict."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            layer_or_table("INPUT", self.tr("Reviewed detections")),
            *raster_and_folder_parameters(
                "If you give neither this nor a folder, the one in which the candidates were found is used."
            ),
            explained(
                number(
                    "MOST_COMPARED", self.tr("Most candidates to compare"), 1, 100_000, MOST_COMPARED, True
                ),
                "The most confident so many are compared with your verdicts. More take longer.",
                advanced=True,
            ),
            input_kind_parameter(self.tr("Kind of raster")),
            pattern_parameter(),
            height_factor_parameter(),
            weights_parameter(),
            device_parameter(),
            explained(
                QgsProcessingParameterFeatureSink("OUTPUT", self.tr("Ranked detections")),
                "The same rows and fields, with the priority. Accepted sites have 1, and rejected ones 0.",
            ),
        ):
            self.addParameter(parameter)
        for name, label in (
            ("SITES_LEFT", self.tr("True sites likely left")),
            ("SITES_LEFT_LOW", self.tr("Low estimate of the sites left")),
            ("SITES_LEFT_HIGH", self.tr("High estimate of the sites left")),
        ):
            self.addOutput(QgsProcessingOutputNumber(name, label))

    def read(self, values: Values, outputs: Outputs) -> None:
        self._found = found = read_features(values, "INPUT")
        self.notes += found.notes
        if found.has(PRIORITY_FIELD) and not are_priorities(found.column(PRIORITY_FIELD)):
            raise UserError(
                f"{found.name} has a field “{PRIORITY_FIELD}” of its own, which would be replaced. Rename it."
            )
        self._candidates = _candidates(found)
        layer = values.vector_layer("INPUT")
        self._kind = layer.wkbType() if layer and layer.isSpatial() else Qgis.WkbType.Point
        self._record, origin = record_of(layer), Origin.of(layer) if layer else Origin()
        if self._record and values.is_filtered("INPUT"):
            # With the record, the other rows would count as deleted.
            self._record = None
            self.notes.append(
                f"Only the selected or filtered part of {found.name} is ranked, so the result has no record "
                "of the search."
            )
        if values.is_set("RASTER") and values.is_set("FOLDER"):
            raise UserError("Give either a raster (RASTER) or a folder of tiles (FOLDER), not both.")
        rasters = given_rasters(values) or origin.rasters
        if rasters is None:
            raise UserError(
                f"{found.name} does not say where its candidates were found. Give the raster (RASTER) or the "
                "folder of tiles (FOLDER)."
            )
        self._origin = Origin(rasters, origin.model)
        engine = replace(similarity_setup(values.path("IMAGENET_FOLDER")), device=values.choice("DEVICE"))
        self._settings = ComparisonSettings(rasters, crs_text(found.crs), engine, values.choice("INPUT_KIND"))
        self._most_compared = int(values.number("MOST_COMPARED"))

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        priorities, left = rerank(self._candidates, self._settings, self._most_compared, progress)
        fields = _fields_with_priority(self._found.fields)
        features = _with_priorities(self._found, fields, priorities)
        outputs.write_features("OUTPUT", fields, self._kind, self._found.crs, features, context, progress)
        if self._record:
            path = outputs.path("OUTPUT")
            record = replace(self._record, written_in=str(path.parent) if path else "")
            with scratch_folder() as scratch:
                write_record(scratch / "record", record, record.detections.items())
                outputs.keep_record("OUTPUT", scratch / "record", context)
        return {
            "SITES_LEFT": left and left.likely,
            "SITES_LEFT_LOW": left and left.low,
            "SITES_LEFT_HIGH": left and left.high,
        }

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        classes = self._record.classes if self._record else ()
        show_as_detections(result_layer(context, results.get("OUTPUT")), classes, self._origin)


def _candidates(found: Features) -> list[CandidateToRank]:
    def numbers(name: str) -> list[float]:
        values = found.numbers(name) if found.has(name) else [None] * len(found.features)
        return [math.nan if value is None else value for value in values]

    shapes = (bytes(feature.geometry().asWkb()) for feature in found.features)
    verdicts = found.verdicts() or [""] * len(found.features)
    columns = zip(shapes, numbers("confidence"), numbers("diameter_m"), verdicts, strict=True)
    return [CandidateToRank(*row) for row in columns]


def _fields_with_priority(given: QgsFields) -> QgsFields:
    """Without a GeoPackage's own row numbers, which a merged layer may hold twice."""
    fields = QgsFields()
    for field in given.toList():
        if field.name().lower() not in ("fid", PRIORITY_FIELD):
            fields.append(field)
    fields.extend(fields_of({PRIORITY_FIELD: float}))
    return fields


def _with_priorities(found: Features, fields: QgsFields, priorities: np.ndarray) -> Iterator[QgsFeature]:
    copied = [found.fields.indexOf(name) for name in fields.names()[:-1]]
    for original, priority in zip(found.features, priorities.tolist(), strict=True):
        feature = QgsFeature(fields)
        feature.setGeometry(original.geometry())
        feature.setAttributes([*(original.attribute(index) for index in copied), priority])
        yield feature
