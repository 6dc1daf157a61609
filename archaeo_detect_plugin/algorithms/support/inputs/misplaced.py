"""Coordinates that are swapped, or in degrees without saying so, where the other input's CRS can tell."""

from collections.abc import Sequence
from typing import NamedTuple

from qgis.core import (  # type: ignore[attr-defined]
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsPointXY,
    QgsProcessingContext,
)

from ....core.tables.positions import DEGREES

# Countries use one UTM zone well beyond its edges.
_MARGIN_DEGREES = 6
_SAMPLES = 200


class Reading(NamedTuple):
    crs: QgsCoordinateReferenceSystem
    swapped: bool = False


def likely_reading(
    features: Sequence[QgsFeature],
    own: QgsCoordinateReferenceSystem,
    other: QgsCoordinateReferenceSystem,
    context: QgsProcessingContext,
) -> Reading:
    """As they are, unless none lies in the region for which `other` is made, and most would otherwise."""
    if not other.isValid() or other.isGeographic() or (own.isValid() and not own.isGeographic()):
        return Reading(own)
    sample = [
        feature.geometry().boundingBox().center() for feature in features[:: 1 + len(features) // _SAMPLES]
    ]
    given = own if own.isValid() else other
    if _share_in_region(sample, Reading(given), other, context) > 0:
        return Reading(own)
    readings = [Reading(given, swapped=True)]
    # Small numbers with few decimals are metres on a local grid.
    if not own.isValid() and any(round(point.x(), 2) != point.x() for point in sample):
        degrees = QgsCoordinateReferenceSystem(DEGREES)
        readings = [Reading(degrees), Reading(degrees, swapped=True), *readings]
    for reading in readings:
        if _share_in_region(sample, reading, other, context) > 0.5:
            return reading
    return Reading(own)


def _share_in_region(
    points: Sequence[QgsPointXY],
    reading: Reading,
    other: QgsCoordinateReferenceSystem,
    context: QgsProcessingContext,
) -> float:
    if other.bounds().isEmpty() or not points:
        return 0
    region = other.bounds().buffered(_MARGIN_DEGREES)
    to_degrees = QgsCoordinateTransform(
        reading.crs, QgsCoordinateReferenceSystem(DEGREES), context.transformContext()
    )
    inside = 0
    for point in points:
        x, y = (point.y(), point.x()) if reading.swapped else (point.x(), point.y())
        # Some grids have their origin inside their region, but no site lies within metres of it.
        if reading.crs.isGeographic() != (max(abs(x), abs(y)) <= 360):
            continue
        try:
            inside += region.contains(to_degrees.transform(QgsPointXY(x, y)))
        except QgsCsException:
            continue
    return inside / len(points)
