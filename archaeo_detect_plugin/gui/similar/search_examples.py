"""What a round searches for: the clicked examples, and the verdicts on the rounds before."""

from statistics import median

from qgis.core import QgsCoordinateTransform, QgsFeature, QgsGeometry, QgsProject, QgsVectorLayer

from ...core.inventory import IGNORE_CLASS, ONLY_CLASS, class_key
from ...core.verdicts import VERDICT_FIELD, taught_class, verdict_of
from ..review.reviewed_layer import ReviewRow
from .example_layer import Mark, marks_of, scratch_layer


def verdict_marks(reviewed: QgsVectorLayer | None) -> list[Mark]:
    """The accepted and the rejected, in the layer's CRS."""
    marks = []
    for row in [] if reviewed is None else reviewed.getFeatures():
        candidate = ReviewRow(row)
        name = taught_class(candidate.text("class") or ONLY_CLASS, verdict_of(candidate.value(VERDICT_FIELD)))
        if name != IGNORE_CLASS and not row.geometry().isEmpty():
            diameter_m = candidate.value("diameter_m")
            marks.append(Mark(row.geometry().centroid().asPoint(), name, diameter_m and diameter_m / 2))
    return marks


def as_points(clicked: QgsVectorLayer | None, reviewed: QgsVectorLayer | None) -> QgsVectorLayer:
    """At least one layer must be given."""
    crs = (reviewed if clicked is None else clicked).crs()
    own, judged = marks_of(clicked), []
    for mark in verdict_marks(reviewed):
        centre = QgsCoordinateTransform(reviewed.crs(), crs, QgsProject.instance()).transform(mark.centre)
        # Another size would mean another grid, and the features of the last round would be of no use.
        judged.append(Mark(centre, mark.class_name, _usual_radius_m(own, mark.class_name) or mark.radius_m))
    layer = scratch_layer("Point", crs)
    for mark in [*own, *judged]:
        row = QgsFeature(layer.fields())
        row.setGeometry(QgsGeometry.fromPointXY(mark.centre))
        row.setAttributes([mark.class_name, mark.radius_m])
        layer.dataProvider().addFeature(row)
    return layer


def _usual_radius_m(marks: list[Mark], class_name: str) -> float | None:
    key = class_key(class_name)
    radii = [mark.radius_m for mark in marks if mark.radius_m and class_key(mark.class_name) == key]
    return median(radii) if radii else None
