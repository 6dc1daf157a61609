"""One raster or a folder of tiles, read on the grid of a search by example."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...core.card import ModelCard
from ...core.errors import UserError
from ...core.grid import Bounds, Window
from ...core.patches import Block
from ...core.progress import Progress
from ...geo.mosaic.headers import Tile, files_that_count, read_header, stamp_of
from ...geo.mosaic.index import TileIndex
from ...geo.mosaic.listing import ListedFile
from ...geo.raster.coverage import Cause
from ...geo.raster.source import RasterInput, Source
from ..shared.inputs import area_window, reader_for_card
from ..shared.search import Search, SearchSettings
from ..shared.tile_folder import TileFolder, find_tiles
from ..shared.tile_job import MosaicReader
from ..shared.tile_plan import Plan, plan_tiles

_TYPICAL_TILES = 4


class GridOfRasters(Protocol):
    """`identity` changes whenever the values may. `problems` gives the reason for each unreadable file."""

    search: Search
    crs_wkt: str
    blocks: Sequence[Block]
    identity: object
    problems: dict[str, str]

    def covers(self, row: float, column: float) -> bool: ...

    def read(self, window: Window) -> tuple[np.ndarray, list[Cause]]: ...


@dataclass
class Rasters:
    """`area` is for one raster, in its CRS. A folder has its own."""

    given: RasterInput | TileFolder
    progress: Progress
    area: Bounds | None = None

    def __post_init__(self) -> None:
        self._headers: dict[str, Tile] = {}
        self.typical = self._typical()

    @property
    def name(self) -> str:
        return str(self.given.folder) if isinstance(self.given, TileFolder) else self.typical[0].name

    def on_grid_of(self, card: ModelCard, settings: SearchSettings) -> GridOfRasters:
        if isinstance(self.given, TileFolder):
            plan = plan_tiles(self.given, settings, card, self._header, self.progress)
            return _Tiles(plan)
        return _OneRaster(self.typical[0], self.area, card, settings, self.progress)

    def _header(self, file: ListedFile) -> Tile:
        if file.path not in self._headers:
            self._headers[file.path] = read_header(file)
        return self._headers[file.path]

    def _typical(self) -> list[Source]:
        """The raster, or a few tiles. Where heights and pictures share a folder, the heights count."""
        if isinstance(self.given, RasterInput):
            return [Source(self.given)]
        tiles, _ = find_tiles(self.given, self._header, Progress())
        tiles = sorted([tile for tile in tiles if not tile.is_picture] or tiles)
        step = len(tiles) // _TYPICAL_TILES + 1
        spread = (tile for first in range(step) for tile in tiles[first::step])
        typical, refusals = [], []
        for tile in self.progress.checked(spread):
            try:
                typical.append(
                    _sampled(RasterInput(tile.path, tile.crs, height_factor=self.given.height_factor))
                )
            except UserError as error:
                # A damaged tile is reported when the search reaches it.
                refusals.append(error)
            if len(typical) == _TYPICAL_TILES:
                break
        if not typical:
            raise refusals[0]
        return typical


def _sampled(raster: RasterInput) -> Source:
    """Reading the sample shows whether the cells can be read, and the source keeps it."""
    source = Source(raster)
    _ = source.sample
    return source


class _OneRaster:
    def __init__(
        self,
        source: Source,
        area: Bounds | None,
        card: ModelCard,
        settings: SearchSettings,
        progress: Progress,
    ) -> None:
        self._reader = reader = reader_for_card(source, card, progress)
        window, whole = area_window(reader, area, progress), reader.grid.window
        self.search = search = Search(
            settings, card, reader.grid, source.scale, whole, None if window == whole else window
        )
        self.crs_wkt = source.crs.ExportToWkt() if source.crs else ""
        blocks = search.lattice.blocks(search.window, search.planes)
        self.blocks: Sequence[Block] = [block for block in blocks if reader.may_hold_data(block.core)]
        files = filter(os.path.exists, files_that_count(source.files))
        self.identity: object = source.input, reader.grid, reader.conversion, stamp_of(files)
        self.problems: dict[str, str] = {}

    def covers(self, row: float, column: float) -> bool:
        return self.search.extent.holds(row, column)

    def read(self, window: Window) -> tuple[np.ndarray, list[Cause]]:
        return self._reader.read_with_causes(window)


class _Tiles:
    def __init__(self, plan: Plan) -> None:
        job = plan.job
        self._reader = MosaicReader(job)
        self.search, self.crs_wkt = job.search, job.layout.crs_wkt
        self._reaching = TileIndex(
            plan.tiles, lambda tile: job.layout.reach_of(tile, job.card.input.is_terrain)
        )
        self.blocks: Sequence[Block] = [job.search.lattice.block(task.core) for task in plan.tasks]
        self.identity: object = job.layout.grid, job.height_factor, job.brightness, plan.tiles
        self.problems = dict(plan.unplaced)

    def covers(self, row: float, column: float) -> bool:
        if not self.search.extent.holds(row, column):
            return False
        return bool(self._reaching.under(Window.around(row, column, row + 1, column + 1)))

    def read(self, window: Window) -> tuple[np.ndarray, list[Cause]]:
        values, failed, causes = self._reader.read(window, self._reaching.under(window))
        self.problems |= failed
        return values, causes
