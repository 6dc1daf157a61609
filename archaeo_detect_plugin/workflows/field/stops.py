"""The best candidates, with what is needed to find and judge them on the ground."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from osgeo import ogr, osr

from ...core.errors import UserError
from ...core.grid import Bounds
from ...core.inventory import listed
from ...core.progress import Progress
from ...core.verdicts import ACCEPTED, REJECTED
from ...geo.metres import MetricPlane
from ...geo.mosaic.layout import is_on_earth
from ...geo.raster.source import RasterInput, parse_crs
from ...geo.vector.hits import centroid, point
from ...geo.vector.shapes import repaired
from ..shared.backdrop import open_backdrop
from ..shared.thumbnails import Thumbnail, ThumbnailMaker, true_north
from ..shared.tile_folder import TileFolder

_PICTURES = ("hillshade", "localrelief")
_OVERVIEW_PIXELS = 700
# A larger map is drawn without its ground, which would take minutes to read.
_MOST_OVERVIEW_CELLS = 2**28


class Detection(NamedTuple):
    wkb: bytes
    class_name: str
    confidence: float | None
    priority: float | None
    verdict: str
    note: str
    id: str
    diameter_m: float | None
    relief_m: float | None


@dataclass(frozen=True)
class Stop:
    """`place` is in the layer's CRS. `degrees` are latitude and longitude in WGS 84."""

    rank: int
    candidate: Detection
    place: tuple[float, float]
    degrees: tuple[float, float] | None
    diameter_m: float | None
    thumbnail: Thumbnail | None = None

    @property
    def name(self) -> str:
        return f"{self.rank} {self.candidate.class_name}".strip()

    @property
    def height_m(self) -> float | None:
        """The layer's own, so that the two agree."""
        if self.candidate.relief_m is not None:
            return self.candidate.relief_m
        measured = self.thumbnail.height_m if self.thumbnail else None
        return measured and round(measured, 2)

    @property
    def volume_m3(self) -> float | None:
        measured = self.thumbnail.volume_m3 if self.thumbnail else None
        return measured and round(measured, 1)


class Overview(NamedTuple):
    """`places` are those of the stops, from 0 to 1 across and down."""

    places: np.ndarray
    width_m: float
    height_m: float
    north: float
    picture: np.ndarray | None


class FieldList(NamedTuple):
    stops: list[Stop]
    overview: Overview | None
    crs_name: str


def best(candidates: Iterable[Detection], count: int) -> list[Detection]:
    """Accepted sites, and then the others by priority. The confidence decides what that leaves open."""

    def merit(candidate: Detection) -> tuple[bool, float, float]:
        is_accepted = candidate.verdict == ACCEPTED
        # A site that someone added has neither, and comes first.
        missing = math.inf if is_accepted else -math.inf
        priority = missing if candidate.priority is None else candidate.priority
        confidence = missing if candidate.confidence is None else candidate.confidence
        return is_accepted, priority, confidence

    return heapq.nlargest(count, (entry for entry in candidates if entry.verdict != REJECTED), merit)


def field_list(
    candidates: Sequence[Detection],
    crs_wkt: str,
    ground: RasterInput | TileFolder | None,
    with_map: bool,
    progress: Progress,
) -> FieldList:
    crs, shapes = parse_crs(crs_wkt), [repaired(candidate.wkb) for candidate in candidates]
    stops = [_stop(rank, *pair, crs_wkt) for rank, pair in enumerate(zip(candidates, shapes, strict=True), 1)]
    crs_name = crs.GetName() if crs else "the layer's coordinates"
    if not stops:
        progress.warn("There is no candidate to list.")
        return FieldList([], None, crs_name)
    maker = None
    if ground:
        maker = ThumbnailMaker(open_backdrop(ground, progress), crs)
        stops = _with_thumbnails(stops, shapes, maker, progress)
    return FieldList(stops, _overview(stops, crs, maker) if with_map else None, crs_name)


