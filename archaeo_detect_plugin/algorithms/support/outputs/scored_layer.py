"""The layer of known, new and missed objects, with the attributes of the detections and the inventory."""

import json
from collections.abc import Iterable, Iterator

from qgis.core import Qgis, QgsFeature, QgsField, QgsFields, QgsGeometry
from qgis.PyQt.QtCore import QMetaType

from ....core.inventory import tidy_class
from ....workflows.evaluate.comparison import Outcome
from ..inputs.features import Features

# Most formats hold these only as text.
_NESTED = (QMetaType.Type.QVariantMap, QMetaType.Type.QVariantList, QMetaType.Type.QStringList)
# Formats keep these names for their own columns.
_RESERVED = ("fid", "geom", "geometry", "ogc_fid")


class ScoredLayer:
    """`shown_classes` go with the detections, where the class that they were scored by is not theirs."""

    def __init__(self, found: Features, known: Features, shown_classes: list[str] | None) -> None:
        self._found, self._known, self._shown_classes = found, known, shown_classes
        self._polygons = all(
            feature.geometry().type() == Qgis.GeometryType.Polygon for feature in found.features
        )
        self.kind = Qgis.WkbType.MultiPolygon if self._polygons else Qgis.WkbType.Point
        self.fields, self._copied = self._fields()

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

    def features(self, outcomes: Iterable[Outcome]) -> Iterator[QgsFeature]:
        fields, copied, polygons = self.fields, self._copied, self._polygons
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
