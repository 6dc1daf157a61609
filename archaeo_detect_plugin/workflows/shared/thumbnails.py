"""What the review panel and the catalogue show of a candidate."""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np
from osgeo import ogr, osr

from ...core.grid import Window, bounding_window
from ...core.relief.drawing import draw
from ...core.relief.prominence import peak, rise_above_ground
from ...core.visualisations import VISUALISATIONS, ReliefParameters
from ...geo.vector.hits import centroid
from ...geo.vector.outlines import rings_of
from ...geo.vector.shapes import Shapes, bounds_of_shape, polygons_of
from .backdrop import Backdrop

_LEAST_SIDE_M, _LEAST_SIDE_CELLS, _MOST_SIDE_CELLS = 36, 48, 512
_WIDTHS_SHOWN = 3
_MARGIN = 21
# Smooth ground should look smooth, and not like its noise stretched from black to white.
_LEAST_RANGES = {"hillshade": 0.15, "localrelief": 0.2, "skyview": 0.04, "slope": 4}
_NODATA_COLOUR = np.array([[255], [235], [235]], np.uint8)


@dataclass(frozen=True)
class Thumbnail:
    """Pictures are uint8 (3, side, side), by title. Outlines are rings of x and y from 0 to 1 across them.

    Profiles run through the middle, by title. `north` is true north in degrees clockwise from up.
    """

    pictures: dict[str, np.ndarray]
    outlines: list[np.ndarray]
    profiles: dict[str, np.ndarray]
    side_m: float
    north: float
    height_m: float | None = None
    volume_m3: float | None = None

    @property
    def height_range(self) -> tuple[float, float]:
        """Whole decimetres around the profiles: at least half a metre, or noise would look like a mound."""
        heights = np.concatenate(list(self.profiles.values()))
        low, high = float(np.nanmin(heights)), float(np.nanmax(heights))
        spare = max(0, 0.5 - (high - low)) / 2
        return math.floor(10 * (low - spare)) / 10, math.ceil(10 * (high + spare)) / 10

    def profile_runs(self, title: str) -> list[np.ndarray]:
        """The unbroken parts of a profile, as x and y from 0 to 1 across and down `height_range`."""
        (low, high), heights = self.height_range, self.profiles[title]
        points = np.column_stack([np.linspace(0, 1, len(heights)), (high - heights) / (high - low)])
        return [points[run] for run in np.ma.clump_unmasked(np.ma.masked_invalid(heights))]


