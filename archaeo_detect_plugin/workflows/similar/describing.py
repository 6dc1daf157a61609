"""Having the engine describe a raster, or taking what an earlier search has left."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from ...core.card import BY_EXAMPLE, BY_EXAMPLE_PATCH_SIZE, InputRecipe, ModelCard
from ...core.errors import UserError
from ...core.grid import Window
from ...core.inventory import place_id
from ...core.patches import Block
from ...core.requests.similar import Chip, DescribeBlock, DescribeSites, MeasureRaster
from ...core.similarity import SAMPLE_CELLS, cell_size_for_sites
from ...geo.raster.coverage import UNREADABLE
from ...geo.raster.source import Source
from ...runtime.client import Engine
from ...runtime.pipeline import answers
from ..shared.input_recipe import cell_size_for
from ..shared.search import BlockCoverage
from .feature_cache import RasterFeatures
from .rasters import GridOfRasters

_SAMPLES, _MOST_SAMPLES, _MOST_TRIES = 64, 128, 600
_LEAST_SHARE_WITH_DATA = 0.02
_CHIPS_A_REQUEST = 32


@dataclass(frozen=True)
class EngineSetup:
    """Without a `weights_folder`, the pretrained weights must be in the model hub's cache."""

    python: Path
    cache: Path
    weights_folder: Path | None = None
    device: str = "auto"


def card_for(sources: Sequence[Source], recipe: InputRecipe, site_width_m: float) -> ModelCard:
    """It has no classes yet."""
    cell_size_m = cell_size_for_sites(site_width_m, cell_size_for(sources, recipe))
    return ModelCard(BY_EXAMPLE, None, BY_EXAMPLE_PATCH_SIZE, cell_size_m, recipe, ())


class RasterDescriber:
    """`kept` is the cache's folder for these rasters."""

    def __init__(self, rasters: GridOfRasters, setup: EngineSetup, engine: Engine) -> None:
        self._rasters, self._setup, self._engine = rasters, setup, engine
        search = rasters.search
        card = replace(search.card, classes=(), training={})
        side = search.lattice.core_side(search.planes)
        self.kept = RasterFeatures(setup.cache, (rasters.identity, card, search.area, side))
        if not self.kept.statistics.exists():
            self.kept.keep_only([])
            engine.ask(
                MeasureRaster(card, setup.weights_folder, setup.device, self._samples(), self.kept.statistics)
            )

    def sites(self, chips: Iterable[Chip], from_all_sides: bool) -> np.ndarray:
        """One row for each chip. There must be some."""
        waiting = iter(chips)
        batches = iter(lambda: list(islice(waiting, _CHIPS_A_REQUEST)), [])
        requests = (
            (None, DescribeSites(self.kept.statistics, self._setup.device, batch, from_all_sides))
            for batch in batches
        )
        return np.concatenate([reply.vectors for _, reply in answers(self._engine, requests) if reply])

    def blocks(self, blocks: Iterable[Block], store: RasterFeatures) -> Iterator[BlockCoverage]:
        """Each block's coverage, once its features are in the store."""

        def request(block: Block) -> tuple[tuple[Block | None, BlockCoverage], DescribeBlock | None]:
            if coverage := store.coverage(block):
                return (None, coverage), None
            values, causes = self._rasters.read(block.source)
            tag = block, self._rasters.search.coverage(block, values, causes)
            if np.isnan(values[0][block.core.within(block.source)]).all():
                return tag, None
            return tag, DescribeBlock(
                self.kept.statistics, self._setup.device, block, values, store.features(block)
            )

        requests = map(request, self._engine.progress.checked(blocks))
        for (fresh, coverage), _ in answers(self._engine, requests):
            # A tile that could not be read must be tried, and reported, again.
            if fresh and UNREADABLE not in coverage.squares:
                store.finish_block(fresh, coverage)
            yield coverage

    def _samples(self) -> list[np.ndarray]:
        """Squares from all over the raster: the same each time, and however it is cut into files."""
        search = self._rasters.search
        side = search.lattice.stride
        # The engine takes a sample's rim only as context.
        rim = (SAMPLE_CELLS - side) // 2
        waiting = self._shuffled(
            square
            for core in self._shuffled(self._whole_core(block) for block in self._rasters.blocks)
            for square in core.split(side, side)
            if square.clipped(search.window).cells
        )
        samples: list[np.ndarray] = []
        amount = 0.0
        while waiting:
            wanted = max(1, _SAMPLES - len(samples))
            batch, waiting = waiting[:wanted], waiting[wanted:]
            # From the top down, which is how rasters are read quickly.
            for square in self._engine.progress.checked(sorted(batch, key=astuple)):
                values, _ = self._rasters.read(square.grown(rim))
                share = float(np.isfinite(values[0, rim:-rim, rim:-rim]).mean())
                if share >= _LEAST_SHARE_WITH_DATA:
                    samples.append(values)
                    amount += share
            if len(samples) >= _MOST_SAMPLES or (len(samples) >= _SAMPLES and amount >= _SAMPLES / 2):
                break
        if not samples:
            raise UserError(
                "The raster has too little data to search for sites of this size. Check their radius, or "
                "choose a larger raster or area."
            )
        return samples

    def _whole_core(self, block: Block) -> Window:
        search = self._rasters.search
        return next(search.lattice.cores(block.core, search.planes))

    def _shuffled(self, windows: Iterable[Window]) -> list[Window]:
        """The first few, in an order that depends only on their places on the map."""
        row, column = self._rasters.search.grid.on_map
        return sorted(windows, key=lambda own: place_id(row + own.top, column + own.left))[:_MOST_TRIES]
