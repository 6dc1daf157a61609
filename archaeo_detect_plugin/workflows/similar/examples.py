"""From the user's features to examples: their classes, sizes and the raster around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from osgeo import ogr, osr

from ...core.card import COLOURS, MAX_CLASSES, SiteClass
from ...core.errors import UserError
from ...core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, Record, class_key, listed, spellings
from ...core.progress import Progress
from ...geo.metres import MetricPlane
from ...geo.raster.source import parse_crs
from ...geo.vector.hits import centroid
from ...geo.vector.shapes import objects_of, repaired

_MOST_EXAMPLES = 2000
WIDTHS_M = 1, 1000
# One grid serves all classes, and the network sees a site well at about half to twice its usual width.
_MOST_SIZE_RATIO = 6
# Of the examples' area. An outline that a surer neighbour has cut to less is no find of its own.
_LEAST_AREA_SHARE = 0.2


@dataclass(frozen=True)
class Example:
    """`shape` is in the examples' own CRS. A counter-example may have a radius of 0."""

    label: str
    shape: ogr.Geometry
    class_name: str
    radius_m: float

    @property
    def key(self) -> str:
        return class_key(self.class_name)

    @property
    def is_counter_example(self) -> bool:
        return self.key == BACKGROUND_CLASS


def examples_from(records: Sequence[Record], crs: osr.SpatialReference | None) -> list[Example]:
    """One for each outline or point, except those of the class `ignore`."""
    examples = [
        Example(record.label, shape, record.class_name, _radius_m(record, shape, crs))
        for record in records
        if class_key(record.class_name) != IGNORE_CLASS
        for shape in objects_of(repaired(record.wkb))
    ]
    sites = [example for example in examples if not example.is_counter_example]
    if not sites:
        raise UserError(
            "There is no example to search for. Give at least one site that is neither rejected nor of the "
            "class “background” or “ignore”."
        )
    if len(examples) > _MOST_EXAMPLES:
        raise UserError(
            f"There are {len(examples):,} examples, and the limit is {_MOST_EXAMPLES:,}. Select five to "
            "twenty typical ones, or use “Train a model”."
        )
    if missing := [site.label for site in sites if not site.radius_m]:
        raise UserError(
            f"Points and lines need a radius, and these have none: {listed(missing)}. Set RADIUS to half the "
            "width of a site in metres, or draw the examples as polygons."
        )
    if odd := [site.label for site in sites if not WIDTHS_M[0] <= 2 * site.radius_m <= WIDTHS_M[1]]:
        raise UserError(
            f"An example must be {WIDTHS_M[0]} to {WIDTHS_M[1]} m across, and these are not: "
            f"{listed(odd)}. Check their radius, which is in metres, and the layer's CRS."
        )
    return examples


def _radius_m(record: Record, shape: ogr.Geometry, crs: osr.SpatialReference | None) -> float:
    return hull_radius_m(shape, crs) if shape.GetDimension() == 2 else record.radius_m or 0


def hull_radius_m(shape: ogr.Geometry, crs: osr.SpatialReference | None) -> float:
    """That of a circle with the area of a polygon's convex hull, so that a ring ditch counts whole."""
    hull = MetricPlane(crs, centroid(shape)).to_metres(shape.ConvexHull())
    return math.sqrt(hull.GetArea() / math.pi)


def radii_by_class(examples: Sequence[Example]) -> dict[str, float]:
    """The median radius in metres, by the key of each class that is sought."""
    keys = sorted({example.key for example in examples} - {BACKGROUND_CLASS})
    if len(keys) > MAX_CLASSES:
        raise UserError(
            f"The class field has {len(keys)} values, and the limit is {MAX_CLASSES}. Choose the field that "
            "holds the kind of site."
        )
    return {key: float(np.median([own.radius_m for own in examples if own.key == key])) for key in keys}


def typical_width_m(examples: Sequence[Example]) -> float:
    """Midway between the smallest class and the largest."""
    radii = radii_by_class(examples).values()
    smallest, largest = 2 * min(radii), 2 * max(radii)
    if largest > _MOST_SIZE_RATIO * smallest:
        raise UserError(
            f"One class of examples is about {smallest:.3g} m across and another {largest:.3g} m. That is "
            "too different for one search, so search for them one at a time."
        )
    return math.sqrt(smallest * largest)


def classes_of(examples: Sequence[Example]) -> tuple[SiteClass, ...]:
    names = spellings(example.class_name for example in examples)
    return tuple(
        SiteClass(names[key][:200], colour, True, float(f"{_LEAST_AREA_SHARE * math.pi * radius**2:.3g}"))
        for (key, radius), colour in zip(radii_by_class(examples).items(), cycle(COLOURS))
    )


def in_crs(shape: ogr.Geometry, own: osr.SpatialReference | None, wanted_wkt: str) -> ogr.Geometry:
    """Where either has no CRS, the coordinates are taken as they are. Empty if it has no place there."""
    wanted = parse_crs(wanted_wkt)
    if own is None or wanted is None or own.IsSame(wanted):
        return shape
    moved = shape.Clone()
    try:
        moved.Transform(osr.CoordinateTransformation(own, wanted))
    except RuntimeError:
        moved.Empty()
    return moved


def report_unusable(unusable: dict[str, list[str]], any_left: bool, progress: Progress) -> None:
    """`unusable` gives the labels of the examples for each reason."""
    text = " ".join(f"These examples {reason}: {listed(labels)}." for reason, labels in unusable.items())
    if not any_left:
        raise UserError(
            f"No example can be used. {text} Check that they show on the raster in QGIS, and the CRS of both."
        )
    if text:
        progress.warn(f"{text} They are left out.")
