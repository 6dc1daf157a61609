"""Reading a window from whichever tiles cover it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.errors import UserError
from ...core.grid import GeoTransform, Window
from ..raster.conversion import Conversion
from ..raster.coverage import Cause
from ..raster.resampling import Cells, own_window, resample
from ..raster.source import Source
from ..raster.terrain.reading import Terrain
from .headers import Tile, stamp_of
from .layout import Layout, offset_in

# Each holds two files open, and macOS allows a program 256.
_MOST_OPEN = 64


class OpenTile(NamedTuple):
    """`is_fill` marks a tile that holds only a value such as 0, which is no ground."""

    source: Source
    conversion: Conversion
    is_fill: bool = False


class Reading(NamedTuple):
    """`values` is NaN where no tile gave any. `failed` gives the reason for each tile that could not.

    `causes` tell unfit ground from nodata.
    """

    values: np.ndarray
    failed: dict[Tile, str]
    fill: list[Tile]
    causes: list[Cause]


@dataclass
class _Sheet:
    """Tiles whose cells line up, with their windows. They are joined before they are resampled."""

    transform: GeoTransform
    crs: str
    tiles: list[tuple[Tile, Window]] = field(default_factory=list)


class _Unreadable(Exception):
    """Its arguments are the tile and the reason."""


class Mosaic:
    """Windows should come row by row. Where tiles overlap, the first that has data counts.

    Heights are mended and, if `judged`, left out where unfit, just as those of one raster are.
    """

    def __init__(
        self,
        layout: Layout,
        bands: int,
        nearest: bool,
        open_tile: Callable[[Tile], OpenTile],
        heights: bool,
        judged: bool = False,
    ) -> None:
        self._heights, self._judged = heights, judged
        self._layout, self._bands, self._nearest, self._open_tile = layout, bands, nearest, open_tile
        self._open: dict[Tile, OpenTile] = {}

    def read(self, window: Window, tiles: Sequence[Tile]) -> Reading:
        for tile in list(self._open):
            rows = self._layout.reach_of(tile, self._judged)
            if rows.bottom <= window.top or rows.top >= window.bottom:
                del self._open[tile]
        failed: dict[Tile, str] = {}
        while True:
            fill: list[Tile] = []
            causes: list[Cause] = []
            try:
                values = self._values(window, [tile for tile in tiles if tile not in failed], fill, causes)
            except _Unreadable as error:
                # From the start, since what it gave before it failed may be wrong too.
                tile, failed[error.args[0]] = error.args
                self._open.pop(tile, None)
            else:
                return Reading(values, failed, fill, causes)

    def _values(
        self, window: Window, tiles: Sequence[Tile], fill: list[Tile], causes: list[Cause]
    ) -> np.ndarray:
        grid, values = self._layout.grid, None
        own = _Sheet(grid.geotransform(Window(0, 0, 0, 0)), "")
        for sheet in self._sheets(tiles, own):
            if sheet is own:
                layer = self._on_own_cells(sheet, fill, causes, window)
            else:
                layer = self._resampled(sheet, fill, causes, window)
            values = layer if values is None else np.where(np.isnan(values), layer, values)
        return self._blank(window) if values is None else values

    def _sheets(self, tiles: Sequence[Tile], own: _Sheet) -> list[_Sheet]:
        sheets: list[_Sheet] = []
        for tile in tiles:
            crs = tile.crs if self._layout.other_crs(tile) else ""
            for sheet in (own, *sheets, _Sheet(tile.transform, crs)):
                if sheet.crs == crs and (offset := offset_in(sheet.transform, tile)):
                    if not sheet.tiles:
                        sheets.append(sheet)
                    sheet.tiles.append((tile, tile.window.shifted(*offset)))
                    break
        return sheets

    def _on_own_cells(
        self, sheet: _Sheet, fill: list[Tile], causes: list[Cause], window: Window
    ) -> np.ndarray:
        if not self._heights:
            return self._pasted(sheet, fill, window)
        cells, values = self._sheet_cells(sheet, fill), self._blank(window)
        inside = window.clipped(cells.extent)
        if inside.cells:
            values[(..., *inside.within(window))] = self._terrain(sheet, cells, inside, causes).read(inside)
        return values

    def _resampled(self, sheet: _Sheet, fill: list[Tile], causes: list[Cause], window: Window) -> np.ndarray:
        layout, cells, values = self._layout, self._sheet_cells(sheet, fill), self._blank(window)
        covered = Window.spanning(layout.window_of(tile) for tile, _ in sheet.tiles).clipped(window)
        if not covered.cells:
            return values
        shrink = layout.cell_size_m / min(self._opened(sheet.tiles[0][0]).source.cell_size_m)
        if self._heights:
            cells = self._terrain(sheet, cells, own_window(cells, layout.grid, covered, shrink), causes)
        resample(cells, layout.grid, covered, values[(..., *covered.within(window))], shrink, self._nearest)
        return values

    def _sheet_cells(self, sheet: _Sheet, fill: list[Tile]) -> Cells:
        crs, extent = (
            self._layout.other_crs(sheet.tiles[0][0]),
            Window.spanning(place for _, place in sheet.tiles),
        )
        return Cells(
            partial(self._pasted, sheet, fill),
            sheet.transform,
            extent,
            (crs, self._layout.crs) if crs else None,
        )

    def _terrain(self, sheet: _Sheet, cells: Cells, window: Window, causes: list[Cause]) -> Cells:
        cell_m = max(self._opened(sheet.tiles[0][0]).source.cell_size_m)
        terrain = Terrain(cells, window, cell_m, self._layout.cell_size_m if self._judged else None)
        causes += terrain.causes(self._layout.grid)
        return terrain.cells

    def _pasted(self, sheet: _Sheet, fill: list[Tile], window: Window) -> np.ndarray:
        values = self._blank(window)
        for tile, place in sheet.tiles:
            part = place.clipped(window)
            into = values[(..., *part.within(window))]
            if not part.cells or not (empty := np.isnan(into[0])).any():
                continue
            if self._opened(tile).is_fill:
                fill.append(tile)
            else:
                np.copyto(
                    into,
                    self._cells(tile, part.shifted(-place.top, -place.left)),
                    where=True if empty.all() else empty,
                )
        return values

    def _opened(self, tile: Tile) -> OpenTile:
        if tile not in self._open:
            if len(self._open) >= _MOST_OPEN:
                del self._open[next(iter(self._open))]
            try:
                self._open[tile] = self._open_tile(tile)
            except UserError as error:
                raise _Unreadable(tile, str(error)) from error
        return self._open[tile]

    def _cells(self, tile: Tile, window: Window) -> np.ndarray:
        source, conversion, _ = self._opened(tile)
        try:
            values = conversion.applied(source.read(window))
        except UserError as error:
            raise _Unreadable(tile, str(error)) from error
        try:
            unchanged = stamp_of(tile.files) == tile.stamp
        except OSError:
            unchanged = False
        if not unchanged:
            raise _Unreadable(tile, "It was changed or removed while the survey ran.")
        return values

    def _blank(self, window: Window) -> np.ndarray:
        return np.full((self._bands, *window.shape), np.nan, np.float32)
