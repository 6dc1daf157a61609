"""Any vector layer or table as plain rows, read on the main thread."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingFeatureSource,
    QgsVariantUtils,
)
from qgis.PyQt.QtCore import QMetaType

from ..core.errors import UserError
from ..core.inventory import ONLY_CLASS, Record, class_key, listed, tidy_class
from ..core.tables import has_header, parse_number, read_table, rows_below_title
from ..core.verdicts import VERDICT_FIELD, VERDICTS, are_verdicts, taught_class, verdict_of
from .parameters import Values

_MOST_FEATURES = 2_000_000


@dataclass(frozen=True)
class Features:
    """`labels` name the features to the user, and `notes` are warnings for the log."""

    name: str
    fields: QgsFields
    crs: QgsCoordinateReferenceSystem
    features: list[QgsFeature]
    labels: list[str]
    notes: list[str]

    def has(self, field: str) -> bool:
        return self._index(field) >= 0

    def column(self, field: str) -> list[Any]:
        """None for NULL."""
        index = self._index(field)
        if index < 0:
            raise UserError(
                f"{self.name} has no field “{field}”. Its fields are: {', '.join(self.fields.names())}."
            )
        return [_plain(feature.attribute(index)) for feature in self.features]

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
                    f"{self.name}, {label}, has the verdict “{verdict}”. Make it {', '.join(VERDICTS)} or "
                    "empty."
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
        return self.where(class_key(tidy_class(value)) in keys for value in self.column(field))

    def records(
        self,
        crs: QgsCoordinateReferenceSystem,
        context: QgsProcessingContext,
        class_field: str = "",
        radii: Sequence[float | None] = (),
        only_class: str = ONLY_CLASS,
    ) -> list[Record]:
        """In `crs`. Where either side has none, the coordinates are taken as they are."""
        transform = QgsCoordinateTransform(self.crs, crs, context.transformContext())
        classes = (
            [tidy_class(value) for value in self.column(class_field)]
            if class_field
            else [only_class] * len(self.features)
        )
        records = []
        for index, feature in enumerate(self.features):
            geometry = QgsGeometry(feature.geometry())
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
                    f"{self.labels[index]} of {self.name} is not in degrees, as the other input is. Set the "
                    "right CRS on the layer."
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

    def _index(self, field: str) -> int:
        exact = self.fields.indexOf(field)
        loose = [name.strip().casefold() for name in self.fields.names()]
        return (
            exact
            if exact >= 0 or field.strip().casefold() not in loose
            else loose.index(field.strip().casefold())
        )


def read_features(values: Values, parameter: str) -> Features:
    source = values.algorithm.parameterAsSource(values.parameters, parameter, values.context)
    if source is None:
        raise UserError(f"{parameter} cannot be opened. Give a vector layer or table that QGIS can open.")
    path = values.vector_file(parameter)
    name = source.sourceName() or parameter
    if source.featureCount() > _MOST_FEATURES:
        raise UserError(
            f"{name} has more than {_MOST_FEATURES:,} features. Select those in your area, and use the "
            "selection only."
        )
    # Invalid shapes are repaired later, so QGIS must not stop at them or skip them.
    features = list(
        source.getFeatures(QgsFeatureRequest(), Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks)
    )
    if features and source.wkbType() == Qgis.WkbType.NoGeometry:
        return _from_table(name, source, features, path)
    placed = [feature for feature in features if not feature.geometry().isEmpty()]
    shapeless = [f"feature {feature.id()}" for feature in features if feature.geometry().isEmpty()]
    notes = [f"{name}: left out for having no shape: {listed(shapeless)}."] if shapeless else []
    if placed and not source.sourceCrs().isValid():
        notes.append(f"{name} has no CRS. Its coordinates are taken to be in the CRS of the other input.")
    return Features(
        name,
        source.fields(),
        source.sourceCrs(),
        placed,
        [f"feature {feature.id()}" for feature in placed],
        notes,
    )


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


def _from_table(
    name: str, source: QgsProcessingFeatureSource, features: list[QgsFeature], path: Path | None
) -> Features:
    rows = [source.fields().names(), *([_plain(cell) for cell in row.attributes()] for row in features)]
    if path and path.suffix.lower() == ".csv" and not has_header(rows):
        # GDAL takes the columns from the first line, which may be a title.
        rows = rows_below_title(path.read_text("utf-8-sig", "replace"))
    table = read_table(rows, name)
    fields = QgsFields()
    for number, title in enumerate(table.header, 1):
        unique = title if title and fields.lookupField(title) < 0 else f"column_{number}"
        fields.append(QgsField(unique, QMetaType.Type.QString))
    features = []
    for _, x, y, cells in table.rows:
        feature = QgsFeature(fields)
        feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
        feature.setAttributes([tidy_class(cell) or None for cell in cells])
        features.append(feature)
    crs = QgsCoordinateReferenceSystem("EPSG:4326") if table.in_degrees else source.sourceCrs()
    notes = [
        f"{name} is a table; its coordinates are taken to be "
        f"{'in WGS 84' if table.in_degrees else 'in the CRS of the other input'}."
    ]
    if table.unplaced:
        unplaced = listed([f"row {number}" for number in table.unplaced])
        notes.append(f"{name}: left out for having no coordinates: {unplaced}.")
    return Features(name, fields, crs, features, [f"row {row[0]}" for row in table.rows], notes)


def _plain(value: Any) -> Any:
    return None if value is None or QgsVariantUtils.isNull(value) else value
