"""Polygons that follow cell edges. Until `on_map`, x is the column and y the row, so joins are exact."""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import numpy as np
from osgeo import gdal, gdal_array, ogr

from ...core.grid import Grid, Window, occupied_windows
from .shapes import memory_vectors, union

# Older versions can trace a ring that touches itself.
_TRACES_VALIDLY = int(gdal.VersionInfo()) >= 3080000


def trace(pieces: np.ndarray, window: Window) -> Iterator[tuple[int, ogr.Geometry]]:
    """The number and outline of each piece, which must be joined side to side."""
    for part in occupied_windows(pieces):
        raster = gdal_array.OpenArray(
            np.ascontiguousarray(pieces[part.top : part.bottom, part.left : part.right])
        )
        raster.SetGeoTransform((window.left + part.left, 1, 0, window.top + part.top, 0, 1))
        dataset = memory_vectors()
        layer = dataset.CreateLayer("pieces")
        layer.CreateField(ogr.FieldDefn("number", ogr.OFTInteger))
        band = raster.GetRasterBand(1)
        gdal.Polygonize(band, band, layer, 0)
        for feature in layer:
            outline = feature.GetGeometryRef()
            yield feature.GetField(0), outline.Clone() if _TRACES_VALIDLY else outline.Buffer(0)


def rectangle(window: Window) -> ogr.Geometry:
    left, top, right, bottom = window.left, window.top, window.right, window.bottom
    return _polygon(
        [np.array([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], float)]
    )


def on_map(outline: ogr.Geometry, grid: Grid) -> ogr.Geometry:
    return rings_on_map(rings_of(outline), grid)


def rings_on_map(rings: Sequence[np.ndarray], grid: Grid) -> ogr.Geometry:
    points = np.concatenate(rings) * (grid.cell_width, -grid.cell_height) + (grid.west, grid.north)
    return _polygon([points[start:stop] for start, stop in pairwise([0, *accumulate(map(len, rings))])])


def first_corner(ring: np.ndarray) -> tuple[int, int]:
    """The row and column of the first cell in an outer ring, which no other object has."""
    top = ring[:, 1].min()
    return int(top), int(ring[ring[:, 1] == top, 0].min())


def joined(outlines: Sequence[ogr.Geometry]) -> ogr.Geometry:
    """The union of pieces from different blocks that make one object.

    Their holes stay holes, so those are kept out of the overlay, where thousands would take seconds.
    """
    pieces = [rings_of(outline) for outline in outlines]
    merged = rings_of(union(_polygon(rings[:1]) for rings in pieces))
    return _polygon([*map(_corners, merged), *(hole for rings in pieces for hole in rings[1:])])


def _corners(ring: np.ndarray) -> np.ndarray:
    """Without the vertices that block edges left on straight sides."""
    level = ring[1:, 1] == ring[:-1, 1]
    corners = ring[:-1][level != np.roll(level, 1)]
    return np.concatenate([corners, corners[:1]])


def rings_of(polygon: ogr.Geometry) -> list[np.ndarray]:
    wkb, rings, offset = bytes(polygon.ExportToWkb(ogr.wkbNDR)), [], 9
    while offset < len(wkb):
        (count,) = struct.unpack_from("<I", wkb, offset)
        rings.append(np.ndarray((count, 2), "<f8", wkb, offset + 4))
        offset += 4 + 16 * count
    return rings


def _polygon(rings: list[np.ndarray]) -> ogr.Geometry:
    body = b"".join(len(ring).to_bytes(4, "little") + ring.tobytes() for ring in rings)
    return ogr.CreateGeometryFromWkb(struct.pack("<BII", 1, ogr.wkbPolygon, len(rings)) + body)