@dataclass(frozen=True)
class ThumbnailMaker:
    """Shapes come in `crs`."""

    backdrop: Backdrop
    crs: osr.SpatialReference | None

    def placed(self, shape: ogr.Geometry) -> ogr.Geometry:
        """In the backdrop's CRS."""
        shape = shape.Clone()
        if self.crs and self.backdrop.crs and not self.crs.IsSame(self.backdrop.crs):
            shape.Transform(osr.CoordinateTransformation(self.crs, self.backdrop.crs))
        return shape

    def window_of(self, shape: ogr.Geometry) -> Window:
        return self.backdrop.grid.covering(bounds_of_shape(self.placed(shape)))

    def thumbnail(self, shape: ogr.Geometry, visualisations: Sequence[str]) -> Thumbnail | None:
        """None where there is no data. Of a very large object it shows the middle, and measures nothing."""
        backdrop, box, shape = self.backdrop, self.window_of(shape), self.placed(shape)
        grid, cell = backdrop.grid, backdrop.cell_size_m
        side: float = max(_WIDTHS_SHOWN * max(box.shape), _LEAST_SIDE_CELLS)
        if backdrop.is_terrain:
            side = max(side, _LEAST_SIDE_M / cell)
        row, column = (box.top + box.bottom) // 2, (box.left + box.right) // 2
        window = Window(row, column, row + 1, column + 1).grown(int(min(side, _MOST_SIDE_CELLS)) // 2)
        around = window.grown(_MARGIN)
        values = backdrop.read(around)
        shown = values[(..., *window.within(around))]
        if np.isnan(shown).all():
            return None
        west, south, east, north = grid.bounds(window)
        outlines = [
            (ring - (west, north)) / (east - west, south - north)
            for part in polygons_of(shape)
            for ring in rings_of(part)
        ]
        layout = window.width * cell, true_north(backdrop.crs, *centroid(shape))
        if not backdrop.is_terrain:
            return Thumbnail({"Image": picture(shown)}, outlines, {}, *layout)
        inside = np.zeros(around.shape, np.uint8)
        if shape.GetDimension() == 2 and box.clipped(window) == box:
            Shapes([(shape, 1)]).burn(inside, grid, around)
        pictures = {
            VISUALISATIONS[name].title: _relief_picture(values[0], cell, name) for name in visualisations
        }
        middle = window.width // 2
        profiles = {"west to east": shown[0, middle], "south to north": shown[0, ::-1, middle]}
        profiles = {title: line for title, line in profiles.items() if np.isfinite(line).any()}
        return Thumbnail(
            pictures, outlines, profiles, *layout, *_height_and_volume(values[0], inside > 0, cell)
        )

    def overview(self, window: Window, step: int) -> np.ndarray:
        """Of every `step`th cell. The window's sides are multiples of that."""
        coarse = Window(0, 0, window.height // step, window.width // step)
        parts, side = np.empty((3, *coarse.shape), np.float32), max(1, 1024 // step)
        for part in coarse.split(side, side):
            cells = Window(*(step * edge for edge in astuple(part))).shifted(window.top, window.left)
            parts[(..., *part.within(coarse))] = _three_bands(
                self.backdrop.read(cells)[:, step // 2 :: step, step // 2 :: step]
            )
        if not self.backdrop.is_terrain:
            return picture(parts)
        heights = np.pad(parts[0], _MARGIN, constant_values=np.nan)
        return picture(_drawn(heights, step * self.backdrop.cell_size_m, "hillshade"))


def _drawn(heights: np.ndarray, cell_size_m: float, name: str) -> np.ndarray:
    """`heights` come with _MARGIN cells all round, which the result lacks."""
    parameters = ReliefParameters(name, cell_size_m, VISUALISATIONS[name].radius_cells)
    whole = Window(0, 0, *heights.shape)
    return draw(heights[whole.grown(parameters.context - _MARGIN).within(whole)], parameters)


def _relief_picture(heights: np.ndarray, cell_size_m: float, name: str) -> np.ndarray:
    values = _drawn(heights, cell_size_m, name)
    black, white = VISUALISATIONS[name].stretch
    return picture(values if black < white else -values, _LEAST_RANGES[name], around_zero=black < 0)


def _height_and_volume(
    heights: np.ndarray, inside: np.ndarray, cell_size_m: float
) -> tuple[float, float] | tuple[None, None]:
    cells = inside & np.isfinite(heights)
    if not cells.any():
        return None, None
    box = bounding_window(cells).within(Window(0, 0, *cells.shape))
    rise = rise_above_ground(heights, cells, 1, box, cell_size_m)
    if not rise.size:
        return None, None
    return peak(rise), float(rise.sum() * cell_size_m**2)


def picture(values: np.ndarray, least_range: float = 1e-6, around_zero: bool = False) -> np.ndarray:
    """Stretched to its own values, since a fixed stretch would hide a low mound."""
    values = _three_bands(values)
    missing = np.isnan(values).any(0)
    low, high = (0, 1) if missing.all() else np.percentile(values[:, ~missing], (0.5, 99.5))
    if around_zero:
        low, high = min(low, -high), max(-low, high)
    shares = (np.nan_to_num(values) - (low + high) / 2) / max(high - low, least_range) + 0.5
    pixels = (255 * shares.clip(0, 1)).astype(np.uint8)
    pixels[:, missing] = _NODATA_COLOUR
    return pixels


def _three_bands(values: np.ndarray) -> np.ndarray:
    return values[:3] if len(values) >= 3 else values[:1].repeat(3, 0)


def true_north(crs: osr.SpatialReference | None, x: float, y: float) -> float:
    if not crs or not crs.IsProjected():
        return 0
    angles = crs.CloneGeogCS()
    angles.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    longitude, latitude, _ = osr.CoordinateTransformation(crs, angles).TransformPoint(x, y)
    east, north, _ = osr.CoordinateTransformation(angles, crs).TransformPoint(longitude, latitude + 1e-3)
    return math.degrees(math.atan2(east - x, north - y))


def round_length(most: float) -> float:
    """For a scale bar: 1, 2 or 5 times a power of ten."""
    unit = 10 ** math.floor(math.log10(most))
    return float(max(unit * factor for factor in (1, 2, 5) if unit * factor <= most))
