"""The detections of a layer as the run gave them, before anyone added to them or corrected them."""

import re
from dataclasses import dataclass, replace

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsProcessingContext,
)

from ....core.inventory import Record, listed
from ....core.search_record import Detected, SearchRecord
from ....core.verdicts import VERDICT_FIELD
from ....core.wording import count_of
from ....workflows.review.carry_over import sizes
from ..inputs.features import Features

_FIELDS_OF_DETECT = ("class", "confidence", "area_m2", "diameter_m", "id")
_ID = re.compile(r"[A-Z2-7]{5}-[A-Z2-7]{5}")
_SAME_OUTLINE_IOU = 0.999


@dataclass(frozen=True)
class RunDetections:
    """`remarks` tell the user how these differ from the layer, and what makes their score doubtful.

    `classes` are the model's own, and `searched` is in the CRS of `found`. Both need the run's record.
    """

    found: Features
    remarks: list[str]
    classes: list[str] | None = None
    searched: Record | None = None
    is_part_of_run: bool = False


def is_from_detect(rows: Features) -> bool:
    if not all(map(rows.has, _FIELDS_OF_DETECT)):
        return False
    confidences = rows.numbers("confidence")
    return any(map(_ID.fullmatch, rows.texts("id"))) or all(value is None for value in confidences)


def without_record(rows: Features, confidence_field: str, is_filtered: bool) -> RunDetections:
    """For a layer of an earlier version or of another tool, or one that was exported."""
    from_detect = is_from_detect(rows)
    field = "confidence" if from_detect else confidence_field
    own = [True] * len(rows.features)
    if rows.has(field):
        rated = [value is not None for value in rows.numbers(field)]
        if any(rated) or from_detect or rows.has(VERDICT_FIELD):
            own = rated
    remarks = []
    if from_detect:
        # A copy of a row has its id and its confidence.
        seen = {""}
        for index, site_id in enumerate(rows.texts("id")):
            own[index] = own[index] and site_id not in seen
            if own[index]:
                seen.add(site_id)
        remarks.append(
            f"{rows.name} does not store what the search found, so deleted detections and corrected classes "
            "or outlines cannot be put back as the model gave them. For a score to publish, run “Detect "
            "sites” again."
        )
    if is_filtered:
        remarks.append(
            f"Only the selected or filtered part of {rows.name} is scored. If false alarms were taken out, "
            "the scores are too good."
        )
    return RunDetections(rows.where(own), [*_left_out(rows, own), *remarks])


def from_record(
    rows: Features, record: SearchRecord, whole_run: bool, context: QgsProcessingContext
) -> RunDetections:
    """Each detection has the model's own outline, and the attributes of its row if the layer has that."""
    row_of: dict[str, int] = {}
    for index, (site_id, confidence) in enumerate(
        zip(rows.texts("id"), rows.texts("confidence"), strict=True)
    ):
        if record.own(site_id, confidence):
            row_of.setdefault(site_id, index)
    crs = rows.crs if rows.crs.isValid() else QgsCoordinateReferenceSystem.fromWkt(record.crs_wkt)
    transform = _to_layer(rows, row_of, record, crs, context)
    shown_classes = rows.texts("class")
    features, labels, classes, corrected, absent = [], [], [], [], []
    for site_id, detected in record.detections.items():
        outline = _geometry(detected.wkb, transform)
        if site_id in row_of:
            feature = QgsFeature(rows.features[row_of[site_id]])
            is_renamed = rows.has("class") and shown_classes[row_of[site_id]] != detected.class_name
            if is_renamed or not _is_same_outline(feature.geometry(), outline):
                corrected.append(site_id)
        else:
            absent.append(site_id)
            if not whole_run:
                continue
            feature = _restored(rows, site_id, detected)
        feature.setGeometry(outline)
        features.append(feature)
        labels.append(site_id)
        classes.append(detected.class_name)
    own = set(row_of.values())
    remarks = _left_out(rows, [index in own for index in range(len(rows.features))])
    if corrected:
        remarks.append(
            f"You have corrected {count_of(len(corrected), 'detection')}. The scores use the class and "
            f"outline that the model gave: {listed(corrected)}."
        )
    if absent:
        consequence = (
            "They are scored all the same, since leaving them out would make the model look better than it is"
            if whole_run
            else "They are left out as asked, so the scores are not the model's own and may be too good"
        )
        remarks.append(
            f"{len(absent)} of the run's {len(record.detections)} detections are deleted, filtered out or "
            f"not selected. {consequence}: {listed(absent)}."
        )
    return RunDetections(
        replace(rows, crs=crs, features=features, labels=labels),
        remarks,
        classes,
        Record("the searched area", bytes(_geometry(record.searched_wkb, transform).asWkb())),
        is_part_of_run=bool(absent) and not whole_run,
    )


def _left_out(rows: Features, own: list[bool]) -> list[str]:
    labels = [label for label, is_own in zip(rows.labels, own, strict=True) if not is_own]
    if not labels:
        return []
    return [
        f"The scores leave out {count_of(len(labels), 'row')} of {rows.name} that this search did not find "
        f"({listed(labels)}). Such rows were drawn or copied by hand, or carried over from an earlier "
        "search."
    ]


def _to_layer(
    rows: Features,
    row_of: dict[str, int],
    record: SearchRecord,
    crs: QgsCoordinateReferenceSystem,
    context: QgsProcessingContext,
) -> QgsCoordinateTransform:
    """A layer that has only been given another CRS still has the record's coordinates."""
    unmoved = QgsCoordinateTransform()
    for site_id, index in row_of.items():
        if _is_same_outline(
            rows.features[index].geometry(), _geometry(record.detections[site_id].wkb, unmoved)
        ):
            return unmoved
    return QgsCoordinateTransform(
        QgsCoordinateReferenceSystem.fromWkt(record.crs_wkt), crs, context.transformContext()
    )


def _geometry(wkb: bytes, transform: QgsCoordinateTransform) -> QgsGeometry:
    geometry = QgsGeometry()
    geometry.fromWkb(wkb)
    if transform.isValid():
        geometry.transform(transform)
    return geometry


def _is_same_outline(first: QgsGeometry, second: QgsGeometry) -> bool:
    """Text formats round coordinates."""
    if first.asWkb() == second.asWkb():
        return True
    shared = first.intersection(second).area()
    return shared >= _SAME_OUTLINE_IOU * (first.area() + second.area() - shared)


def _restored(rows: Features, site_id: str, detected: Detected) -> QgsFeature:
    attributes = {
        "class": detected.class_name,
        "confidence": detected.confidence,
        **sizes(detected.area_m2),
        "relief_m": detected.relief_m,
        "id": site_id,
    }
    feature = QgsFeature(rows.fields)
    feature.setAttributes([attributes.get(name.lower()) for name in rows.fields.names()])
    return feature
