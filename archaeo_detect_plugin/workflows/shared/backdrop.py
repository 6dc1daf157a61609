"""The terrain or image behind candidates, to look at: one raster, or a folder of tiles."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from osgeo import osr

from ...core.errors import UserError
from ...core.grid import Grid, Window
from ...core.progress import Progress
from ...geo.mosaic.headers import Tile, read_header
from ...geo.mosaic.index import TileIndex
from ...geo.mosaic.layout import layout_for
from ...geo.mosaic.reader import Mosaic, OpenTile
from ...geo.raster.conversion import Conversion
from ...geo.raster.decoded import CachedSource
from ...geo.raster.heights import height_conversion
from ...geo.raster.kind import RasterKind, raster_kind
from ...geo.raster.reader import GridReader
from ...geo.raster.source import RasterInput, Source
from .tile_folder import TileFolder, find_tiles

_FINEST_TERRAIN_M = 0.25


@dataclass(frozen=True)
class Backdrop:
    """`read` gives heights in metres, or the bands of an image. `files` names the rasters under a window."""

    read: Callable[[Window], np.ndarray]
    files: Callable[[Window], list[str]]
    grid: Grid
    crs: osr.SpatialReference | None
    cell_size_m: float
    is_terrain: bool


def open_backdrop(rasters: RasterInput | TileFolder, progress: Progress) -> Backdrop:
    return _of_tiles(rasters, progress) if isinstance(rasters, TileFolder) else _of_raster(rasters, progress)


def _of_raster(raster: RasterInput, progress: Progress) -> Backdrop:
    source = Source(raster)
    is_terrain = raster_kind(source) is RasterKind.HEIGHTS
    cell = _cell_size(math.sqrt(math.prod(source.cell_size_m)), is_terrain)
    reader = GridReader(source, cell, height_conversion(source) if is_terrain else Conversion(), progress)
    return Backdrop(reader.read, lambda _: [raster.path], reader.grid, source.crs, cell, is_terrain)


def _of_tiles(region: TileFolder, progress: Progress) -> Backdrop:
    tiles, _ = find_tiles(region, read_header, progress)
    is_terrain = not all(tile.is_picture for tile in tiles)
    tiles = sorted((tile for tile in tiles if tile.is_picture != is_terrain), reverse=True)
    cell = _cell_size(layout_for(tiles, None).cell_size_m, is_terrain)
    layout = layout_for(tiles, cell)
    bands = 1 if is_terrain else Source(RasterInput(tiles[0].path)).band_count
    under = TileIndex(tiles, layout.window_of).under

    def open_tile(tile: Tile) -> OpenTile:
        source = CachedSource(RasterInput(tile.path, tile.crs, height_factor=region.height_factor))
        if source.band_count != bands:
            raise UserError("Its bands differ from those of the other tiles.")
        return OpenTile(source, height_conversion(source) if is_terrain else Conversion())

    reported: set[Tile] = set()
    mosaic = Mosaic(layout, bands, False, open_tile, heights=is_terrain)

    def read(window: Window) -> np.ndarray:
        values, failed, _, _ = mosaic.read(window, under(window.grown(16)))
        for tile in failed.keys() - reported:
            progress.warn(f"{tile.name} cannot be shown. {failed[tile]}")
        reported.update(failed)
        return values

    return Backdrop(
        read, lambda window: [tile.path for tile in under(window)], layout.grid, layout.crs, cell, is_terrain
    )


def _cell_size(own_cell_m: float, is_terrain: bool) -> float:
    return max(own_cell_m, _FINEST_TERRAIN_M) if is_terrain else own_cell_m
