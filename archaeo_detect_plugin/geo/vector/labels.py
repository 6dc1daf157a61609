"""Labels on a model's grid. Shapes are held in cells, where a circle is round in any CRS."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from osgeo import ogr, osr

from ...core.grid import Grid, Window
from ...core.inventory import Record, class_key
from ...core.training_tiles import BACKGROUND, IGNORE, UNJUDGED
from .shapes import Shapes, bounds_of_shape, objects_of, repaired

CELLS = Grid(0, 0, 1, 1, 0, 0)
# A buffer only guesses the outline, so this share of the radius on either side of it is not taught.
_RIM = 0.2
_LEAST_RADIUS_CELLS = 1.5
_GAP_CELLS = 1.5
# A doubtful detection often outlines only part of its object.
_UNREVIEWED_CLEARANCE_CELLS = 8
_WIDEST_LOOKALIKE_CELLS = 200


@dataclass(frozen=True)
class Label:
    """`number` counts the objects of the records, and so is the same on every grid."""

    record: Record
    shape: ogr.Geometry
    number: int

    @property
    def key(self) -> str:
        return class_key(self.record.class_name)


def on_grid(records: Iterable[Record], grid: Grid, cell_size_m: float) -> list[Label]:
    """The records that reach the grid, repaired."""
    options = osr.CoordinateTransformationOptions()
    x_scale, y_scale = 1 / grid.cell_width, 1 / grid.cell_height
    options.SetOperation(
        f"+proj=affine +s11={x_scale!r} +s22={y_scale!r} +xoff={-grid.west * x_scale!r} "
        f"+yoff={-grid.north * y_scale!r}"
    )
    to_cells = osr.CoordinateTransformation(None, None, options)
    labels = []
    objects = ((record, shape) for record in records for shape in objects_of(repaired(record.wkb)))
    for number, (record, shape) in enumerate(objects):
        shape.Transform(to_cells)
        reach = (record.radius_m or 0) / cell_size_m if shape.GetDimension() < 2 else 0
        if window_of(shape).grown(int(reach) + 1).clipped(grid.window).cells:
            labels.append(Label(record, shape, number))
    return labels


def footprint(label: Label, cell_size_m: float, radii: float = 1) -> ogr.Geometry:
    """A polygon as it is; around a point or line, the ground within so many of its radii."""
    if label.shape.GetDimension() == 2:
        return label.shape
    radius = max(_LEAST_RADIUS_CELLS, (label.record.radius_m or 0) / cell_size_m)
    return label.shape.Buffer(radius * radii, 8)


def inner_cell(shape: ogr.Geometry) -> tuple[int, int]:
    """The row and column of a cell on the shape: its middle, unless that lies outside it."""
    middle = shape.Centroid()
    x, y = (middle if shape.Intersects(middle) else shape.PointOnSurface()).GetPoint_2D()
    return math.floor(-y), math.floor(x)


class LabelMap:
    """`values` maps class keys to label values. `surveyed` is None when all the ground is.

    Surveyed ground without a label gets the value `unlabelled`.
    """

    def __init__(
        self,
        labels: Sequence[Label],
        surveyed: Sequence[Label] | None,
        values: Mapping[str, int],
        compact: set[int],
        grid: Grid,
        cell_size_m: float,
        from_review: bool = False,
        unlabelled: int = BACKGROUND,
    ) -> None:
        self._unlabelled = unlabelled if surveyed is None else IGNORE
        self.surveyed_windows = (
            [grid.window]
            if surveyed is None
            else [window_of(area.shape).clipped(grid.window) for area in surveyed]
        )
        self.windows: list[Window] = []
        self.lookalikes: list[tuple[int, int]] = []  # row and column
        self.reviewed: list[tuple[int, int, int, int]] = []  # the same, then radius and value
        areas: list[tuple[ogr.Geometry, int]] = []
        objects: list[tuple[ogr.Geometry, int]] = []
        for label in labels:
            value, shape = values[label.key], label.shape
            if shape.GetDimension() < 2:
                is_site = value not in (BACKGROUND, UNJUDGED, IGNORE)
                if is_site:
                    areas.append((footprint(label, cell_size_m, 1 + _RIM), IGNORE))
                shape = footprint(label, cell_size_m, 1 - _RIM if is_site else 1)
            elif from_review and value == IGNORE:
                shape = shape.Buffer(_UNREVIEWED_CLEARANCE_CELLS, 2)
            (objects if value in compact or label.shape.GetDimension() == 1 else areas).append((shape, value))
            if value != IGNORE:
                self.windows.append(window := window_of(shape))
                if unlabelled == UNJUDGED:
                    self.reviewed.append((*inner_cell(shape), (max(window.shape) + 1) // 2, value))
            if value == BACKGROUND and max(window.shape) <= _WIDEST_LOOKALIKE_CELLS:
                self.lookalikes.append(((window.top + window.bottom) // 2, (window.left + window.right) // 2))
        # The smaller shape wins, so a barrow inside an ignored grave field is still a barrow.
        for shapes in (areas, objects):
            shapes.sort(key=lambda entry: -entry[0].GetArea())
        self._shapes = Shapes([*((area.shape, unlabelled) for area in surveyed or ()), *areas, *objects])
        mounds = [shape for shape, value in objects if value in compact]
        self._compact = sorted(compact)
        self._gaps = Shapes(
            entry for shape in mounds for entry in ((shape.Buffer(_GAP_CELLS, 4), 1), (shape, 0))
        )

    def read(self, window: Window) -> np.ndarray:
        labels = np.full(window.shape, self._unlabelled, np.uint8)
        self._shapes.burn(labels, CELLS, window)
        if self._compact:
            # A strip of background between touching objects keeps them two.
            gaps = np.zeros(window.shape, np.uint8)
            self._gaps.burn(gaps, CELLS, window)
            labels[(gaps == 1) & np.isin(labels, self._compact)] = BACKGROUND
        return labels


def window_of(shape: ogr.Geometry) -> Window:
    return CELLS.covering(bounds_of_shape(shape))
