"""The sites in a record: its separate outlines, and round ones that were dissolved into one."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from .hits import centroid, point
from .vectors import iou, objects_of, polygons_of, repaired, union

# Clipping leaves slivers, which are smaller than both of these.
_SLIVER_M2, _SLIVER_SHARE_OF_LARGEST = 1.0, 0.01
_CONVEX_SHARE_OF_HULL = 0.99
_DEPTH_STEP = 1.08


class Likeness(NamedTuple):
    """How plainly an outline must be a row of circles before it is cut.

    A neck is at most `neck` times as wide as its smaller circle. The circles' IoU with the outline is at
    least `fit`.
    """

    neck: float
    fit: float


BUFFERED_POINTS = Likeness(neck=0.95, fit=0.95)
# As detection parts touching mounds. This would also cut a twin mound that someone drew as one.
ROUGHLY_ROUND = Likeness(neck=0.8, fit=0.7)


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
    if likeness == BUFFERED_POINTS and _follows_cells(shape):
        return [shape]
    # For a circle this is a quarter of the radius.
    depth = shape.GetArea() / shape.Boundary().Length() / 2
    circles = _circles_in(
        polygons_of(shape.SimplifyPreserveTopology(depth / 50).Buffer(-depth, 4)), depth, likeness
    )
    if len(circles) < 2 or iou(union(circle.grown(1) for circle in circles), shape) < likeness.fit:
        return [shape]
    return [_share_of(shape, circle, circles) for circle in circles]


def _follows_cells(shape: ogr.Geometry) -> bool:
    """Such steps never fit circles well, and trying takes long on a layer of detections."""
    sides = np.diff(shape.GetGeometryRef(0).GetPoints(), axis=0)
    return bool(np.isclose(sides, 0, atol=1e-6).any(axis=1).all())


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
    beyond_a_neck = [circle for circle in circles if likeness.neck * circle.radius >= depth]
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
