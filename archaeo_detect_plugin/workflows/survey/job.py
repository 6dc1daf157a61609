"""Searching blocks. This runs in QGIS, or on a Dask worker that has no QGIS."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...core.grid import Grid, Window
from ...core.progress import Progress
from ...core.requests.detection import DetectInBlock
from ...geo.mosaic.headers import Tile
from ...geo.mosaic.layout import Layout
from ...geo.mosaic.reader import Mosaic, OpenTile
from ...geo.mosaic.seams import stepped_cells
from ...geo.raster.coverage import FLAT, UNREADABLE, window_cause
from ...geo.raster.decoded import CachedSource
from ...geo.raster.heights import holds_only_fill
from ...geo.raster.source import RasterInput
from ...geo.vector.stitching import traced
from ...runtime.client import Engine
from ...runtime.pipeline import answers
from ..shared.inputs import reader_for_card
from ..shared.search import Search, SearchSettings
from .block_files import BlockResult


class Task(NamedTuple):
    """A block's core, and the tiles that it may read, in the order in which they count."""

    core: Window
    tiles: list[Tile]


@dataclass(frozen=True)
class Job:
    """`extent` holds the tiles. `brightness` gives the factor for each way of storing imagery."""

    settings: SearchSettings
    layout: Layout
    extent: Window
    area: Window | None
    height_factor: float | None
    brightness: dict[str, float]

    @cached_property
    def search(self) -> Search:
        """In whole blocks, so that a block stays as it is when tiles are added far from it."""
        tight = Search(
            self.settings, self.settings.card(), self.layout.grid, self.layout.scale, self.extent, self.area
        )
        top, left, bottom, right = astuple(self.extent)
        corners = Window(top, left, top, left), Window(bottom, right, bottom, right)
        cores = (core for corner in corners for core in tight.lattice.cores(corner.grown(1), tight.planes))
        return replace(tight, extent=Window.spanning(cores).grown(tight.lattice.reach))

    def open_tile(self, tile: Tile, progress: Progress) -> OpenTile:
        """With the checks that archaeo:detect makes of a raster."""
        card, crs = self.search.card, tile.crs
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
        job = cls(
            SearchSettings(**{**settings, "model": Path(settings["model"])}),
            Layout(crs, tuple(centre), Grid(*grid)),
            Window(*extent),
            Window(*area) if area else None,
            height_factor,
            brightness,
        )
        return job, [Task(Window(*core), [Tile.from_json(tile) for tile in tiles]) for core, tiles in blocks]


def search_blocks(job: Job, tasks: Iterable[Task], engine: Engine) -> Iterator[BlockResult]:
    search, layout, recipe = job.search, job.layout, job.search.card.input
    # The warnings that hold for a kind of tile were given before the start.
    open_tile = partial(job.open_tile, progress=Progress())
    terrain = recipe.is_terrain
    mosaic = Mosaic(layout, recipe.bands, recipe.is_spectral, open_tile, heights=terrain, judged=terrain)

    def request(task: Task) -> tuple[BlockResult, DetectInBlock | None]:
        block = search.lattice.block(task.core)
        values, failed, fill, causes = mosaic.read(block.source, task.tiles)
        valid = np.isfinite(values[0][task.core.within(block.source)])
        for status, tiles in ((FLAT, fill), (UNREADABLE, failed)):
            causes += [window_cause(layout.window_of(tile), status) for tile in tiles]
        steps = {
            tile.name: stepped_cells(values[0], block.source, task.core, layout.window_of(tile))
            for tile in task.tiles
            if terrain
        }
        result = BlockResult(
            traced(task.core, None),
            search.coverage(block, values, causes),
            {tile.name: reason for tile, reason in failed.items()},
            {name: cells for name, cells in steps.items() if cells},
        )
        if not valid.any():
            return result, None
        return result, replace(search.request(block, values), stands_alone=bool(failed))

    engine.send(job.settings.load_request())
    for result, found in answers(engine, map(request, engine.progress.checked(tasks)), search.blocks_ahead):
        yield replace(result, pieces=traced(result.pieces.core, found.pieces if found else None))