def _stop(rank: int, candidate: Detection, shape: ogr.Geometry, crs_wkt: str) -> Stop:
    crs, middle = parse_crs(crs_wkt), shape.Centroid()
    place = (middle if shape.Intersects(middle) else shape.PointOnSurface()).GetPoint_2D()
    degrees, diameter = None, candidate.diameter_m
    if is_on_earth(crs_wkt):
        wgs84 = osr.SpatialReference()
        wgs84.ImportFromEPSG(4326)
        latitude, longitude, _ = osr.CoordinateTransformation(crs, wgs84).TransformPoint(*place)
        if not abs(latitude) <= 90:
            raise UserError(
                "The detections' coordinates do not fit their CRS. Set the right CRS on the layer."
            )
        degrees = round(latitude, 7), round(longitude, 7)
    if shape.GetDimension() == 2:
        diameter = round(2 * math.sqrt(MetricPlane(crs, place).to_metres(shape).GetArea() / math.pi), 2)
    return Stop(rank, candidate, place, degrees, diameter)


def _with_thumbnails(
    stops: list[Stop], shapes: list[ogr.Geometry], maker: ThumbnailMaker, progress: Progress
) -> list[Stop]:
    # From north to south, which reads each part of a raster once.
    for done, index in enumerate(sorted(range(len(stops)), key=lambda index: -stops[index].place[1]), 1):
        progress.check()
        stop, shape = stops[index], shapes[index]
        if shape.GetDimension() == 0 and stop.diameter_m:
            plane = MetricPlane(maker.crs, stop.place)
            shape = plane.from_metres(plane.to_metres(shape).Buffer(stop.diameter_m / 2))
        stops[index] = replace(stop, thumbnail=maker.thumbnail(shape, _PICTURES))
        progress.advance(0.9 * done / len(stops))
    if all(stop.thumbnail is None for stop in stops):
        raise UserError("None of the candidates lies on the raster. Choose the one in which they were found.")
    if bare := [str(stop.rank) for stop in stops if stop.thumbnail is None]:
        progress.warn(f"These candidates lie off the raster, and get no picture: {listed(bare)}.")
    return stops


def _overview(
    stops: Sequence[Stop], crs: osr.SpatialReference | None, maker: ThumbnailMaker | None
) -> Overview:
    points = [point(*stop.place) for stop in stops]
    if maker:
        places = np.array([centroid(maker.placed(spot)) for spot in points])
        grid, cell = maker.backdrop.grid, maker.backdrop.cell_size_m
        window = grid.covering(_framed(places, 100 * grid.cell_width / cell))
        step = math.ceil(max(window.shape) / _OVERVIEW_PIXELS)
        if (window := window.snapped(step)).cells <= _MOST_OVERVIEW_CELLS:
            north = true_north(maker.backdrop.crs, *places.mean(0))
            return Overview(
                _shares(places, grid.bounds(window)),
                window.width * cell,
                window.height * cell,
                north,
                maker.overview(window, step),
            )
    plane = MetricPlane(crs, stops[0].place)
    places = np.array([centroid(plane.to_metres(spot)) for spot in points])
    west, south, east, north = bounds = _framed(places, 100)
    turn = true_north(crs, *stops[0].place) if plane.to_metres(points[0]) is points[0] else 0
    return Overview(_shares(places, bounds), east - west, north - south, turn, None)


def _framed(places: np.ndarray, least_margin: float) -> Bounds:
    """With a margin, and not much longer than wide."""
    sides = np.ptp(places, axis=0)
    reach = np.maximum(sides, 0.6 * sides.max()) * 0.58 + least_margin
    middle = (places.min(0) + places.max(0)) / 2
    west, south, east, north = np.concatenate([middle - reach, middle + reach]).tolist()
    return west, south, east, north


def _shares(places: np.ndarray, bounds: Bounds) -> np.ndarray:
    west, south, east, north = bounds
    return (places - (west, north)) / (east - west, south - north)
