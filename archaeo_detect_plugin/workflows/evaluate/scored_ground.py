"""The ground on which objects count."""

from collections.abc import Iterable, Sequence

from osgeo import ogr

from ...core.inventory import Record
from ...geo.metres import MetricPlane
from ...geo.vector.hits import point
from ...geo.vector.shapes import repaired, share_inside, union
from .sites import Site, hull_of

# Objects that stand in a row span no ground to speak of.
_LEAST_HULL_M2 = 100


class Zone:
    """Polygons in metres, prepared for many questions."""

    def __init__(self, shapes: Iterable[ogr.Geometry]) -> None:
        self.shape = union(shapes)
        self._prepared = self.shape.CreatePreparedGeometry()

    def holds(self, site: Site) -> bool:
        """Its centre or, where that cannot stand for it, half of it."""
        if site.is_compact:
            return bool(self._prepared.Intersects(point(*site.centre)))
        return self.holds_half_of(site.shape)

    def holds_half_of(self, shape: ogr.Geometry) -> bool:
        if not self._prepared.Intersects(shape):
            return False
        return bool(self._prepared.Contains(shape)) or share_inside(shape, self.shape) >= 0.5


class ScoredGround:
    """What the user surveyed and what the run searched, as far as either is known, less what is ignored."""

    def __init__(
        self,
        surveyed: Sequence[Record] | None,
        searched: Record | None,
        ignored: Sequence[Site],
        plane: MetricPlane,
        tolerance_m: float,
    ) -> None:
        def zone(records: Sequence[Record]) -> Zone:
            return Zone(plane.to_metres(repaired(record.wkb)) for record in records)

        self._tolerance_m = tolerance_m
        self.surveyed = None if surveyed is None else zone(surveyed)
        self.searched = None if searched is None else zone([searched])
        self.ignored = Zone(self.reach_of(site) for site in ignored)
        self.outline: ogr.Geometry | None = None
        if self.surveyed and self.searched:
            self.outline = union([self.surveyed.shape.Intersection(self.searched.shape)])
        elif either := self.surveyed or self.searched:
            self.outline = either.shape

    @property
    def description(self) -> str:
        if self.surveyed and self.searched:
            return "the part of the surveyed area that the run searched"
        if self.surveyed:
            return "the surveyed area"
        if self.searched:
            return "the area that the run searched"
        return "the smallest convex area around both layers, since no surveyed area was given"

    def area_km2(self, sites: Sequence[Site]) -> float | None:
        if self.outline is not None:
            return self.outline.GetArea() / 1e6 or None
        area_m2 = hull_of(sites).GetArea()
        return area_m2 / 1e6 if area_m2 >= _LEAST_HULL_M2 else None

    def is_surveyed(self, site: Site) -> bool:
        return self.surveyed is None or self.surveyed.holds(site)

    def is_searched(self, site: Site) -> bool:
        """A small gap in the data, at a site's very centre, does not excuse missing it."""
        if self.searched is None:
            return True
        return self.searched.holds(site) or self.searched.holds_half_of(self.reach_of(site))

    def reach_of(self, site: Site) -> ogr.Geometry:
        """A point or line becomes the ground in which a detection would hit it."""
        return site.shape if site.dimension == 2 else site.shape.Buffer(self._tolerance_m, 8)

    def part_of(self, shapes: Iterable[ogr.Geometry]) -> ogr.Geometry:
        counted = union(shapes).Difference(self.ignored.shape)
        return counted if self.outline is None else union([counted.Intersection(self.outline)])
