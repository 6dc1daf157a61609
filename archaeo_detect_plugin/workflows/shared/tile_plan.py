"""From a folder to the blocks that cover it."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...core.card import ModelCard
from ...core.errors import UserError
from ...core.grid import Window
from ...core.progress import Progress
from ...core.wording import count_of
from ...geo.mosaic.headers import Tile
from ...geo.mosaic.layout import layout_for
from ...geo.mosaic.listing import ListedFile, Listing, suffix_of
from .search import SearchSettings
from .tile_folder import TileFolder, find_tiles
from .tile_job import Job, Task

_MOST_CELLS = 2 * 10**12  # 500,000 km² at 0.5 m
_KINDS_TRIED, _TILES_TRIED = 12, 4


@dataclass(frozen=True)
class Plan:
    """`tasks` run row by row. `unplaced` gives the reason for each file whose ground is unknown."""

    job: Job
    tiles: list[Tile]  # also those outside the area, in the order in which they count
    tasks: list[Task]
    unplaced: dict[str, str]


def plan_tiles(
    region: TileFolder,
    settings: SearchSettings,
    card: ModelCard,
    header: Callable[[ListedFile], Tile],
    progress: Progress,
) -> Plan:
    tiles, listing = find_tiles(region, header, progress)
    suited = [tile for tile in tiles if not _is_a_view(tile, card)] or tiles
    layout = layout_for(suited, None if card.input.is_spectral else card.cell_size_m)
    windows = {}
    for tile in progress.checked(tiles):
        try:
            windows[tile] = layout.window_of(tile)
        except UserError as error:
            listing.problems[tile.name] = str(error)
    area = region.area and layout.covering(region.area, region.area_crs_wkt)
    placed = [windows[tile] for tile in suited if tile in windows]
    job = Job(settings, card, layout, Window.spanning(placed), area or None, region.height_factor, {})
    inside = {tile: window.clipped(job.area or window) for tile, window in windows.items()}
    if not any(inside[tile].cells for tile in suited if tile in inside):
        raise UserError(
            "The area lies outside the tiles. Draw it over them, check its CRS, or leave it empty."
        )
    if sum(window.cells for window in inside.values()) > _MOST_CELLS:
        raise UserError(
            f"The tiles cover more than {_MOST_CELLS:,} of the model's cells. Check their CRS, or set an "
            "area."
        )
    for tile in _views_of_other_tiles(job, windows, set(suited)):
        listing.passed_over[suffix_of(tile.name)] += 1
        del windows[tile], inside[tile]
    used = [tile for tile, window in inside.items() if window.cells]
    job = replace(job, extent=Window.spanning(windows.values()), brightness=_try_tiles(job, used, progress))
    _report(job, {tile: inside[tile] for tile in used}, listing, progress)
    ranked = _ranked(job, list(windows))
    return Plan(job, ranked, _tasks(job, ranked, windows), listing.problems)


def _is_a_view(tile: Tile, card: ModelCard) -> bool:
    """A hillshade or preview, such as often comes with terrain."""
    return card.input.is_terrain and tile.is_picture


def _views_of_other_tiles(job: Job, windows: dict[Tile, Window], suited: set[Tile]) -> list[Tile]:
    """A picture with no tile under it stays, to be refused by name: its heights are missing."""
    views = [tile for tile in windows if tile not in suited]
    search, near = job.search, defaultdict(list)
    for tile in suited.intersection(windows) if views else ():
        for core in search.lattice.cores(windows[tile], search.planes):
            near[core].append(windows[tile])
    return [
        tile
        for tile in views
        if any(
            2 * other.clipped(windows[tile]).cells > min(other.cells, windows[tile].cells)
            for core in search.lattice.cores(windows[tile].clipped(job.extent), search.planes)
            for other in near.get(core, ())
        )
    ]


def _try_tiles(job: Job, tiles: Sequence[Tile], progress: Progress) -> dict[str, float]:
    """Open a few of each kind, to warn or refuse before the start. Returns the brightness for imagery."""
    kinds, factors, refusals = defaultdict(list), defaultdict(list), []
    for tile in tiles:
        kinds[tile.storage, tile.bands, f"{tile.transform[1]:.3g}"].append(tile)
    for members in sorted(kinds.values(), key=len, reverse=True)[:_KINDS_TRIED]:
        tried = progress.checked(members[:: math.ceil(len(members) / _TILES_TRIED)])
        for number, tile in enumerate(tried):
            try:
                opened = job.open_tile(tile, Progress() if number else progress)
            except UserError as error:
                refusals.append(error)
                continue
            factors[tile.storage].append(opened.conversion.factor)
            if job.search.card.input.is_terrain:
                break
    if not factors:
        raise refusals[0]
    # A dark tile would pass for one of fewer bits, so the brightest decides for all.
    return (
        {storage: min(found) for storage, found in factors.items()}
        if job.search.card.input.kind == "imagery"
        else {}
    )


def _report(job: Job, used: dict[Tile, Window], listing: Listing, progress: Progress) -> None:
    km2 = sum(window.cells * job.search.cell_area(window.top, window.left) for window in used.values()) / 1e6
    where = " in the area" if job.area else ""
    progress.info(f"Found {count_of(len(used), 'tile')}{where}, with {km2:,.6g} km² in all.")
    if listing.passed_over:
        counts = [f"{count:,} .{suffix}" for suffix, count in listing.passed_over.most_common()]
        progress.info(f"These other files are not used as tiles: {', '.join(counts)}.")
    for name, reason in listing.problems.items():
        progress.warn(f"{name} is left out. {reason}")


def _ranked(job: Job, tiles: list[Tile]) -> list[Tile]:
    """Finer cells count first, then files that are not packed, then later names, as in a virtual raster."""
    search = job.search

    def rank(tile: Tile) -> tuple[float, bool]:
        cells = job.layout.window_of(tile) if job.layout.other_crs(tile) else None
        size = (
            cells.cells / tile.window.cells
            if cells
            else _cell_area(tile) / search.grid.cell_width / search.grid.cell_height
        )
        return float(f"{size:.1g}"), tile.path != tile.files[0]

    return sorted(sorted(tiles, reverse=True), key=rank)


def _tasks(job: Job, ranked: Sequence[Tile], windows: dict[Tile, Window]) -> list[Task]:
    search, near = job.search, defaultdict(list)
    window, reach = search.window, search.lattice.reach
    for tile in ranked:
        around = job.layout.reach_of(tile, search.card.input.is_terrain).grown(reach).clipped(window)
        if around.cells:
            for core in search.lattice.cores(around, search.planes):
                near[core.clipped(window)].append(tile)
    return [
        Task(core, tiles)
        for core, tiles in sorted(near.items(), key=lambda entry: (entry[0].top, entry[0].left))
        if any(windows[tile].clipped(core).cells for tile in tiles)
    ]


def _cell_area(tile: Tile) -> float:
    _, a, b, _, d, e = tile.transform
    return abs(a * e - b * d)
