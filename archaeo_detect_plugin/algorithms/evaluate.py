"""archaeo:evaluate"""

from dataclasses import replace
from itertools import compress
from pathlib import PureWindowsPath
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterString,
)

from ..core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, ONLY_CLASS, Record, class_key, listed, tidy_class
from ..core.progress import Progress
from ..core.search_record import SearchRecord
from ..workflows.evaluate.comparison import KNOWN, MISSED, NEW, Comparison
from ..workflows.evaluate.report import summary, write_evaluation_report
from ..workflows.evaluate.scoring import evaluate
from ..workflows.evaluate.threshold import why_no_threshold
from .support.base import Algorithm, versions
from .support.inputs.containers import later_results
from .support.inputs.features import Features, read_features, read_surveyed
from .support.outputs.drafts import Outputs
from .support.outputs.scored_layer import ScoredLayer
from .support.outputs.styles import result_layer, style_by_category
from .support.parameters import (
    Values,
    crs_text,
    explained,
    field,
    layer_or_table,
    number,
    report_parameter,
    surveyed_parameter,
)
from .support.search.record import record_of
from .support.search.run_detections import RunDetections, from_record, is_from_detect, without_record

_STATUS_COLOURS = {KNOWN: "#3cb44b", NEW: "#1f78ff", MISSED: "#e6194b"}
_NUMBERS = {
    "PRECISION": "Precision",
    "RECALL": "Recall",
    "F1": "F1",
    "KNOWN": "Known: detections that match a recorded site",
    "NEW": "New: detections that match no recorded site",
    "MISSED": "Missed: recorded sites that were not detected",
    "NEW_PER_KM2": "New detections per km²",
    "MEAN_IOU": "Mean IoU against polygons (with background if a surveyed area is given, otherwise without)",
    "MEAN_CLASS_IOU": "Mean IoU against polygons (always without background)",
    "SUGGESTED_THRESHOLD": "Suggested threshold",
}


