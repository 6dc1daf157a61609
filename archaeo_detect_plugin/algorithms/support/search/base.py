"""What archaeo:detect and archaeo:survey share: the model's options, and the layer of detections."""

import hashlib
from dataclasses import replace
from functools import cache
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSource,
    QgsVectorLayer,
)

from ....core.inventory import listed
from ....core.progress import Progress
from ....core.search_record import SearchRecord, write_record
from ....core.system.scratch import scratch_folder
from ....core.verdicts import NOTE_FIELD, VERDICT_FIELD
from ....geo.raster.source import RasterInput, parse_crs
from ....geo.vector.handwork import combined
from ....workflows.review.carry_over import Result, as_detected
from ....workflows.shared.search import BUNDLED_MODEL, Found, SearchSettings
from ....workflows.shared.tile_folder import TileFolder
from ..base import Algorithm
from ..outputs.drafts import Outputs
from ..outputs.result_files import fields_of, new_feature
from ..outputs.styles import result_layer, show_class, show_verdicts, style_by_category
from ..parameters import (
    Values,
    area_parameter,
    crs_text,
    explained,
    height_factor_parameter,
    model_file,
    number,
)
from .given_review import GivenReview
from .origin import Origin, described
from .record import keep_record_when_made_permanent


class SearchAlgorithm(Algorithm):
    rasters: RasterInput | TileFolder | None

    def search_parameters(self, about_area: str) -> list[QgsProcessingParameterDefinition]:
        return [
            explained(
                model_file("MODEL", self.tr("Model (empty for the bundled one)")),
                "A .safetensors file that was trained with Archaeo Detect.",
            ),
            area_parameter(about_area),
            explained(
                number("THRESHOLD", self.tr("Confidence threshold (not set: the model's own)"), 0.01, 1),
                "Detections with a lower confidence are dropped. A lower value, such as 0.5, misses fewer "
                "sites and gives more false alarms.",
            ),
            explained(
                number("MIN_AREA", self.tr("Minimum area in m² (not set: the model's own)"), 0, 1e9),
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
                "Your verdicts, notes, corrections and deletions in this layer are carried over to the new "
                "detections. If the output replaces a reviewed layer, that happens without this setting.",
            ),
            explained(
                QgsProcessingParameterBoolean(
                    "RESTORE_DELETED", self.tr("Bring back deleted detections"), False
                ),
                "Without this, a detection that you deleted from the earlier layer stays deleted.",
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
        self.card, self._model = settings.card(), values.path("MODEL")
        self._search, self._model_digest = settings, hashlib.sha256(settings.model.read_bytes()).hexdigest()
        self._review = GivenReview(values) if values.is_set("REVIEWED") else None
        self._restore_deleted = values.flag("RESTORE_DELETED")
        return settings

    def write_detections(
        self,
        found: Found,
        crs: QgsCoordinateReferenceSystem,
        outputs: Outputs,
        context: QgsProcessingContext,
        progress: Progress,
    ) -> dict[str, Any]:
        kinds = {"class": str, "confidence": float, "area_m2": float, "diameter_m": float}
        if self.card.input.is_terrain:
            kinds["relief_m"] = float
        kinds["id"] = str
        record, reference = self._record(found, crs, outputs), parse_crs(crs_text(crs))
        new_run = cache(lambda: replace(record, detections=as_detected(found)))
        # Only now, since the review may have gone on while this ran.
        earlier = outputs.handwork("OUTPUT", list(kinds), reference, new_run)
        if self._review:
            earlier, conflicts = combined(earlier, self._review.handwork(crs, context))
            if conflicts:
                progress.warn(f"REVIEWED changes the verdicts that OUTPUT had for: {listed(conflicts)}.")
        result = Result(found, replace(earlier, deleted={}) if self._restore_deleted else earlier, reference)
        result.report(progress)
        if earlier.reviewed:
            kinds |= {VERDICT_FIELD: str, NOTE_FIELD: str}
        fields = fields_of(kinds)
        features = (new_feature(fields, wkb, [row.get(name) for name in kinds]) for wkb, row in result.rows())
        outputs.write_features("OUTPUT", fields, Qgis.WkbType.Polygon, crs, features, context, progress)
        with scratch_folder() as folder:
            record = replace(record, undetected=result.undetected)
            write_record(folder / "record", record, result.detections())
            outputs.keep_record("OUTPUT", folder / "record", context)
        return {"COUNT": result.count, "SEARCHED_KM2": found.searched_km2}

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        colours = {entry.name: entry.colour for entry in self.card.classes}
        if isinstance(layer := result_layer(context, results.get("OUTPUT")), QgsVectorLayer):
            style_by_category(layer, "class", colours)
            for name in layer.uniqueValues(layer.fields().lookupField("class")):
                show_class(layer, str(name))
            show_verdicts(layer)
            Origin(self.rasters, str(self._model or "")).store(layer)
            keep_record_when_made_permanent(layer)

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
            ground=described(self.rasters),
            written_in=str(path.parent) if path else "",
        )
