"""archaeo:evaluate"""

import json
from collections.abc import Iterator
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterString,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.inventory import ONLY_CLASS, listed, tidy_class
from ..core.progress import Progress
from ..core.verdicts import REJECTED
from ..workflows.evaluate import Comparison, Outcome, evaluate
from ..workflows.reports.evaluation import write_evaluation_report
from ..workflows.reports.page import score
from .base import Algorithm, versions
from .features import Features, read_features, read_surveyed
from .outputs import Outputs
from .parameters import (
    Values,
    crs_text,
    explained,
    field,
    layer_or_table,
    number,
    report_parameter,
    surveyed_parameter,
)
from .styles import result_layer, style_by_category

_STATUS_COLOURS = {"known": "#3cb44b", "new": "#1f78ff", "missed": "#e6194b"}
_NUMBERS = {
    "PRECISION": "Precision",
    "RECALL": "Recall",
    "F1": "F1",
    "KNOWN": "Known objects found",
    "NEW": "Unmatched detections",
    "MISSED": "Known objects missed",
    "NEW_PER_KM2": "Unmatched detections a km²",
    "MEAN_IOU": "Mean IoU against polygons",
    "SUGGESTED_THRESHOLD": "Suggested threshold",
}
# Most formats hold these only as text.
_NESTED = (QMetaType.Type.QVariantMap, QMetaType.Type.QVariantList, QMetaType.Type.QStringList)
# Formats keep these names for their own columns.
_RESERVED = ("fid", "geom", "geometry", "ogc_fid")


