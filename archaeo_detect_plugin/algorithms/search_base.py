"""What archaeo:detect and archaeo:survey share: the model's options, and the layer of detections."""

import hashlib
from dataclasses import replace
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSource,
    QgsVectorLayer,
)

from ..core.errors import UserError
from ..core.inventory import listed
from ..core.progress import Progress
from ..core.scratch import scratch_folder
from ..core.search_record import SearchRecord, write_record
from ..core.verdicts import NOTE_FIELD, VERDICT_FIELD
from ..geo.reviewed import Reviewed, carried_over, merged
from ..geo.source import RasterInput, parse_crs
from ..geo.vectors import repaired
from ..workflows.carry_over import as_detected, result_rows
from ..workflows.search import BUNDLED_MODEL, Found, SearchSettings
from ..workflows.survey.region import Region
from .base import Algorithm
from .features import read_features
from .origin import Origin, described
from .outputs import Outputs
from .parameters import (
    Values,
    area_parameter,
    crs_text,
    explained,
    height_factor_parameter,
    model_file,
    number,
)
from .result_files import fields_of, new_feature
from .styles import result_layer, show_class, show_verdicts, style_by_category


class SearchAlgorithm(Algorithm):
    ground: RasterInput | Region | None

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
            explained(
                QgsProcessingParameterFeatureSource(
                    "REVIEWED",
                    self.tr("Earlier review to carry over"),
                    [Qgis.ProcessingSourceType.VectorAnyGeometry],
                    optional=True,
                ),
                "Its verdicts and notes pass to the detections in the same places. Those in a layer that "
                "OUTPUT replaces always do.",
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
        self.card, self._model, self._review = settings.card(), values.path("MODEL"), None
        self._search, self._model_digest = settings, hashlib.sha256(settings.model.read_bytes()).hexdigest()
        if values.is_set("REVIEWED"):
            # It may be the output too: it is backed up before it is replaced.
            review = read_features(Values(self, values.parameters, values.context), "REVIEWED")
            if (verdicts := review.verdicts()) is None:
                raise UserError(f"{review.name} has no verdict field. Choose a layer that you have reviewed.")
            notes = review.texts(NOTE_FIELD)
            self._review = review.where(any(said) for said in zip(verdicts, notes, strict=True))
        return settings

    def write_detections(
        self,
        found: Found,
        crs: QgsCoordinateReferenceSystem,
        outputs: Outputs,
        context: QgsProcessingContext,
        progress: Progress,
    ) -> dict[str, Any]:
        measures = "confidence", "area_m2", "diameter_m", *["relief_m"] * self.card.input.is_terrain
        kinds, reference = (
            {"class": str, **dict.fromkeys(measures, float), "id": str},
            parse_crs(crs_text(crs)),
        )
        # Only now, since the review may have gone on while this ran.
        earlier, conflicts = merged(
            outputs.reviewed("OUTPUT", list(kinds), reference), self._given(crs, context)
        )
        if conflicts:
            progress.warn(f"REVIEWED changes the verdicts that OUTPUT had for: {listed(conflicts)}.")
        kinds |= dict.fromkeys((VERDICT_FIELD, NOTE_FIELD) if earlier else (), str)
        fields = fields_of(kinds)
        carried, left = carried_over(earlier, found.detections)
        rows = result_rows(found, earlier, carried, left, reference, progress)
        features = (new_feature(fields, wkb, [row.get(name) for name in kinds]) for wkb, row in rows)
        outputs.write_features("OUTPUT", fields, Qgis.WkbType.Polygon, crs, features, context, progress)
        with scratch_folder() as folder:
            write_record(folder / "record", self._record(found, crs, outputs), as_detected(found, carried))
            outputs.keep_record("OUTPUT", folder / "record", context)
        return {"COUNT": sum(found.detections.counts().values()), "SEARCHED_KM2": found.searched_km2}

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        colours = {entry.name: entry.colour for entry in self.card.classes}
        if isinstance(layer := result_layer(context, results.get("OUTPUT")), QgsVectorLayer):
            style_by_category(layer, "class", colours)
            for name in layer.uniqueValues(layer.fields().lookupField("class")):
                show_class(layer, str(name))
            show_verdicts(layer)
            Origin(self.ground, str(self._model or "")).store(layer)

    def _record(self, found: Found, crs: QgsCoordinateReferenceSystem, outputs: Outputs) -> SearchRecord:
        threshold, least_m2, path = self._search.threshold, self._search.min_area_m2, outputs.path("OUTPUT")
        return SearchRecord(
            searched_wkb=bytes(found.searched_ground().ExportToWkb()),
            crs_wkt=crs_text(crs),
            threshold=self.card.threshold if threshold is None else threshold,
            classes=tuple(
                entry if least_m2 is None else replace(entry, min_area_m2=least_m2)
                for entry in self.card.classes
            ),
            model_path=str(self._model.absolute()) if self._model else "",
            model_digest=self._model_digest,
            ground=described(self.ground),
            written_in=str(path.parent) if path else "",
        )

    def _given(self, crs: QgsCoordinateReferenceSystem, context: QgsProcessingContext) -> list[Reviewed]:
        if (review := self._review) is None:
            return []
        columns = review.texts("class"), review.verdicts() or [], review.texts(NOTE_FIELD), review.ids()
        return [
            Reviewed(repaired(record.wkb), *said)
            for record, *said in zip(review.records(crs, context), *columns, strict=True)
        ]
