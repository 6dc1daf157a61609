"""A search of many tiles as plain values, which can travel to a Dask worker."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.card import ModelCard
from ...core.grid import Grid, Window
from ...core.progress import Progress
from ...geo.mosaic.headers import Tile
from ...geo.mosaic.layout import Layout
from ...geo.mosaic.reader import Mosaic, OpenTile
from ...geo.raster.coverage import FLAT, UNREADABLE, Cause, window_cause
from ...geo.raster.decoded import CachedSource
from ...geo.raster.heights import holds_only_fill
from ...geo.raster.source import RasterInput
from .inputs import reader_for_card
from .search import Search, SearchSettings


class Task(NamedTuple):
    """A block's core, and the tiles that it may read, in the order in which they count."""

    core: Window
    tiles: list[Tile]


@dataclass(frozen=True)
class Job:
    """`extent` holds the tiles. `brightness` gives the factor for each way of storing imagery."""

    settings: SearchSettings
    card: ModelCard
    layout: Layout
    extent: Window
    area: Window | None
    height_factor: float | None
    brightness: dict[str, float]

    @cached_property
    def search(self) -> Search:
        """In whole blocks, so that a block stays as it is when tiles are added far from it."""
        tight = Search(self.settings, self.card, self.layout.grid, self.layout.scale, self.extent, self.area)
        top, left, bottom, right = astuple(self.extent)
        corners = Window(top, left, top, left), Window(bottom, right, bottom, right)
        cores = (core for corner in corners for core in tight.lattice.cores(corner.grown(1), tight.planes))
        return replace(tight, extent=Window.spanning(cores).grown(tight.lattice.reach))

    def open_tile(self, tile: Tile, progress: Progress) -> OpenTile:
        """With the checks that archaeo:detect makes of a raster."""
        card, crs = self.card, tile.crs
        source = CachedSource(RasterInput(tile.path, crs, height_factor=self.height_factor))
        reader = reader_for_card(source, card, progress)
        conversion = replace(
            reader.conversion, factor=self.brightness.get(tile.storage, reader.conversion.factor)
        )
        return OpenTile(reader.source, conversion, card.input.is_terrain and holds_only_fill(source))

    def to_json(self, tasks: Iterable[Task]) -> str:
        layout = self.layout.crs_wkt, self.layout.centre, astuple(self.layout.grid)
        windows = astuple(self.extent), astuple(self.area) if self.area else None
        blocks = [(astuple(core), tiles) for core, tiles in tasks]
        return json.dumps(
            [asdict(self.settings), layout, windows, self.height_factor, self.brightness, blocks], default=str
        )

    @classmethod
    def from_json(cls, text: str) -> tuple["Job", list[Task]]:
        settings, (crs, centre, grid), (extent, area), height_factor, brightness, blocks = json.loads(text)
        search = SearchSettings(**{**settings, "model": Path(settings["model"])})
        job = cls(
            search,
            search.card(),
            Layout(crs, tuple(centre), Grid(*grid)),
            Window(*extent),
            Window(*area) if area else None,
            height_factor,
            brightness,
        )
        return job, [Task(Window(*core), [Tile.from_json(tile) for tile in tiles]) for core, tiles in blocks]


class MosaicReader:
    def __init__(self, job: Job) -> None:
        self._layout, recipe = job.layout, job.card.input
        # The warnings that hold for a kind of tile were given before the start.
        open_tile = partial(job.open_tile, progress=Progress())
        terrain = recipe.is_terrain
        self._mosaic = Mosaic(
            job.layout, recipe.bands, recipe.is_spectral, open_tile, heights=terrain, judged=terrain
        )

    def read(self, window: Window, tiles: Sequence[Tile]) -> tuple[np.ndarray, dict[str, str], list[Cause]]:
        """The values, the reason for each tile that could not be read, and the causes of missing values."""
        values, failed, fill, causes = self._mosaic.read(window, tiles)
        for status, affected in ((FLAT, fill), (UNREADABLE, failed)):
            causes += [window_cause(self._layout.window_of(tile), status) for tile in affected]
        return values, {tile.name: reason for tile, reason in failed.items()}, causes