class Evaluate(Algorithm):
    def name(self) -> str:
        return "evaluate"

    def displayName(self) -> str:
        return self.tr("Score detections")

    def tags(self) -> list[str]:
        return ["archaeology", "evaluate", "precision", "recall", "f1", "accuracy", "inventory"]

    def shortDescription(self) -> str:
        return self.tr("Compares detections with your inventory of recorded sites.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose the detections and your inventory, and press Run. A detection is marked “known” if it "
            "matches a recorded site, and “new” if it does not. A recorded site that was not detected is "
            "marked “missed”.\n"
            "The report gives precision (the share of detections that match), recall (the share of "
            "recorded sites that were detected) and F1, which combines the two.\n"
            "The model's own result is scored. Sites that you drew are left out, and detections that you "
            "corrected or deleted count as the model gave them.\n"
            "Each recorded site can match one detection. A roundish detection matches a point or line if "
            "its centre is within the tolerance, and a roundish polygon if its centre is in that polygon's "
            "bounding box. Long or ragged shapes must overlap.\n"
            "Recorded sites outside the searched area do not count as missed. For detections from another "
            "tool, give the searched area as the surveyed area.\n"
            "For a score to publish, use an area that the model was not trained on."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for parameter in (
            layer_or_table("INPUT", self.tr("Detections")),
            layer_or_table("REFERENCE", self.tr("Inventory of recorded sites")),
            explained(
                field("CLASS_FIELD", self.tr("Class field of the inventory"), "REFERENCE"),
                "If you choose one, a detection must also have the right class. Otherwise any detection "
                "can match any site.",
            ),
            explained(
                number("TOLERANCE", self.tr("Tolerance for points and lines in m"), 0.001, 100_000, 10),
                "A detection within this distance matches a recorded site. Use about the radius of a site.",
            ),
            explained(
                surveyed_parameter(),
                "The area in which your inventory is complete. Only objects inside it are scored. If you "
                "leave it empty, the whole searched area is scored.",
            ),
            explained(
                QgsProcessingParameterString("ONLY_CLASS", self.tr("Score only this class"), optional=True),
                "Use this if the inventory holds one kind of site, such as barrow.",
            ),
            explained(
                field("INPUT_CLASS_FIELD", self.tr("Class field of the detections"), "INPUT"),
                "Choose it only if it is not named “class”.",
                advanced=True,
            ),
            explained(
                field("CONFIDENCE_FIELD", self.tr("Confidence field of the detections"), "INPUT"),
                "Choose it only if it is not named “confidence”.",
                advanced=True,
            ),
            explained(
                QgsProcessingParameterBoolean(
                    "WHOLE_RUN", self.tr("Score everything that the model found"), True
                ),
                "Detections that are deleted, filtered out or not selected count too. Leaving them out can "
                "make the model look better than it is.",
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
        rows, known, surveyed = (
            read_features(values, "INPUT"),
            read_features(values, "REFERENCE"),
            read_surveyed(values),
        )
        layer, confidence_field = values.vector_layer("INPUT"), values.text("CONFIDENCE_FIELD")
        if record := record_of(layer):
            run = from_record(rows, record, values.flag("WHOLE_RUN"), values.context)
        else:
            run = without_record(rows, confidence_field or "confidence", values.is_filtered("INPUT"))
        self._remarks = list(run.remarks)
        if layer and (later := later_results(layer)):
            self._remarks.append(
                f"The file of {rows.name} also holds a later result ({listed(later)}), which is not scored "
                "here. To score it, choose that layer."
            )
        known_class, only = values.text("CLASS_FIELD"), tidy_class(values.text("ONLY_CLASS"))
        found_class = values.text("INPUT_CLASS_FIELD") or next(
            (name for name in ("class", known_class) if rows.has(name)), "class"
        )
        classes = (
            _classes(run, found_class) if known_class or only else [ONLY_CLASS] * len(run.found.features)
        )
        wanted = [not only or class_key(name) == class_key(only) for name in classes]
        if classes and not any(wanted):
            self.notes.append(
                f"No detection has the class “{only}”. Their classes are: {listed(sorted(set(classes)))}."
            )
        found = run.found.where(wanted)
        if only and known_class:
            known = known.of_class(known_class, only, IGNORE_CLASS, "")
        if record and known_class and found_class.lower() == "class":
            self._remarks += _about_foreign_classes(record, known.column(known_class))
        self.notes += found.notes + known.notes + self._remarks
        self._settings = _settings(record, known_class, only)
        self._crs = found.crs if found.crs.isValid() else known.crs
        detections = found.records(self._crs, values.context, only_class=only or ONLY_CLASS)
        if known_class:
            pairs = zip(detections, compress(classes, wanted), strict=True)
            detections = [detection._replace(class_name=name) for detection, name in pairs]
        reference = known.records(self._crs, values.context, known_class, only_class=only or ONLY_CLASS)
        self._comparison = Comparison(
            detections,
            _confidences(found, confidence_field),
            known.as_reviewed(reference if known_class else _without_non_sites(known, reference)),
            surveyed.records(self._crs, values.context) if surveyed else None,
            crs_text(self._crs),
            values.number("TOLERANCE") or 0,
            run.searched,
            _why_no_threshold(run, record, wanted, confidence_field),
        )
        # Without class matching, a detection still shows its own class.
        shown_classes = found.column(found_class) if not known_class and found.has(found_class) else None
        self._layer = ScoredLayer(found, known, shown_classes)

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        result, layer = evaluate(self._comparison, progress), self._layer
        outputs.write_features(
            "OUTPUT", layer.fields, layer.kind, self._crs, layer.features(result.outcomes), context, progress
        )
        for line in summary(result, self._comparison):
            progress.info(line)
        if report := outputs.draft("REPORT"):
            explained_result = replace(result, left_out=self._remarks + result.left_out)
            write_evaluation_report(report, explained_result, self._comparison, self._settings, versions())
        total = result.total
        return {
            "PRECISION": total.precision or 0.0,
            "RECALL": total.recall or 0.0,
            "F1": total.f1 or 0.0,
            "KNOWN": total.hits,
            "NEW": total.unmatched,
            "MISSED": total.missed,
            "NEW_PER_KM2": total.unmatched / result.area_km2 if result.area_km2 else None,
            "MEAN_IOU": result.mean_iou,
            "MEAN_CLASS_IOU": result.mean_class_iou,
            "SUGGESTED_THRESHOLD": result.suggested[0] if result.suggested else None,
        }

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        style_by_category(result_layer(context, results["OUTPUT"]), "status", _STATUS_COLOURS)


def _settings(record: SearchRecord | None, known_class: str, only: str) -> dict[str, str]:
    classes = "Classes were not compared, so any detection can match any recorded site."
    if known_class:
        classes = f"Classes were compared with the inventory's field “{known_class}”."
    settings = {"Classes": f"{classes} Only “{only}” is scored." if only else classes}
    if record:
        model = PureWindowsPath(record.model_path).name or "The bundled model"
        settings["Run"] = f"{model} (SHA-256 {record.model_digest[:12]}…), threshold {record.threshold:g}."
    return settings


def _about_foreign_classes(record: SearchRecord, known_classes: list[Any]) -> list[str]:
    usual = {class_key(entry.name) for entry in record.classes} | {"", IGNORE_CLASS, BACKGROUND_CLASS}
    foreign = sorted({name for name in map(tidy_class, known_classes) if class_key(name) not in usual})
    if not foreign:
        return []
    return [
        "The model was not trained on these classes of the inventory, so their sites count as missed: "
        f"{listed(foreign)}. To score one class alone, give it as ONLY_CLASS."
    ]


def _classes(run: RunDetections, class_field: str) -> list[str]:
    """Another field than the run's own translates its classes. A restored detection has nothing there."""
    if run.classes is not None and class_field.lower() == "class":
        return run.classes
    given = [tidy_class(value) for value in run.found.column(class_field)] if run.found.features else []
    return [name or own for name, own in zip(given, run.classes or given, strict=True)]


def _confidences(found: Features, name: str) -> list[float] | None:
    if not name and not found.has("confidence"):
        return None
    confidences = found.numbers(name or "confidence")
    # Only a field that the user added can have gaps by now. Those rank last.
    lowest = min((value for value in confidences if value is not None), default=None)
    return None if lowest is None else [lowest if value is None else value for value in confidences]


def _without_non_sites(known: Features, records: list[Record]) -> list[Record]:
    """Entries marked ignore or background are no sites, even where classes are not compared."""
    marks = (class_key(tidy_class(name)) for name in known.texts("class"))
    return [
        record._replace(class_name=mark) if mark in (IGNORE_CLASS, BACKGROUND_CLASS) else record
        for record, mark in zip(records, marks, strict=True)
    ]


def _why_no_threshold(
    run: RunDetections, record: SearchRecord | None, scored: list[bool], confidence_field: str
) -> str:
    if record is None or run.classes is None:
        if is_from_detect(run.found):
            return (
                "This layer does not say how it was searched. Run “Detect sites” again, and score the new "
                "layer."
            )
        return ""
    if run.is_part_of_run:
        return "Some detections were left out here, and a new search would report them again."
    if confidence_field.lower() not in ("", "confidence"):
        return f"The threshold of “Detect sites” does not apply to the field “{confidence_field}”."
    return why_no_threshold(record, set(compress(run.classes, scored)))
