"""The tiles in a folder, and the files that should be tiles but cannot be read."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...core.errors import UserError
from ...core.grid import Bounds
from ...core.inventory import listed
from ...core.progress import Progress
from ...geo.mosaic.headers import Tile
from ...geo.mosaic.layout import is_on_earth
from ...geo.mosaic.listing import ListedFile, Listing, list_folder, suffix_of
from ...geo.mosaic.missed import MissedTiles, is_paperwork
from ...geo.raster.source import parse_crs
from ...geo.zone_prefix import zone_prefix_fault

_MOST_CELLS_AWAY = 200_000
_parsed_crs = lru_cache(parse_crs)


@dataclass(frozen=True)
class TileFolder:
    """`crs_wkt` is for tiles that have none, or one with the wrong zone prefix.

    Without its own CRS, `area` is in that of the tiles.
    """

    folder: Path
    pattern: str = ""
    crs_wkt: str = ""
    height_factor: float | None = None
    area: Bounds | None = None
    area_crs_wkt: str = ""


def find_tiles(
    region: TileFolder, header: Callable[[ListedFile], Tile], progress: Progress
) -> tuple[list[Tile], Listing]:
    if not region.folder.is_dir():
        raise UserError(f"{region.folder} is not a folder. Choose the folder of the tiles.")
    listing = list_folder(region.folder, region.pattern, progress)
    if not (tiles := _headers(listing, region, header, progress)):
        raise UserError(_why_empty(listing, region))
    _warn_of_twins(tiles, progress)
    return _with_crs(tiles, progress), listing


def _warn_of_twins(tiles: list[Tile], progress: Progress) -> None:
    by_corner = defaultdict(list)
    for tile in tiles:
        by_corner[tile.transform[0], tile.transform[3], tile.is_picture].append(tile.name)
    if twice := next((names for names in by_corner.values() if len(names) > 1), None):
        progress.warn(
            f"Some tiles cover the same area, such as {listed(twice)}. The one with the finer cells is "
            "used, or else the last by name. If they are different products, choose one with PATTERN."
        )


def _with_crs(tiles: list[Tile], progress: Progress) -> list[Tile]:
    """A tile without a CRS takes that of the tile whose coordinates are nearest to its own."""
    bare = [tile for tile in tiles if not is_on_earth(tile.crs)]
    known = [tile for tile in tiles if is_on_earth(tile.crs)] if bare else []
    if not known:
        return tiles
    corners, adopted = np.array([tile.transform[::3] for tile in known]), {}
    for tile in progress.checked(bare):
        distances = np.abs(corners - tile.transform[::3]).max(1)
        if distances.min() > _MOST_CELLS_AWAY * abs(tile.transform[1] or tile.transform[2]):
            raise UserError(
                f"{tile.name} has no CRS, and its coordinates are unlike those of the others. Give its CRS "
                "as “CRS of tiles that have none” (CRS)."
            )
        adopted[tile] = known[distances.argmin()].crs
    names = sorted({crs.GetName() for wkt in set(adopted.values()) if (crs := parse_crs(wkt))})
    progress.warn(
        f"These tiles have no CRS, and take that of their neighbours, {listed(names)}: "
        f"{listed([tile.name for tile in bare])}."
    )
    return [tile._replace(crs=adopted.get(tile, tile.crs)) for tile in tiles]


def _headers(
    listing: Listing, region: TileFolder, header: Callable[[ListedFile], Tile], progress: Progress
) -> list[Tile]:
    tiles = []
    doubtful: list[tuple[ListedFile, str]] = []
    for candidate in progress.checked(listing.candidates):
        try:
            tile = header(candidate)
        except UserError as error:
            if candidate.is_surely_a_tile:
                listing.problems[candidate.name] = str(error)
            else:
                doubtful.append((candidate, str(error)))
            continue
        if region.crs_wkt and (not is_on_earth(tile.crs) or _prefix_fault(tile)):
            tile = tile._replace(crs=region.crs_wkt)
        if fault := _prefix_fault(tile):
            listing.problems[tile.name] = fault
        else:
            tiles.append(tile)
    # A virtual raster that joins the tiles is not one more.
    files = {tile.files[0] for tile in tiles}
    joins = {tile for tile in tiles if suffix_of(tile.name) == "vrt" and files.intersection(tile.files[1:])}
    listing.passed_over.update("vrt" for _ in joins)
    tiles = [tile for tile in tiles if tile not in joins]
    _sort_out(listing, doubtful, tiles, progress)
    return tiles


def _prefix_fault(tile: Tile) -> str:
    west, _, east, _ = tile.bounds
    return zone_prefix_fault(_parsed_crs(tile.crs), (west + east) / 2)


def _sort_out(
    listing: Listing, doubtful: list[tuple[ListedFile, str]], tiles: list[Tile], progress: Progress
) -> None:
    """Files that are no tiles are problems if they are named like most tiles, or may hold other ground."""
    usual = [suffix for suffix, _ in Counter(suffix_of(tile.name) for tile in tiles).most_common(1)]
    missed = MissedTiles(tiles)
    for candidate, error in progress.checked([*doubtful, *((other, "") for other in listing.others)]):
        name = candidate.name
        if error and suffix_of(name) in usual and not is_paperwork(name):
            listing.problems[name] = error
        elif reason := missed.reason(candidate):
            listing.problems[name] = reason
        else:
            listing.passed_over[suffix_of(name)] += 1


def _why_empty(listing: Listing, region: TileFolder) -> str:
    if listing.problems:
        name, reason = next(iter(listing.problems.items()))
        return f"No tile in {region.folder} can be read. {name}: {reason}"
    matching = f" whose name fits {region.pattern}" if region.pattern else ""
    return (
        f"There is no raster{matching} in {region.folder} or its subfolders. Choose the folder of the tiles."
    )
