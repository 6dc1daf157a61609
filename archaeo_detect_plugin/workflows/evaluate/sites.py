"""The records of a layer as single sites, in metres."""

from collections.abc import Iterable, Sequence

from osgeo import ogr

from ...core.inventory import Record, class_key
from ...core.progress import Progress
from ...geo.metres import MetricPlane
from ...geo.vector.dissolved import BUFFERED_POINTS, ROUGHLY_ROUND, lobes_of, parts_of, without_slivers
from ...geo.vector.hits import Footprint


class Site(Footprint):
    """`index` is its record's, and `key` its class's."""

    def __init__(self, shape: ogr.Geometry, index: int, key: str) -> None:
        super().__init__(shape)
        self.index, self.key = index, key


def sites_of(
    records: Sequence[Record], plane: MetricPlane, progress: Progress, may_be_dissolved: bool = True
) -> list[Site]:
    sites = []
    for index, record in enumerate(records):
        progress.check()
        shapes = without_slivers([plane.to_metres(part) for part in parts_of(record.wkb)])
        if may_be_dissolved:
            # A record of several outlines was dissolved, so its necks are where outlines touched.
            likeness = ROUGHLY_ROUND if len(shapes) > 1 else BUFFERED_POINTS
            shapes = [lobe for shape in shapes for lobe in lobes_of(shape, likeness)]
        sites += [Site(shape, index, class_key(record.class_name)) for shape in shapes]
    return sites


def hull_of(sites: Iterable[Site]) -> ogr.Geometry:
    corners = ogr.Geometry(ogr.wkbGeometryCollection)
    for site in sites:
        corners.AddGeometry(site.shape.ConvexHull())
    # The hull of one or two points has no area until it is given some width.
    return corners.ConvexHull().Buffer(1e-3)