class Evaluate(Algorithm):
    def name(self) -> str:
        return "evaluate"

    def displayName(self) -> str:
        return self.tr("Score detections")

    def tags(self) -> list[str]:
        return ["archaeology", "evaluate", "precision", "recall", "f1", "accuracy", "inventory"]

    def shortDescription(self) -> str:
        return self.tr("Compares detections with an inventory of known sites.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Marks each object as known (detected and in the inventory), new (detected only) or missed (in "
            "the inventory only), and reports precision, recall and F1 with their intervals.\n"
            "Matching is one to one. A detection hits a point or line when its centre lies within the "
            "tolerance, and a polygon when its centre lies in the polygon's bounding box.\n"
            "Give the surveyed area if the inventory reaches beyond the ground that you searched, or those "
            "sites count as missed. Without a class field, any detection can hit any known object.\n"
            "For a score to publish, use ground that the model was not trained on."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            layer_or_table("INPUT", self.tr("Detections")),
            layer_or_table("REFERENCE", self.tr("Inventory of known sites")),
            explained(
                field("CLASS_FIELD", self.tr("Class field of the inventory"), "REFERENCE"),
                "With it, a detection must also be of the right class.",
            ),
            explained(
                number("TOLERANCE", self.tr("Tolerance for points and lines in m"), 0.001, 100_000, 10),
                "About the radius of a site.",
            ),
            explained(
                surveyed_parameter(), "Only objects whose centre lies inside these polygons are scored."
            ),
            explained(
                QgsProcessingParameterString("ONLY_CLASS", self.tr("Score only this class"), optional=True),
                "For an inventory of one kind of site, such as barrow.",
            ),
            explained(
                field("INPUT_CLASS_FIELD", self.tr("Class field of the detections"), "INPUT"),
                "If it is not named “class”.",
                advanced=True,
            ),
            explained(
                field("CONFIDENCE_FIELD", self.tr("Confidence field of the detections"), "INPUT"),
                "If it is not named “confidence”.",
                advanced=True,
            ),
            QgsProcessingParameterFeatureSink(
                "OUTPUT", self.tr("Known, new and missed"), Qgis.ProcessingSourceType.VectorAnyGeometry
            ),
            report_parameter(),
        ):
            self.addParameter(parameter)
        for name, label in _NUMBERS.items():
            self.addOutput(QgsProcessingOutputNumber(name, self.tr(label)))

    def read(self, values: Values, outputs: Outputs) -> None:
        found, known, surveyed = (
            read_features(values, "INPUT"),
            read_features(values, "REFERENCE"),
            read_surveyed(values),
        )
        if found.has("confidence") and (verdicts := found.verdicts()):
            # A rerun keeps what was once rejected, though it no longer detects it.
            pairs = zip(verdicts, found.column("confidence"), strict=True)
            found = found.where(
                verdict != REJECTED or confidence is not None for verdict, confidence in pairs
            )
        known_class, only = values.text("CLASS_FIELD"), tidy_class(values.text("ONLY_CLASS"))
        found_class = values.text("INPUT_CLASS_FIELD") or next(
            (name for name in ("class", known_class) if found.has(name)), "class"
        )
        if only:
            kept = found.of_class(found_class, only)
            if found.features and not kept.features:
                self.notes.append(
                    f"No detection has the class “{only}”. They have: "
                    f"{listed(sorted({tidy_class(name) for name in found.column(found_class)}))}."
                )
            found, known = kept, known.of_class(known_class, only, "ignore") if known_class else known
        self.notes += found.notes + known.notes
        self._found, self._known = found, known
        self._crs = found.crs if found.crs.isValid() else known.crs
        self._comparison = Comparison(
            found.records(
                self._crs,
                values.context,
                found_class if known_class and found.features else "",
                only_class=only or ONLY_CLASS,
            ),
            self._confidences(found, values.text("CONFIDENCE_FIELD")),
            known.as_reviewed(
                known.records(self._crs, values.context, known_class, only_class=only or ONLY_CLASS)
            ),
            surveyed.records(self._crs, values.context) if surveyed else None,
            crs_text(self._crs),
            values.number("TOLERANCE") or 0,
        )
        # Without class matching, a detection still shows its own class.
        self._shown_classes = (
            found.column(found_class) if not known_class and found.has(found_class) else None
        )

    def _confidences(self, found: Features, name: str) -> list[float] | None:
        if not name and not found.has("confidence"):
            return None
        # A site that someone added by hand has no confidence, and passes any threshold.
        confidences = found.numbers(name or "confidence")
        highest = max((value for value in confidences if value is not None), default=None)
        return None if highest is None else [highest if value is None else value for value in confidences]

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        result = evaluate(self._comparison, progress)
        polygons = all(
            feature.geometry().type() == Qgis.GeometryType.Polygon for feature in self._found.features
        )
        kind = Qgis.WkbType.MultiPolygon if polygons else Qgis.WkbType.Point
        fields, copied = self._fields()
        outputs.write_features(
            "OUTPUT",
            fields,
            kind,
            self._crs,
            self._features(result.outcomes, fields, copied, polygons),
            context,
            progress,
        )
        if report := outputs.draft("REPORT"):
            write_evaluation_report(report, result, self._comparison.tolerance_m, versions())
        for name, tally in result.tallies.items():
            progress.info(
                f"{name}: {tally.hits} known, {tally.unmatched} new, {tally.missed} missed; "
                f"precision {score(tally.precision)}, recall {score(tally.recall)}, F1 "
                f"{score(tally.f1, tally.f1_interval)}."
            )
        total = result.total
        return {
            "PRECISION": total.precision or 0.0,
            "RECALL": total.recall or 0.0,
            "F1": total.f1 or 0.0,
            "KNOWN": total.hits,
            "NEW": total.unmatched,
            "MISSED": total.missed,
            "NEW_PER_KM2": total.unmatched / result.area_km2,
            "MEAN_IOU": result.mean_iou,
            "SUGGESTED_THRESHOLD": result.suggested[0] if result.suggested else None,
        }

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        style_by_category(result_layer(context, results["OUTPUT"]), "status", _STATUS_COLOURS)

    def _fields(self) -> tuple[QgsFields, list[int]]:
        """The fields, and which of the detections' are among them. A name in use gets a prefix."""
        fields = QgsFields()
        for name, kind in (
            ("status", QMetaType.Type.QString),
            ("class", QMetaType.Type.QString),
            ("distance_m", QMetaType.Type.Double),
        ):
            fields.append(QgsField(name, kind))
        copied = [
            index
            for index, name in enumerate(self._found.fields.names())
            if name.lower() not in ("class", *_RESERVED)
        ]
        for prefix, originals in (
            ("det_", [self._found.fields.at(index) for index in copied]),
            ("ref_", self._known.fields.toList()),
        ):
            for original in originals:
                copy = QgsField(
                    original.name(),
                    original.type(),
                    len=original.length(),
                    prec=original.precision(),
                    subType=original.subType(),
                )
                if original.type() in _NESTED:
                    copy = QgsField(original.name(), QMetaType.Type.QString)
                # Of two ids, the inventory's is the one that people know.
                taken = ["id"] if prefix == "det_" and self._known.has("id") else []
                while copy.name().lower() in (*_RESERVED, *taken, *map(str.lower, fields.names())):
                    copy.setName(prefix + copy.name())
                fields.append(copy)
        return fields, copied

    def _features(
        self, outcomes: list[Outcome], fields: QgsFields, copied: list[int], polygons: bool
    ) -> Iterator[QgsFeature]:
        for outcome in outcomes:
            geometry, feature = QgsGeometry(), QgsFeature(fields)
            geometry.fromWkb(outcome.wkb)
            if polygons:
                geometry.convertToMultiType()
            feature.setGeometry(geometry if polygons else geometry.centroid())
            name, own, theirs = outcome.class_name, [None] * len(copied), [None] * self._known.fields.count()
            if outcome.detection is not None:
                own = [self._found.features[outcome.detection].attribute(index) for index in copied]
                name = tidy_class(self._shown_classes[outcome.detection]) if self._shown_classes else name
            if outcome.reference is not None:
                theirs = self._known.features[outcome.reference].attributes()
            carried = [
                json.dumps(value, ensure_ascii=False, default=str)
                if isinstance(value, dict | list)
                else value
                for value in (*own, *theirs)
            ]
            feature.setAttributes([outcome.status, name, outcome.distance_m, *carried])
            yield feature
