"""The layer of detections, as every algorithm that searches for sites writes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsVectorLayer,
)

from ....core.card import ModelCard, SiteClass
from ....core.inventory import listed
from ....core.progress import Progress
from ....core.reporting import ReportingRule
from ....core.search_record import SearchRecord, write_record
from ....core.system.scratch import scratch_folder
from ....core.verdicts import NOTE_FIELD, VERDICT_FIELD
from ....geo.raster.source import RasterInput, parse_crs
from ....geo.vector.handwork import combined
from ....workflows.review.carry_over import Result, as_detected
from ....workflows.shared.search import Found
from ....workflows.shared.tile_folder import TileFolder
from ..base import Algorithm
from ..outputs.drafts import Outputs
from ..outputs.result_files import fields_of, new_feature
from ..outputs.styles import result_layer, show_class, show_verdicts, style_by_category
from ..parameters import (
    crs_text,
)
from .given_review import GivenReview
from .origin import Origin, described
from .record import keep_record_when_made_permanent


@dataclass(frozen=True)
class Method:
    """How the detections were made. `model` is None for the bundled one, and None takes the card's value."""

    card: ModelCard
    model: Path | None = None
    digest: str = ""
    threshold: float | None = None
    min_area_m2: float | None = None

    @property
    def trained_model(self) -> str:
        """The file that training on a review would start from, if it is not the bundled one."""
        return str(self.model.absolute()) if self.model and not self.card.is_by_example else ""


class DetectionsAlgorithm(Algorithm):
    rasters: RasterInput | TileFolder | None
    method: Method
    given_review: GivenReview | None = None
    restore_deleted = False

    def add_numbers(self) -> None:
        self.addOutput(QgsProcessingOutputNumber("COUNT", self.tr("Number of detections")))
        self.addOutput(QgsProcessingOutputNumber("SEARCHED_KM2", self.tr("Square kilometres searched")))

    def write_detections(
        self,
        found: Found,
        crs: QgsCoordinateReferenceSystem,
        outputs: Outputs,
        context: QgsProcessingContext,
        progress: Progress,
    ) -> dict[str, Any]:
        kinds = {"class": str, "confidence": float, "area_m2": float, "diameter_m": float}
        if self.method.card.input.is_terrain:
            kinds["relief_m"] = float
        kinds["id"] = str
        record, reference = self._record(found, crs, outputs), parse_crs(crs_text(crs))
        new_run = cache(lambda: replace(record, detections=as_detected(found)))
        # Only now, since the review may have gone on while this ran.
        earlier = outputs.handwork("OUTPUT", list(kinds), reference, new_run)
        if self.given_review:
            earlier, conflicts = combined(earlier, self.given_review.handwork(crs, context))
            if conflicts:
                progress.warn(
                    "The earlier review (REVIEWED) and the layer being replaced disagree on these "
                    f"detections, so the verdicts of the earlier review are used: {listed(conflicts)}."
                )
        result = Result(found, replace(earlier, deleted={}) if self.restore_deleted else earlier, reference)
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
        origin = Origin(self.rasters, self.method.trained_model)
        show_as_detections(result_layer(context, results.get("OUTPUT")), self.method.card.classes, origin)

    def _record(self, found: Found, crs: QgsCoordinateReferenceSystem, outputs: Outputs) -> SearchRecord:
        method, path = self.method, outputs.path("OUTPUT")
        rule = ReportingRule.of(method.card, method.threshold, method.min_area_m2)
        classes = zip(method.card.classes, rule.min_areas_m2, strict=True)
        return SearchRecord(
            searched_wkb=bytes(found.searched_ground().ExportToWkb()),
            crs_wkt=crs_text(crs),
            threshold=rule.threshold,
            classes=tuple(replace(entry, min_area_m2=area) for entry, area in classes),
            model_path=method.trained_model,
            model_digest=method.digest,
            ground=described(self.rasters),
            written_in=str(path.parent) if path else "",
            by_example=method.card.is_by_example,
        )


def show_as_detections(layer: QgsMapLayer | None, classes: Sequence[SiteClass], origin: Origin) -> None:
    """Style a result by class and verdict, and make it ready for a review."""
    if not isinstance(layer, QgsVectorLayer):
        return
    if (class_column := layer.fields().lookupField("class")) >= 0:
        style_by_category(layer, "class", {entry.name: entry.colour for entry in classes})
        for name in layer.uniqueValues(class_column):
            show_class(layer, str(name))
        show_verdicts(layer)
    origin.store(layer)
    keep_record_when_made_permanent(layer)
