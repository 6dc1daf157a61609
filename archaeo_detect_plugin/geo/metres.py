"""True metres on the ground, whatever the CRS."""

import math

from osgeo import ogr, osr

from ..core.errors import UserError
from .zone_prefix import zone_prefix_fault

# National grids and UTM stay this close to true scale, and users expect their metres as they are.
_NOMINAL_TOLERANCE = 0.01


class GroundScale:
    """True metres for one map unit, which vary with place in degrees and in Web Mercator."""

    def __init__(self, crs: osr.SpatialReference | None, centre: tuple[float, float]) -> None:
        self._unit = crs.GetLinearUnits() if crs else 1.0
        self._to_angles: osr.CoordinateTransformation | None = None
        if crs is None or not (crs.IsGeographic() or crs.IsProjected()):
            return
        if fault := zone_prefix_fault(crs, centre[0]):
            raise UserError(fault)
        geographic = crs.CloneGeogCS()
        geographic.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
        self._to_angles = osr.CoordinateTransformation(crs, geographic)
        self._radians = geographic.GetAngularUnits()
        self._semi_major = crs.GetSemiMajor()
        self._eccentricity2 = 1 - (crs.GetSemiMinor() / self._semi_major) ** 2
        self._step = 1e-4 if crs.IsGeographic() else 10.0
        if all(abs(metres / self._unit - 1) < _NOMINAL_TOLERANCE for metres in self.at(*centre)):
            self._to_angles = None

    def at(self, x: float, y: float) -> tuple[float, float]:
        """Metres a unit, along x and along y."""
        if self._to_angles is None:
            return self._unit, self._unit
        try:
            here, *neighbours = (
                self._geocentric(*self._to_angles.TransformPoint(*point)[:2])
                for point in ((x, y), (x + self._step, y), (x, y + self._step))
            )
        except (RuntimeError, ValueError) as error:
            raise UserError("The coordinates do not fit the CRS. Set the right CRS on the layer.") from error
        along_x, along_y = (math.dist(here, other) / self._step for other in neighbours)
        return along_x, along_y

    def _geocentric(self, longitude: float, latitude: float) -> tuple[float, float, float]:
        longitude, latitude = longitude * self._radians, latitude * self._radians
        if not abs(latitude) < math.pi / 2:
            raise ValueError("latitude beyond the pole")
        normal = self._semi_major / math.sqrt(1 - self._eccentricity2 * math.sin(latitude) ** 2)
        return (
            normal * math.cos(latitude) * math.cos(longitude),
            normal * math.cos(latitude) * math.sin(longitude),
            normal * (1 - self._eccentricity2) * math.sin(latitude),
        )


class MetricPlane:
    """Moves shapes between a CRS and a plane in true metres around a centre."""

    def __init__(self, crs: osr.SpatialReference | None, centre: tuple[float, float]) -> None:
        self._there = self._back = None
        if crs is None or GroundScale(crs, centre).at(*centre) == (1, 1):
            return
        geographic, plane = crs.CloneGeogCS(), crs.CloneGeogCS()
        geographic.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
        if not geographic.IsGeographic():
            raise UserError(
                "The layer's CRS is not in metres, and does not say where on Earth it lies. Set the right "
                "CRS on it."
            )
        longitude, latitude = osr.CoordinateTransformation(crs, geographic).TransformPoint(*centre)[:2]
        degrees = math.degrees(geographic.GetAngularUnits())
        plane.SetLAEA(latitude * degrees, longitude * degrees, 0, 0)
        plane.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
        self._there, self._back = (
            osr.CoordinateTransformation(crs, plane),
            osr.CoordinateTransformation(plane, crs),
        )

    def to_metres(self, shape: ogr.Geometry) -> ogr.Geometry:
        return _moved(shape, self._there)

    def from_metres(self, shape: ogr.Geometry) -> ogr.Geometry:
        return _moved(shape, self._back)


def _moved(shape: ogr.Geometry, transformation: osr.CoordinateTransformation | None) -> ogr.Geometry:
    if transformation is None:
        return shape
    moved = shape.Clone()
    moved.Transform(transformation)
    return moved
