"""Stepping through a layer of detections. Every change goes straight to its file."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from osgeo import ogr
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QMetaType, QObject, pyqtSignal

from ...algorithms.support.inputs.vector_sources import plain
from ...algorithms.support.outputs.result_files import fields_of
from ...core.errors import UserError
from ...core.inventory import place_id
from ...core.search_record import sizes
from ...core.verdicts import ACCEPTED, NOTE_FIELD, PRIORITY_FIELD, VERDICT_FIELD, are_priorities, verdict_of
from ...workflows.similar.candidates import MOST_COMPARED, CandidateToRank
from .layer_storage import FileKeeper


class LayerChanged(UserError):
    """The features are no longer those that were listed."""


class Contents(NamedTuple):
    """`order` holds feature ids, best first. A layer takes priorities unless that name is in other use."""

    order: list[int]
    verdicts: dict[int, str]
    classes: list[str]
    usual_diameter_m: float | None
    takes_priorities: bool


@dataclass(frozen=True)
class ReviewRow:
    """A feature of the reviewed layer, which may lack any field."""

    feature: QgsFeature

    def value(self, name: str) -> Any:
        index = self.feature.fields().lookupField(name)
        return None if index < 0 else plain(self.feature.attribute(index))

    def text(self, name: str) -> str:
        return "" if self.value(name) is None else str(self.value(name))

    @property
    def wkb(self) -> bytes:
        return bytes(self.feature.geometry().asWkb())

    @property
    def to_rank(self) -> CandidateToRank:
        numbers = (self.value(name) for name in ("confidence", "diameter_m"))
        confidence, diameter_m = (value if isinstance(value, float | int) else math.nan for value in numbers)
        return CandidateToRank(self.wkb, confidence, diameter_m, verdict_of(self.value(VERDICT_FIELD)))


class _Change(NamedTuple):
    """`before` is None for an added site."""

    position: int
    candidate: ReviewRow
    before: dict[str, Any] | None


def read_contents(source: QgsVectorLayerFeatureSource, fields: QgsFields) -> Contents:
    """Safe off the main thread."""
    names = "confidence", PRIORITY_FIELD, VERDICT_FIELD, "class", "diameter_m"
    columns = [fields.lookupField(name) for name in names]
    request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
    request.setSubsetOfAttributes([index for index in columns if index >= 0])
    confidences, priorities, verdicts, classes, diameters = {}, {}, {}, set(), []
    for feature in source.getFeatures(request):
        confidence, priority, verdict, name, diameter = (
            plain(feature.attribute(index)) if index >= 0 else None for index in columns
        )
        confidences[feature.id()] = confidence if isinstance(confidence, float | int) else -math.inf
        if priority is not None:
            priorities[feature.id()] = priority
        if verdict:
            verdicts[feature.id()] = verdict_of(verdict)
        classes.add(name)
        if isinstance(diameter, float):
            diameters.append(diameter)
    order = sorted(confidences, key=confidences.__getitem__, reverse=True)
    is_numeric = columns[1] < 0 or fields.at(columns[1]).type() == QMetaType.Type.Double
    takes_priorities = is_numeric and are_priorities(priorities.values())
    if takes_priorities and priorities:
        # What has been reviewed lies behind the user.
        order.sort(key=lambda feature_id: (feature_id not in verdicts, -priorities.get(feature_id, -1)))
    usual = sorted(diameters)[len(diameters) // 2] if diameters else None
    return Contents(order, verdicts, sorted(str(name) for name in classes if name), usual, takes_priorities)


def read_for_ranking(source: QgsVectorLayerFeatureSource, contents: Contents) -> dict[int, CandidateToRank]:
    """By feature id and in order: those that have a verdict, and the first of the others."""
    judged = (feature_id for feature_id in contents.order if feature_id in contents.verdicts)
    others = (feature_id for feature_id in contents.order if feature_id not in contents.verdicts)
    wanted = [*islice(judged, MOST_COMPARED), *islice(others, MOST_COMPARED)]
    features = source.getFeatures(QgsFeatureRequest().setFilterFids(wanted))
    found = {feature.id(): ReviewRow(feature).to_rank for feature in features if feature.hasGeometry()}
    return {feature_id: found[feature_id] for feature_id in wanted if feature_id in found}


class Review(QObject):
    """`judged` gives the id of a feature whose verdict has changed, before the next one is chosen."""

    judged = pyqtSignal(object)

    def __init__(self, layer: QgsVectorLayer, contents: Contents) -> None:
        super().__init__()
        self.layer, self.file = layer, FileKeeper(layer)
        self._order, self._verdicts, self.classes, self.usual_diameter_m, self._takes_priorities = contents
        self.counts = Counter(self._verdicts.values())
        self._changes: list[_Change] = []
        self.position = -1
        self.current: ReviewRow | None = None
        self._go(next(iter(self._unreviewed(1)), 0))

    @property
    def total(self) -> int:
        return len(self._order)

    @property
    def done(self) -> int:
        return len(self._verdicts)

    @property
    def can_undo(self) -> bool:
        return bool(self._changes)

    def verdict(self, feature_id: int) -> str:
        return self._verdicts.get(feature_id, "")

    def to_rank(self, feature_id: int) -> CandidateToRank | None:
        feature = self.layer.getFeature(feature_id)
        return ReviewRow(feature).to_rank if feature.hasGeometry() else None

    def put_in_order(self, best_first: Sequence[int]) -> None:
        """Only those of these features move that are still to come, so going back retraces what was seen."""
        reached = max([self.position, *(change.position for change in self._changes)])
        movable = set(best_first) - self._verdicts.keys() - set(self._order[: reached + 1])
        places = [place for place, feature_id in enumerate(self._order) if feature_id in movable]
        for place, feature_id in zip(places, filter(movable.__contains__, best_first), strict=True):
            self._order[place] = feature_id

    def save_priorities(self, priorities: Mapping[int, float]) -> None:
        if not self._takes_priorities or self.current is None:
            return
        self._still_there(self.current)
        provider = self._provider([PRIORITY_FIELD])
        column = provider.fields().lookupField(PRIORITY_FIELD)
        changed = {feature_id: {column: value} for feature_id, value in priorities.items()}
        if not provider.changeAttributeValues(changed):
            self._check(False)
        self.file.catch_up()

    def upcoming(self, count: int) -> list[ReviewRow]:
        found = (self._fetch(position) for position in self._unreviewed(count))
        return [candidate for candidate in found if candidate]

    def step(self, places: int) -> None:
        self._go(min(max(0, self.position + places), self.total - 1))

    def judge(self, verdict: str, class_name: str = "") -> None:
        """And go on to the next that has no verdict."""
        self.change({VERDICT_FIELD: verdict, **({"class": class_name} if class_name else {})})
        if self.current:
            self.judged.emit(self.current.feature.id())
        self._go(next(iter(self._unreviewed(1)), self.position))

    def change(self, values: dict[str, Any]) -> None:
        if candidate := self.current:
            before = {name: candidate.value(name) for name in values}
            self._write(candidate, values)
            self._changes.append(_Change(self.position, candidate, before))
            self._go(self.position)

    def add(self, shape: ogr.Geometry, area_m2: float, class_name: str) -> None:
        """A missed site. It is shown at once, and the review then goes on from where it was."""
        provider = self._provider(["class", VERDICT_FIELD])
        feature, geometry = QgsFeature(provider.fields()), QgsGeometry.fromWkt(shape.ExportToWkt())
        feature.setGeometry(
            geometry.coerceToType(self.layer.wkbType())[0]
            if self.layer.geometryType() == Qgis.GeometryType.Polygon
            else geometry.centroid()
        )
        name = place_id(*(round(value * 1e6) for value in shape.Centroid().GetPoint_2D()))
        for field, value in {
            "class": class_name,
            VERDICT_FIELD: ACCEPTED,
            "id": name,
            **sizes(area_m2),
        }.items():
            index = provider.fields().lookupField(field)
            if index >= 0 and provider.fields().at(index).isNumeric() != isinstance(value, str):
                feature.setAttribute(index, value)
        saved, added = provider.addFeatures([feature])
        self._check(saved)
        position = max(0, self.position)
        self._order.insert(position, added[0].id())
        self._count(added[0].id(), ACCEPTED)
        self._go(position)
        self._changes.append(_Change(position, self.current, None))
        self.judged.emit(added[0].id())

    def undo(self) -> None:
        if not self._changes:
            return
        position, candidate, before = self._changes[-1]
        if before is None:
            self._still_there(candidate)
            self._check(self._provider([]).deleteFeatures([candidate.feature.id()]))
            self._count(self._order.pop(position), "")
        else:
            self._write(candidate, before)
        self._changes.pop()
        self._go(min(position, self.total - 1))
        self.judged.emit(candidate.feature.id())

    def _unreviewed(self, count: int) -> list[int]:
        """Positions after this one, and then from the start."""
        onwards = chain(range(self.position + 1, self.total), range(max(0, self.position)))
        return list(islice((place for place in onwards if self._order[place] not in self._verdicts), count))

    def _go(self, position: int) -> None:
        self.position, self.current = position, self._fetch(position)
        if self.current is None and self.total:
            raise LayerChanged("The layer has changed, so it was read again.")

    def _fetch(self, position: int) -> ReviewRow | None:
        feature = self.layer.getFeature(self._order[position]) if 0 <= position < self.total else None
        return ReviewRow(feature) if feature is not None and feature.isValid() else None

    def _write(self, candidate: ReviewRow, values: dict[str, Any]) -> None:
        self._still_there(candidate)
        provider = self._provider(list(values))
        changed = {provider.fields().lookupField(name): value for name, value in values.items()}
        self._check(provider.changeAttributeValues({candidate.feature.id(): changed}))
        if VERDICT_FIELD in values:
            self._count(candidate.feature.id(), verdict_of(values[VERDICT_FIELD]))
        if values.get("class") and values["class"] not in self.classes:
            self.classes.append(values["class"])

    def _still_there(self, candidate: ReviewRow) -> None:
        """A rerun into the same file gives the same feature ids to other objects."""
        if ReviewRow(self.layer.getFeature(candidate.feature.id())).wkb != candidate.wkb:
            raise LayerChanged("The layer has changed, so it was read again. Your last change was not saved.")

    def _count(self, feature_id: int, verdict: str) -> None:
        if earlier := self._verdicts.pop(feature_id, ""):
            self.counts[earlier] -= 1
        if verdict:
            self._verdicts[feature_id] = verdict
            self.counts[verdict] += 1

    def _provider(self, needed: list[str]) -> Any:
        """Not the edit buffer, which a crash would lose."""
        if self.layer.isEditable():
            raise UserError("The layer is being edited. Save or discard those edits, and go on.")
        provider = self.layer.dataProvider()
        names = dict.fromkeys([*needed, VERDICT_FIELD, NOTE_FIELD])
        if missing := [name for name in names if provider.fields().lookupField(name) < 0]:
            kinds = {name: float if name == PRIORITY_FIELD else str for name in missing}
            self._check(provider.addAttributes(fields_of(kinds).toList()))
            self.layer.updateFields()
        return provider

    def _check(self, saved: bool) -> None:
        provider = self.layer.dataProvider()
        if not saved:
            cause = " ".join(provider.errors()[-1:])
            provider.clearErrors()
            raise UserError(f"That was not saved. Check that the file can be written, and try again. {cause}")
        self.file.catch_up()
        self.layer.triggerRepaint()
