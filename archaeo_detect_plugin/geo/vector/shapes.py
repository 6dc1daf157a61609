"""Small operations on shapes, and burning them onto a grid."""

from collections.abc import Iterable

import numpy as np
from osgeo import gdal, gdal_array, ogr, osr

from ...core.grid import Bounds, Grid, Window


class Shapes:
    """Shapes with a value each, indexed so that burning a window touches only those near it."""

    def __init__(self, shapes: Iterable[tuple[ogr.Geometry, int]]) -> None:
        self._shapes = [(shape, value) for shape, value in shapes if not shape.IsEmpty()]
        self._envelopes = np.array([shape.GetEnvelope() for shape, _ in self._shapes]).reshape(-1, 4)

    def burn(self, cells: np.ndarray, grid: Grid, window: Window) -> None:
        """Set the cells whose centres lie in a shape. Later shapes cover earlier ones."""
        west, south, east, north = grid.bounds(window)
        x_min, x_max, y_min, y_max = self._envelopes.T
        near = np.flatnonzero((x_min <= east) & (x_max >= west) & (y_min <= north) & (y_max >= south))
        if not near.size:
            return
        dataset = memory_vectors()
        # Older GDAL warns unless both sides have a CRS.
        plane = osr.SpatialReference('LOCAL_CS["grid"]')
        layer = dataset.CreateLayer("shapes", plane)
        layer.CreateField(ogr.FieldDefn("value", ogr.OFTInteger))
        for index in near:
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(self._shapes[index][0])
            feature.SetField(0, self._shapes[index][1])
            layer.CreateFeature(feature)
        raster = gdal_array.OpenArray(cells)
        raster.SetGeoTransform(grid.geotransform(window))
        raster.SetSpatialRef(plane)
        gdal.RasterizeLayer(raster, [1], layer, options=["ATTRIBUTE=value"])
        raster.FlushCache()


def memory_vectors() -> gdal.Dataset:
    # GDAL 3.11 merged its vector memory driver into MEM.
    name = "MEM" if int(gdal.VersionInfo()) >= 3110000 else "Memory"
    return gdal.GetDriverByName(name).Create("", 0, 0, 0, gdal.GDT_Unknown)


def bounds_of_shape(shape: ogr.Geometry) -> Bounds:
    west, east, south, north = shape.GetEnvelope()
    return west, south, east, north


def polygons_of(geometry: ogr.Geometry) -> list[ogr.Geometry]:
    """The polygons in any geometry, without the lines and points that overlays leave behind."""
    kind = ogr.GT_Flatten(geometry.GetGeometryType())
    if kind == ogr.wkbPolygon:
        return [] if geometry.IsEmpty() else [geometry.Clone()]
    if kind in (ogr.wkbMultiPolygon, ogr.wkbGeometryCollection):
        return [polygon for part in geometry for polygon in polygons_of(part)]
    return []


def union(shapes: Iterable[ogr.Geometry]) -> ogr.Geometry:
    together = ogr.Geometry(ogr.wkbMultiPolygon)
    for shape in shapes:
        for polygon in polygons_of(shape):
            together.AddGeometry(polygon)
    return together if together.IsEmpty() else together.UnionCascaded()


def repaired(wkb: bytes) -> ogr.Geometry:
    """A valid, flat shape with straight sides."""
    shape = ogr.CreateGeometryFromWkb(wkb).GetLinearGeometry()
    shape.FlattenTo2D()
    shape.CloseRings()
    gdal.PushErrorHandler("CPLQuietErrorHandler")
    try:
        if shape.IsValid():
            return shape
        valid = shape.MakeValid()
    finally:
        gdal.PopErrorHandler()
    return union([valid]) if shape.GetDimension() == 2 else valid


def objects_of(shape: ogr.Geometry) -> list[ogr.Geometry]:
    """Each point, line and outline of a record is a site of its own."""
    if ogr.GT_IsSubClassOf(shape.GetGeometryType(), ogr.wkbGeometryCollection):
        return [member for part in shape for member in objects_of(part.Clone())]
    return [] if shape.IsEmpty() else [shape]


def area_of(shape: ogr.Geometry) -> float:
    return sum(polygon.GetArea() for polygon in polygons_of(shape))


def iou(first: ogr.Geometry, second: ogr.Geometry) -> float:
    """Shared area over joint area."""
    shared = area_of(first.Intersection(second))
    # Rounding can make the shared area a hair larger than either.
    return min(1.0, shared / (area_of(first) + area_of(second) - shared)) if shared else 0.0


def share_inside(shape: ogr.Geometry, region: ogr.Geometry) -> float:
    """Of a polygon's area, or of a line's length."""
    inside = shape.Intersection(region)
    if shape.GetDimension() == 2:
        return area_of(inside) / shape.GetArea()
    return sum(part.Length() for part in objects_of(inside) if part.GetDimension() == 1) / shape.Length()
