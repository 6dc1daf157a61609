"""The sites in a record: its separate outlines, and round ones that were dissolved into one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from .hits import centroid, point
from .shapes import iou, objects_of, polygons_of, repaired, union

# Clipping leaves slivers, which are smaller than both of these.
_SLIVER_M2, _SLIVER_SHARE_OF_LARGEST = 1.0, 0.01
_CONVEX_SHARE_OF_HULL = 0.99
_DEPTH_STEP = 1.08
_STRAIGHT = 1e-3  # radians
_OUTWARD_TURNS_A_NECK = 4


class Likeness(NamedTuple):
    """How plainly an outline must be a row of circles before it is cut.

    A neck is at most `neck` times as wide as its smaller circle, and set in by `notch_m` or more on each
    side. The circles' IoU with the outline is at least `fit`.
    """

    neck: float
    notch_m: float
    fit: float

    def is_neck(self, half_width: float, radius: float) -> bool:
        return half_width <= min(self.neck * radius, radius - self.notch_m)


BUFFERED_POINTS = Likeness(neck=0.95, notch_m=0, fit=0.95)
# As detection parts touching mounds. This would also cut a twin mound that someone drew as one.
ROUGHLY_ROUND = Likeness(neck=0.8, notch_m=0.75, fit=0.7)


class _Circle(NamedTuple):
    radius: float
    centre: tuple[float, float]

    def grown(self, factor: float) -> ogr.Geometry:
        return point(*self.centre).Buffer(factor * self.radius, 16)


def parts_of(wkb: bytes) -> list[ogr.Geometry]:
    """Parted before they are repaired, since that joins outlines that touch and parts one that is twisted."""
    parts = (repaired(part.ExportToWkb()) for part in objects_of(ogr.CreateGeometryFromWkb(wkb)))
    return [part for part in parts if not part.IsEmpty()]


def without_slivers(parts: Sequence[ogr.Geometry]) -> list[ogr.Geometry]:
    """Of one record, in metres."""
    largest = max((part.GetArea() for part in parts if part.GetDimension() == 2), default=0)
    least = min(_SLIVER_M2, _SLIVER_SHARE_OF_LARGEST * largest)
    return [part for part in parts if part.GetDimension() < 2 or part.GetArea() >= least]


def lobes_of(shape: ogr.Geometry, likeness: Likeness) -> list[ogr.Geometry]:
    """The round outlines that were dissolved into a shape in metres, or else the shape alone."""
    if shape.GetGeometryType() != ogr.wkbPolygon:
        return [shape]
    if shape.GetArea() >= _CONVEX_SHARE_OF_HULL * shape.ConvexHull().GetArea():
        return [shape]
    if likeness == BUFFERED_POINTS and not _is_made_of_arcs(shape):
        return [shape]
    # For a circle this is a quarter of the radius.
    depth = shape.GetArea() / shape.Boundary().Length() / 2
    circles = _circles_in(
        polygons_of(shape.SimplifyPreserveTopology(depth / 50).Buffer(-depth, 4)), depth, likeness
    )
    if len(circles) < 2 or iou(union(circle.grown(1) for circle in circles), shape) < likeness.fit:
        return [shape]
    return [_share_of(shape, circle, circles) for circle in circles]


def _is_made_of_arcs(shape: ogr.Geometry) -> bool:
    """Such an outline turns inwards only at its necks. This spares shrinking thousands of ragged ones."""
    ring = shape.GetGeometryRef(0)
    corners = np.array(ring.GetPoints())
    sides = np.diff(corners[:, 0] + 1j * corners[:, 1])
    turns = np.angle(sides * np.roll(sides, 1).conj())
    left, right = np.count_nonzero(turns > _STRAIGHT), np.count_nonzero(turns < -_STRAIGHT)
    return bool(_OUTWARD_TURNS_A_NECK * min(left, right) <= max(left, right))


def _circles_in(pieces: Sequence[ogr.Geometry], depth: float, likeness: Likeness) -> list[_Circle]:
    """`pieces` have just fallen apart, on shrinking by `depth`. Each goes on until it parts or vanishes."""
    circles = []
    for piece in pieces:
        inner, inner_depth = [piece], depth
        while len(inner) == 1:
            last, last_depth = inner[0], inner_depth
            inner_depth *= _DEPTH_STEP
            inner = polygons_of(last.Buffer(last_depth - inner_depth, 4))
        if inner:
            circles += _circles_in(inner, inner_depth, likeness)
        else:
            half_width = 2 * last.GetArea() / last.Boundary().Length()
            circles.append(_Circle(last_depth + half_width, centroid(last)))
    beyond_a_neck = [circle for circle in circles if likeness.is_neck(depth, circle.radius)]
    return beyond_a_neck or sorted(circles)[-1:]


def _share_of(shape: ogr.Geometry, circle: _Circle, circles: Sequence[_Circle]) -> ogr.Geometry:
    """Cut off from each neighbour along the line through the points where their circles cross."""
    share, reach = shape.Intersection(circle.grown(2)), 4 * circle.radius
    for other in circles:
        apart = math.dist(circle.centre, other.centre)
        if 0 < apart < 2 * (circle.radius + other.radius):
            to_the_cut = (apart**2 + circle.radius**2 - other.radius**2) / (2 * apart)
            along = np.subtract(other.centre, circle.centre) / apart
            across = np.array([-along[1], along[0]])
            ring = ogr.Geometry(ogr.wkbLinearRing)
            for ahead, aside in (
                (to_the_cut, -reach),
                (to_the_cut, reach),
                (-reach, reach),
                (-reach, -reach),
            ):
                ring.AddPoint_2D(*(circle.centre + ahead * along + aside * across))
            ring.CloseRings()
            near_side = ogr.Geometry(ogr.wkbPolygon)
            near_side.AddGeometry(ring)
            share = union([share]).Intersection(near_side)
    return max(polygons_of(share), key=ogr.Geometry.GetArea, default=circle.grown(1))
