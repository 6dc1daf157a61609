"""Polygons that follow cell edges. Until `on_map`, x is the column and y the row, so joins are exact."""

import struct
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from osgeo import gdal, gdal_array, ogr

from ..core.grid import Grid, Window
from .vectors import memory_vectors


def trace(pieces: np.ndarray, window: Window) -> Iterator[tuple[int, ogr.Geometry]]:
    """The number and outline of each piece, which must be joined side to side."""
    # Sites are sparse and GDAL's time goes by the cell, so it gets only the stretches that hold any.
    for top, bottom in _runs(pieces.any(1)):
        for left, right in _runs(pieces[top:bottom].any(0)):
            raster = gdal_array.OpenArray(np.ascontiguousarray(pieces[top:bottom, left:right]))
            raster.SetGeoTransform((window.left + left, 1, 0, window.top + top, 0, 1))
            dataset = memory_vectors()
            layer = dataset.CreateLayer("pieces")
            layer.CreateField(ogr.FieldDefn("number", ogr.OFTInteger))
            band = raster.GetRasterBand(1)
            gdal.Polygonize(band, band, layer, 0)
            for feature in layer:
                yield feature.GetField(0), feature.GetGeometryRef().Clone()


def _runs(occupied: ArrayLike) -> list[list[int]]:
    return np.flatnonzero(np.diff(occupied, prepend=False, append=False)).reshape(-1, 2).tolist()


def rectangle(window: Window) -> ogr.Geometry:
    left, top, right, bottom = window.left, window.top, window.right, window.bottom
    return _polygon([np.array([(left, top), (right, top), (right, bottom), (left, bottom), (left, top)])])


def on_map(outline: ogr.Geometry, grid: Grid) -> ogr.Geometry:
    scale, origin = (grid.cell_width, -grid.cell_height), (grid.west, grid.north)
    return _polygon([np.array(ring.GetPoints()) * scale + origin for ring in outline])


def _polygon(rings: list[np.ndarray]) -> ogr.Geometry:
    body = b"".join(struct.pack("<I", len(ring)) + ring.astype("<f8").tobytes() for ring in rings)
    return ogr.CreateGeometryFromWkb(struct.pack("<BII", 1, ogr.wkbPolygon, len(rings)) + body)
