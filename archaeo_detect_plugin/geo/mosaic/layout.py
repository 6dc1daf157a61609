"""One CRS and one grid for tiles that may differ in both."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from osgeo import osr

from ...core.errors import UserError
from ...core.grid import Bounds, GeoTransform, Grid, Window
from ..metres import GroundScale
from ..raster.resampling import cell_metres, grid_over
from ..raster.source import parse_crs
from ..raster.terrain.reading import context_cells
from .headers import Tile

# World files are often rounded.
_ALIGNED_CELLS = 0.01
_SAME_PLACE = 1e-9  # of a coordinate: a few millimetres


@dataclass(frozen=True)
class Layout:
    """The grid starts at the map's origin, so a cell keeps its row and column when tiles are added."""

    crs_wkt: str
    centre: tuple[float, float]
    grid: Grid
    _other_crs: dict[str, osr.SpatialReference | None] = field(default_factory=dict, compare=False)
    _moves: dict[str, osr.CoordinateTransformation] = field(default_factory=dict, compare=False)

    @cached_property
    def crs(self) -> osr.SpatialReference | None:
        return parse_crs(self.crs_wkt)

    @cached_property
    def scale(self) -> GroundScale:
        return GroundScale(self.crs, self.centre)

    @cached_property
    def cell_size_m(self) -> float:
        return self.grid.cell_width * self.scale.at(*self.centre)[0]

    def other_crs(self, tile: Tile) -> osr.SpatialReference | None:
        """None where the tile's coordinates are the layout's, under whatever name."""
        if tile.crs not in self._other_crs:
            crs = None
            if tile.crs != self.crs_wkt and is_on_earth(tile.crs) and is_on_earth(self.crs_wkt):
                crs, corner = parse_crs(tile.crs), tile.bounds[:2]
                self._moves[tile.crs] = move = osr.CoordinateTransformation(crs, self.crs)
                if math.dist(corner, move.TransformPoint(*corner)[:2]) < _SAME_PLACE * math.hypot(*corner):
                    crs = None
            self._other_crs[tile.crs] = crs
        return self._other_crs[tile.crs]

    def window_of(self, tile: Tile) -> Window:
        try:
            bounds = tile.bounds
            if self.other_crs(tile):
                bounds = self._moves[tile.crs].TransformBounds(*bounds, 21)
            return self.grid.covering(bounds)
        except (RuntimeError, OverflowError, ValueError) as error:
            raise UserError("Its coordinates do not fit its CRS.") from error

    def reach_of(self, tile: Tile, judged: bool) -> Window:
        """The cells whose values the tile can change: by resampling, filling gaps, and judging the ground."""
        window = self.window_of(tile)
        cells_to_one = math.sqrt(window.cells / tile.window.cells)
        own_cells = context_cells(cells_to_one * self.cell_size_m) if judged else 0
        # Oblong and turned cells reach a little further.
        return window.grown(16 + math.ceil(1.2 * own_cells * cells_to_one))

    def covering(self, bounds: Bounds, crs_wkt: str) -> Window:
        """Without a CRS, the bounds are in the layout's."""
        try:
            if is_on_earth(crs_wkt) and is_on_earth(self.crs_wkt):
                bounds = osr.CoordinateTransformation(parse_crs(crs_wkt), self.crs).TransformBounds(
                    *bounds, 21
                )
            return self.grid.covering(bounds)
        except (RuntimeError, OverflowError, ValueError) as error:
            raise UserError(
                "The area cannot be transformed into the tiles' CRS. Draw it over the tiles."
            ) from error


def layout_for(tiles: Sequence[Tile], cell_size_m: float | None) -> Layout:
    """The grid that a mosaic of the commonest kind of tile would get."""
    names = Counter(tile.crs for tile in tiles)
    wkt = max(names, key=lambda text: (is_on_earth(text), names[text], _is_projected(text), text))
    kinds = [(_lattice(tile.transform), tile) for tile in tiles if tile.crs == wkt]
    counts = Counter(kind for kind, _ in kinds)
    commonest = max(counts, key=lambda kind: (counts[kind], kind))
    usual = [tile for kind, tile in kinds if kind == commonest]
    wests, souths, easts, norths = zip(*(tile.bounds for tile in usual), strict=True)
    bounds = min(wests), min(souths), max(easts), max(norths)
    centre = (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2
    metres = GroundScale(parse_crs(wkt), centre).at(*centre)
    if not wkt and min(cell_metres(usual[0].transform, metres)) < 0.001:
        raise UserError(
            "The tiles have no CRS, and their coordinates look like degrees. Give their CRS as “CRS of "
            "tiles that have none” (CRS)."
        )
    grid, _ = grid_over(bounds, usual[0].transform, metres, cell_size_m)
    west, north = grid.position(*(-cells for cells in grid.on_map))
    return Layout(wkt, centre, replace(grid, west=west, north=north, rows=0, columns=0))


def offset_in(transform: GeoTransform, tile: Tile) -> tuple[int, int] | None:
    """The row and column of the tile's first cell, if its cells are among those of the transform."""
    x, a, b, y, d, e = transform
    determinant, offsets = a * e - b * d, []
    for row, column in ((0, 0), (0, tile.columns), (tile.rows, 0)):
        east = tile.transform[0] - x + tile.transform[1] * column + tile.transform[2] * row
        north = tile.transform[3] - y + tile.transform[4] * column + tile.transform[5] * row
        offsets.append(
            ((a * north - d * east) / determinant - row, (e * east - b * north) / determinant - column)
        )
    whole = round(offsets[0][0]), round(offsets[0][1])
    return whole if all(math.dist(offset, whole) < _ALIGNED_CELLS for offset in offsets) else None


def _lattice(transform: GeoTransform) -> tuple[float, ...]:
    """The same for tiles whose cells line up."""
    x, a, b, y, d, e = transform
    phases = (round(start / step, 2) % 1 for start, step in ((x, a or b), (y, e or d)))
    return *(float(f"{step:.6g}") for step in (a, b, d, e)), *(round(phase, 2) for phase in phases)


@cache
def is_on_earth(wkt: str) -> bool:
    crs = parse_crs(wkt)
    return bool(crs and (crs.IsProjected() or crs.IsGeographic()))


def _is_projected(wkt: str) -> bool:
    return bool((crs := parse_crs(wkt)) and crs.IsProjected())
