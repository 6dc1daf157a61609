"""Which known objects a detection may hit. Coordinates are in metres."""

import math
from collections.abc import Sequence

import numpy as np
from osgeo import ogr

# A distance that equals the tolerance must not fail on the last binary digit.
_ROUNDING_M = 1e-6


def possible_hits(
    centres: np.ndarray, known: Sequence[ogr.Geometry], tolerance_m: float
) -> list[list[tuple[float, int]]]:
    """For each centroid, the distance and index of the objects that it may hit, nearest first.

    It may hit a polygon whose bounding box holds it (after Fiorucci et al. 2022), and a point or
    line within the tolerance.
    """
    order = np.argsort(centres[:, 0])
    xs, ys = centres[order].T
    hits: list[list[tuple[float, int]]] = [[] for _ in centres]
    for index, shape in enumerate(known):
        dimension = shape.GetDimension()
        reach = _ROUNDING_M + (tolerance_m if dimension < 2 else 0)
        west, east, south, north = shape.GetEnvelope()
        first, last = np.searchsorted(xs, (west - reach, east + reach))
        near = order[first:last][(ys[first:last] >= south - reach) & (ys[first:last] <= north + reach)]
        middle = centroid(shape)
        for detection in near:
            distance = (
                shape.Distance(point(*centres[detection]))
                if dimension == 1
                else math.dist(centres[detection], middle)
            )
            if dimension == 2 or distance <= reach:
                hits[detection].append((distance, index))
    return [sorted(found) for found in hits]


def centroid(shape: ogr.Geometry) -> tuple[float, float]:
    x, y = shape.Centroid().GetPoint_2D()
    return x, y


def point(x: float, y: float) -> ogr.Geometry:
    shape = ogr.Geometry(ogr.wkbPoint)
    shape.AddPoint_2D(float(x), float(y))
    return shape
