"""Which recorded sites a detection may hit. Coordinates are in metres."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from osgeo import ogr

from .shapes import iou, share_inside

# A distance that equals the tolerance must not fail on the last binary digit.
_ROUNDING_M = 1e-6
# A shape's area over that of the circle with its hull's perimeter. It is 0.5 for a rectangle of 4 by 1.
_LEAST_ROUNDNESS = 0.5
_LEAST_SHARE_OF_HULL = 0.7
_LEAST_IOU = 0.5
# Of a line and a long detection: how much of each lies within the tolerance of the other.
_LEAST_GREATER_SHARE, _LEAST_LESSER_SHARE = 0.5, 0.25


class Footprint:
    """A point, a line or one outline."""

    def __init__(self, shape: ogr.Geometry) -> None:
        self.shape, self.dimension, self.centre = shape, shape.GetDimension(), centroid(shape)

    @cached_property
    def girth(self) -> float:
        """The perimeter of its convex hull."""
        hull = self.shape.ConvexHull()
        return hull.Boundary().Length() if hull.GetDimension() == 2 else 2 * hull.Length()

    @cached_property
    def is_compact(self) -> bool:
        """Whether its centroid can stand for it: it is no line, and neither long nor ragged nor hollow."""
        if self.dimension < 2:
            return self.dimension == 0
        area = self.shape.GetArea()
        return (
            4 * math.pi * area >= _LEAST_ROUNDNESS * self.girth**2
            and area >= _LEAST_SHARE_OF_HULL * self.shape.ConvexHull().GetArea()
        )


def possible_hits(
    found: Sequence[Footprint], known: Sequence[Footprint], tolerance_m: float
) -> list[list[tuple[float, int]]]:
    """For each detection, the distance and index of the objects that it may hit, nearest first."""
    reach = tolerance_m + _ROUNDING_M
    boxes = np.array([entry.shape.GetEnvelope() for entry in found]).reshape(-1, 4)
    order = np.argsort(boxes[:, 0])
    wests, easts, souths, norths = boxes[order].T
    widest = np.max(easts - wests, initial=0)
    hits: list[list[tuple[float, int]]] = [[] for _ in found]
    for index, site in enumerate(known):
        west, east, south, north = site.shape.GetEnvelope()
        strip = slice(*np.searchsorted(wests, (west - reach - widest, east + reach)))
        near = (easts[strip] >= west - reach) & (norths[strip] >= south - reach)
        for detection in order[strip][near & (souths[strip] <= north + reach)]:
            distance = _hit_distance(found[detection], site, reach)
            if distance is not None:
                hits[detection].append((distance, index))
    return [sorted(options) for options in hits]


def _hit_distance(found: Footprint, known: Footprint, reach: float) -> float | None:
    """None if the detection cannot be that object."""
    between_centres = math.dist(found.centre, known.centre)
    if known.dimension == 0:
        # A register puts the point of a wall at its centroid, or anywhere along it.
        is_long = not found.is_compact and found.girth > 2 * math.pi * reach
        distance = min(between_centres, found.shape.Distance(known.shape)) if is_long else between_centres
        return distance if distance <= reach else None
    if known.dimension == 1 and found.is_compact:
        distance = known.shape.Distance(point(*found.centre))
        return distance if distance <= reach else None
    if found.is_compact and known.is_compact:
        is_hit = _in_bounding_box(found.centre, known.shape)
    elif found.is_compact:
        is_hit = known.shape.Intersects(point(*found.centre)) or _overlap(found.shape, known.shape)
    elif found.dimension == known.dimension == 2:
        is_hit = _overlap(found.shape, known.shape)
    else:
        is_hit = _run_together(found.shape, known.shape, reach)
    return between_centres if is_hit else None


def _in_bounding_box(place: tuple[float, float], shape: ogr.Geometry) -> bool:
    """The published rule, after Fiorucci et al. 2022."""
    west, east, south, north = shape.GetEnvelope()
    x, y = place
    return west - _ROUNDING_M <= x <= east + _ROUNDING_M and south - _ROUNDING_M <= y <= north + _ROUNDING_M


def _overlap(first: ogr.Geometry, second: ogr.Geometry) -> bool:
    smaller, larger = sorted((first.GetArea(), second.GetArea()))
    # The sizes rule out most pairs, far sooner than an overlay does.
    return smaller >= _LEAST_IOU * larger and iou(first, second) >= _LEAST_IOU


def _run_together(first: ogr.Geometry, second: ogr.Geometry, reach: float) -> bool:
    """Shapes that only cross, or meet end to end, do not."""
    if first.Distance(second) > reach:
        return False
    shares = [share_inside(one, other.Buffer(reach, 8)) for one, other in ((first, second), (second, first))]
    return max(shares) >= _LEAST_GREATER_SHARE and min(shares) >= _LEAST_LESSER_SHARE


def centroid(shape: ogr.Geometry) -> tuple[float, float]:
    x, y = shape.Centroid().GetPoint_2D()
    return x, y


def point(x: float, y: float) -> ogr.Geometry:
    shape = ogr.Geometry(ogr.wkbPoint)
    shape.AddPoint_2D(float(x), float(y))
    return shape
