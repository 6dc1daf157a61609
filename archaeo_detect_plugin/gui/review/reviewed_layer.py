"""Stepping through a layer of detections. Every change goes straight to its file."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

from osgeo import ogr
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsVariantUtils,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QMetaType

from ...core.errors import UserError
from ...core.inventory import place_id
from ...core.search_record import sizes
from ...core.verdicts import ACCEPTED, NOTE_FIELD, VERDICT_FIELD, verdict_of
from .layer_storage import FileKeeper


class LayerChanged(UserError):
    """The features are no longer those that were listed."""


class Contents(NamedTuple):
    """`order` holds feature ids, most confident first."""

    order: list[int]
    verdicts: dict[int, str]
    classes: list[str]
    usual_diameter_m: float | None


@dataclass(frozen=True)
class Candidate:
    feature: QgsFeature

    def value(self, name: str) -> Any:
        index = self.feature.fields().lookupField(name)
        return None if index < 0 else _plain(self.feature.attribute(index))

    def text(self, name: str) -> str:
        return "" if self.value(name) is None else str(self.value(name))

    @property
    def wkb(self) -> bytes:
        return bytes(self.feature.geometry().asWkb())


class _Change(NamedTuple):
    """`before` is None for an added site."""

    position: int
    candidate: Candidate
    before: dict[str, Any] | None


def read_contents(source: QgsVectorLayerFeatureSource, fields: QgsFields) -> Contents:
    """Safe off the main thread."""
    columns = [fields.lookupField(name) for name in ("confidence", VERDICT_FIELD, "class", "diameter_m")]
    request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
    request.setSubsetOfAttributes([index for index in columns if index >= 0])
    ranks, verdicts, classes, diameters = {}, {}, set(), []
    for feature in source.getFeatures(request):
        confidence, verdict, name, diameter = (
            _plain(feature.attribute(index)) if index >= 0 else None for index in columns
        )
        ranks[feature.id()] = -confidence if isinstance(confidence, float | int) else math.inf
        if verdict:
            verdicts[feature.id()] = verdict_of(verdict)
        classes.add(name)
        if isinstance(diameter, float):
            diameters.append(diameter)
    usual = sorted(diameters)[len(diameters) // 2] if diameters else None
    return Contents(
        sorted(ranks, key=ranks.__getitem__), verdicts, sorted(str(name) for name in classes if name), usual
    )


class Review:
    def __init__(self, layer: QgsVectorLayer, contents: Contents) -> None:
        self.layer, self.file = layer, FileKeeper(layer)
        self._order, self._verdicts, self.classes, self.usual_diameter_m = contents
        self.counts = Counter(self._verdicts.values())
        self._changes: list[_Change] = []
        self.position = -1
        self.current: Candidate | None = None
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

    def upcoming(self, count: int) -> list[Candidate]:
        found = (self._fetch(position) for position in self._unreviewed(count))
        return [candidate for candidate in found if candidate]

    def step(self, places: int) -> None:
        self._go(min(max(0, self.position + places), self.total - 1))

    def judge(self, verdict: str, class_name: str = "") -> None:
        """And go on to the next that has no verdict."""
        self.change({VERDICT_FIELD: verdict, **({"class": class_name} if class_name else {})})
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

    def _unreviewed(self, count: int) -> list[int]:
        """Positions after this one, and then from the start."""
        onwards = chain(range(self.position + 1, self.total), range(max(0, self.position)))
        return list(islice((place for place in onwards if self._order[place] not in self._verdicts), count))

    def _go(self, position: int) -> None:
        self.position, self.current = position, self._fetch(position)
        if self.current is None and self.total:
            raise LayerChanged("The layer has changed, so it was read again.")

    def _fetch(self, position: int) -> Candidate | None:
        feature = self.layer.getFeature(self._order[position]) if 0 <= position < self.total else None
        return Candidate(feature) if feature is not None and feature.isValid() else None

    def _write(self, candidate: Candidate, values: dict[str, Any]) -> None:
        self._still_there(candidate)
        provider = self._provider(list(values))
        changed = {provider.fields().lookupField(name): value for name, value in values.items()}
        self._check(provider.changeAttributeValues({candidate.feature.id(): changed}))
        if VERDICT_FIELD in values:
            self._count(candidate.feature.id(), verdict_of(values[VERDICT_FIELD]))
        if values.get("class") and values["class"] not in self.classes:
            self.classes.append(values["class"])

    def _still_there(self, candidate: Candidate) -> None:
        """A rerun into the same file gives the same feature ids to other objects."""
        if Candidate(self.layer.getFeature(candidate.feature.id())).wkb != candidate.wkb:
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
            self._check(provider.addAttributes([QgsField(name, QMetaType.Type.QString) for name in missing]))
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


def _plain(value: Any) -> Any:
    return None if value is None or QgsVariantUtils.isNull(value) else value
