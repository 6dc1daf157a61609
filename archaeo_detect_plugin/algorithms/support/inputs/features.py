"""Any vector layer or table as plain rows, read on the main thread."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, cast

from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFields,
    QgsGeometry,
    QgsProcessingContext,
)

from ....core.errors import UserError
from ....core.inventory import ONLY_CLASS, Record, class_key, listed, tidy_class
from ....core.misspellings import check_spelling
from ....core.tables.formulas import GUARDED_FORMATS, unguarded
from ....core.tables.numbers import parse_number
from ....core.verdicts import VERDICT_FIELD, VERDICTS, are_verdicts, taught_class, verdict_of
from ..base import Algorithm
from ..parameters import Values
from .misplaced import Reading, likely_reading
from .table_points import as_points
from .vector_sources import VectorSource, open_source, plain

# Where the algorithm has no tolerance: a label must lie on its site.
_SITE_RADIUS_M = 10
# Each of our results has one of these.
_OWN_FIELDS = ("confidence", "distance_m", VERDICT_FIELD)


@dataclass(frozen=True)
class Features:
    """`labels` name the features to the user, and `notes` are warnings for the log.

    What shows only when the classes or the places are asked for goes straight into `run_notes`.
    """

    name: str
    fields: QgsFields
    crs: QgsCoordinateReferenceSystem
    features: list[QgsFeature]
    labels: list[str]
    notes: list[str]
    run_notes: list[str]

    def has(self, field: str) -> bool:
        return self._index(field) >= 0

    def column(self, field: str) -> list[Any]:
        """None for NULL."""
        index = self._index(field)
        if index < 0:
            raise UserError(
                f"{self.name} has no field “{field}”. Its fields are: {', '.join(self.fields.names())}."
            )
        return [plain(feature.attribute(index)) for feature in self.features]

    def texts(self, field: str) -> list[str]:
        """Empty for NULL, and where there is no such field."""
        cells = self.column(field) if self.has(field) else [None] * len(self.features)
        return ["" if cell is None else str(cell) for cell in cells]

    def ids(self) -> list[str]:
        """Of detections. archaeo:evaluate leaves the name id to the inventory."""
        return self.texts("det_id" if self.has("det_id") else "id")

    def numbers(self, field: str) -> list[float | None]:
        cells = zip(self.column(field), self.labels, strict=True)
        return [
            parse_number(cell, f"{self.name}, {label}, field {field}") if tidy_class(cell) else None
            for cell, label in cells
        ]

    def verdicts(self) -> list[str] | None:
        """None for a layer that is no review."""
        if not self.has(VERDICT_FIELD):
            return None
        verdicts = [verdict_of(value) for value in self.column(VERDICT_FIELD)]
        if not are_verdicts(verdicts) and not self.has("confidence"):
            return None
        for verdict, label in zip(verdicts, self.labels, strict=True):
            if verdict and verdict not in VERDICTS:
                raise UserError(
                    f"{self.name}, {label}, has the verdict “{verdict}”. Change it to {', '.join(VERDICTS)} "
                    "or nothing."
                )
        return verdicts

    def as_reviewed(self, records: list[Record]) -> list[Record]:
        """In a review, only accepted objects are sites. Rejected ones are background; the rest, ignored."""
        if (verdicts := self.verdicts()) is None:
            return records
        pairs = zip(records, verdicts, strict=True)
        return [
            record._replace(class_name=taught_class(record.class_name, verdict)) for record, verdict in pairs
        ]

    def where(self, wanted: Iterable[bool]) -> "Features":
        kept = list(wanted)
        return replace(
            self, features=list(compress(self.features, kept)), labels=list(compress(self.labels, kept))
        )

    def of_class(self, field: str, *names: str) -> "Features":
        keys = {class_key(name) for name in names}
        return self.where(class_key(name) in keys for name in self._classes(field, keys))

    def records(
        self,
        crs: QgsCoordinateReferenceSystem,
        context: QgsProcessingContext,
        class_field: str = "",
        radii: Sequence[float | None] = (),
        only_class: str = ONLY_CLASS,
    ) -> list[Record]:
        """In `crs`. Where either side has none, the coordinates are taken as they are."""
        reading = self._reading(crs, context)
        transform = QgsCoordinateTransform(reading.crs, crs, context.transformContext())
        classes = self._classes(class_field) if class_field else [only_class] * len(self.features)
        records = []
        for index, feature in enumerate(self.features):
            geometry = QgsGeometry(feature.geometry())
            if reading.swapped:
                geometry.get().swapXy()
            try:
                if transform.isValid():
                    geometry.transform(transform)
            except QgsCsException as error:
                raise UserError(
                    f"{self.labels[index]} of {self.name} has coordinates that do not fit its CRS. Set the "
                    "right CRS on the layer."
                ) from error
            box = geometry.boundingBox()
            if crs.isGeographic() and max(abs(box.yMinimum()), abs(box.yMaximum())) > 100:
                raise UserError(
                    f"{self.labels[index]} of {self.name} is not in degrees, but the other input is. Set "
                    "the right CRS on the layer."
                )
            records.append(
                Record(
                    self.labels[index],
                    bytes(geometry.asWkb()),
                    classes[index],
                    radii[index] if radii else None,
                )
            )
        return records

    def _classes(self, field: str, wanted: Collection[str] = ()) -> list[str]:
        """`wanted` are the keys of the classes that matter, if not all do."""
        names = [tidy_class(value) for value in self.column(field)]
        # Detections have their model's names, which the user cannot retype.
        if not (self.has("confidence") and self.has("area_m2")):
            for doubt in check_spelling(names, self.labels, self.name, wanted):
                self._warn(doubt)
        return names

    def _reading(self, crs: QgsCoordinateReferenceSystem, context: QgsProcessingContext) -> Reading:
        reading = likely_reading(self.features, self.crs, crs, context)
        changes = []
        if reading.crs.isGeographic() and not self.crs.isValid():
            changes.append("as degrees in WGS 84")
        if reading.swapped:
            changes.append("with x and y swapped")
        if changes:
            self._warn(
                f"The coordinates of {self.name} lie far from where {crs.description()} is used. They fit "
                f"{' and '.join(changes)}, so they are read that way."
            )
        return reading

    def _warn(self, text: str) -> None:
        if text not in self.run_notes:
            self.run_notes.append(text)

    def _index(self, field: str) -> int:
        """The field of that name, or else one that differs only in case and spaces. -1 if there is none."""
        exact = self.fields.indexOf(field)
        if exact >= 0:
            return exact
        wanted = field.strip().casefold()
        names = [name.strip().casefold() for name in self.fields.names()]
        return names.index(wanted) if wanted in names else -1


def read_features(values: Values, parameter: str) -> Features:
    source = open_source(values, parameter)
    if source.is_table:
        has_tolerance = values.algorithm.parameterDefinition("TOLERANCE") is not None
        source = as_points(source, values.number("TOLERANCE") if has_tolerance else _SITE_RADIUS_M)
    _remove_guards(source)
    name, notes = source.name, list(source.notes)
    placed = [feature for feature in source.features if not feature.geometry().isEmpty()]
    if shapeless := [
        f"feature {feature.id()}" for feature in source.features if feature.geometry().isEmpty()
    ]:
        notes.append(f"These features of {name} have no geometry, and are left out: {listed(shapeless)}.")
    if placed and not source.crs.isValid() and not source.is_table:
        notes.append(f"{name} has no CRS. Its coordinates are taken to be in the CRS of the other input.")
    labels = [f"{'row' if source.is_table else 'feature'} {feature.id()}" for feature in placed]
    run_notes = cast(Algorithm, values.algorithm).notes
    return Features(name, source.fields, source.crs, placed, labels, notes, run_notes)


def read_surveyed(values: Values) -> Features | None:
    if not values.is_set("SURVEYED"):
        return None
    surveyed = read_features(values, "SURVEYED")
    if all(map(surveyed.has, ("status", "area_km2", "tiles"))):  # the coverage of archaeo:survey
        surveyed = surveyed.of_class("status", "searched")
    if not any(feature.geometry().type() == Qgis.GeometryType.Polygon for feature in surveyed.features):
        raise UserError(
            f"The surveyed area, {surveyed.name}, holds no polygon. Draw one, or leave SURVEYED empty."
        )
    return surveyed


def _remove_guards(source: VectorSource) -> None:
    """Undo the guard against spreadsheet formulas in our own results. Other tables stay as typed."""
    is_ours = any(source.fields.lookupField(name) >= 0 for name in _OWN_FIELDS)
    if not is_ours or source.suffix not in GUARDED_FORMATS:
        return
    for feature in source.features:
        feature.setAttributes([unguarded(value, source.suffix) for value in feature.attributes()])
