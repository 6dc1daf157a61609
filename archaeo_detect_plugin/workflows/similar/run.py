"""Finding more sites like some examples."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import osr

from ...core.card import InputRecipe, ModelCard
from ...core.errors import UserError
from ...core.grid import Bounds
from ...core.inventory import Record
from ...core.patches import Block
from ...core.progress import Progress
from ...core.requests.similar import Candidate, ClassExamples, FindCandidates, FitSearch
from ...core.system.scratch import scratch_folder
from ...geo.raster.source import RasterInput, parse_crs
from ...geo.vector.detections import scratch_store
from ...geo.vector.labels import on_grid
from ...geo.vector.stitching import traced
from ...runtime.client import Engine
from ...runtime.warm import warm_engine
from ..shared.input_recipe import input_recipe
from ..shared.lighting import is_lit, metre_grid
from ..shared.search import CoverageLog, Found, SearchSettings
from ..shared.tile_folder import TileFolder
from ..shared.unfit import report_unsearched, why_mostly_unfit
from .chips import NoChip, Site, read_site
from .describing import EngineSetup, RasterDescriber, card_for
from .examples import (
    Example,
    classes_of,
    examples_from,
    in_crs,
    radii_by_class,
    report_unusable,
    typical_width_m,
)
from .feature_cache import MOST_BLOCKS, RasterFeatures, trim_cache
from .rasters import GridOfRasters, Rasters

DEFAULT_COUNT, COUNT_RANGE = 200, (1, 100_000)
# COUNT limits the finds of this run. Only a saved search has a threshold.
_EVERY_FIND = SearchSettings(threshold=0.01, min_area_m2=0)
# The user looks at the finds, and then often searches again.
ENGINE_WAITS_SECONDS = 600
_BLOCKS_A_BATCH = 16
# A site's rim can look like a site too. Any wider, and a generous radius would hide true neighbours.
_EXCLUDED_RADII = 1.25


@dataclass(frozen=True)
class SimilarSettings:
    """The examples are in `examples_crs_wkt`. `area` is for one raster, in its CRS."""

    rasters: RasterInput | TileFolder
    examples: Sequence[Record]
    examples_crs_wkt: str
    count: int
    engine: EngineSetup
    area: Bounds | None = None
    input_kind: str = "auto"
    model_output: Path | None = None
    versions: Mapping[str, str] = field(default_factory=dict)


class SimilarSites(NamedTuple):
    """`problems` gives the reason for each file that could not be searched."""

    found: Found
    crs_wkt: str
    problems: Mapping[str, str]


@contextmanager
def find_similar(settings: SimilarSettings, progress: Progress) -> Iterator[SimilarSites]:
    """The detections can be read until the context ends."""
    crs = parse_crs(settings.examples_crs_wkt)
    examples = examples_from(settings.examples, crs)
    with scratch_folder() as scratch, scratch_store() as store:
        # The engine starts first: it loads PyTorch while the raster is being opened.
        with warm_engine(settings.engine.python, progress, idle_seconds=ENGINE_WAITS_SECONDS) as engine:
            rasters = Rasters(settings.rasters, progress, settings.area)
            recipe = recipe_for(rasters, examples, crs, settings.input_kind, progress)
            grid = rasters.on_grid_of(
                card_for(rasters.typical, recipe, typical_width_m(examples)), _EVERY_FIND
            )
            run = _Run(settings, grid, _read_sites(grid, examples, crs, progress), engine, scratch)
            try:
                candidates = run.best_candidates()
            finally:
                trim_cache(settings.engine.cache)
        if why := why_mostly_unfit(rasters.name, run.coverage.areas_m2):
            raise UserError(why)
        search = replace(grid.search, card=run.card)
        for candidate in candidates:
            search.collect([traced(candidate.window, candidate.pieces)], store, progress)
        found = Found(run.card, store, run.coverage.searched_km2, run.coverage.regions, search.scale)
        progress.info(f"Searched {found.searched_km2:.4g} km². The best candidates are {found.summary()}.")
        report_unsearched(run.coverage.areas_m2, progress)
        yield SimilarSites(found, grid.crs_wkt, grid.problems)


def recipe_for(
    rasters: Rasters,
    examples: Sequence[Example],
    crs: osr.SpatialReference | None,
    kind: str,
    progress: Progress,
) -> InputRecipe:
    sources = rasters.typical
    recipe = input_recipe(sources, kind, progress)
    if recipe.is_terrain:
        return recipe
    grids, labels = [metre_grid(source, None) for source in sources], []
    for source, grid in zip(sources, grids, strict=True):
        wkt = source.crs.ExportToWkt() if source.crs else ""
        records = [
            Record(own.label, bytes(in_crs(own.shape, crs, wkt).ExportToWkb()), own.class_name, own.radius_m)
            for own in examples
        ]
        labels.append(on_grid(records, grid, 1))
    if kind == "hillshade" or is_lit(sources, grids, labels):
        progress.info(
            "The light in this picture comes from one side, as in a hillshade, so only sites that lie the "
            "same way as an example are sought."
        )
        return replace(recipe, lit=True)
    return recipe


def _read_sites(
    grid: GridOfRasters, examples: Sequence[Example], crs: osr.SpatialReference | None, progress: Progress
) -> list[tuple[Example, Site]]:
    sites, unusable = [], defaultdict(list)
    for example in progress.checked(examples):
        try:
            sites.append((example, read_site(grid, in_crs(example.shape, crs, grid.crs_wkt))))
        except NoChip as reason:
            unusable[str(reason)].append(example.label)
    report_unusable(unusable, any(not example.is_counter_example for example, _ in sites), progress)
    return sites


class _Run:
    def __init__(
        self,
        settings: SimilarSettings,
        grid: GridOfRasters,
        sites: Sequence[tuple[Example, Site]],
        engine: Engine,
        scratch: Path,
    ) -> None:
        self._settings, self._grid, self._sites = settings, grid, sites
        self._engine, self._scratch = engine, scratch
        self._model = settings.model_output or scratch / "search.safetensors"
        self._examples = [example for example, _ in sites]
        self._radii_m = radii_by_class(self._examples)
        self.card = self._card()
        self.coverage = CoverageLog(grid.search)
        self._describer = RasterDescriber(grid, settings.engine, engine)
        self._blocks_done = 0

    def best_candidates(self) -> list[Candidate]:
        """Of a large region, the part nearest the examples is kept and learned from. The rest streams by."""
        near, rest = self._near_and_rest()
        kept = self._describer.kept
        kept.keep_only(near)
        described = self._described(near, kept)
        self._fit(described)
        best = self._candidates(described)
        passing = RasterFeatures(self._scratch, "passing")
        for start in range(0, len(rest), _BLOCKS_A_BATCH):
            best += self._candidates(self._described(rest[start : start + _BLOCKS_A_BATCH], passing))
            best = sorted(best, key=lambda found: -found.pieces.confidence[0])[: self._settings.count]
            passing.keep_only([])
        return best

    def _card(self) -> ModelCard:
        rejected = sum(example.is_counter_example for example in self._examples)
        record = {
            "examples": len(self._examples) - rejected,
            "counter_examples": rejected,
            "versions": dict(self._settings.versions),
        }
        return replace(self._grid.search.card, classes=classes_of(self._examples), training=record)

    def _near_and_rest(self) -> tuple[list[Block], list[Block]]:
        """Both row by row."""
        blocks = self._grid.blocks
        places = np.array([(site.row, site.column) for _, site in self._sites])

        def distance(block: Block) -> float:
            core = block.core
            return np.hypot(*(places - (core.top + core.height / 2, core.left + core.width / 2)).T).min()

        near = set(sorted(blocks, key=distance)[:MOST_BLOCKS])
        return [block for block in blocks if block in near], [block for block in blocks if block not in near]

    def _described(self, blocks: Sequence[Block], store: RasterFeatures) -> list[Path]:
        for coverage in self._describer.blocks(blocks, store):
            self.coverage.add(coverage)
            self._blocks_done += 1
            self._engine.progress.advance(self._blocks_done / len(self._grid.blocks))
        return [path for path in map(store.features, blocks) if path.exists()]

    def _fit(self, described: Sequence[Path]) -> None:
        classes = []
        for key, radius_m in self._radii_m.items():
            chips = (site.chip for example, site in self._sites if example.key == key)
            vectors = self._describer.sites(chips, from_all_sides=True)
            classes.append(ClassExamples(vectors, radius_m / self.card.cell_size_m))
        rejected = [site.chip for example, site in self._sites if example.is_counter_example]
        counter = self._describer.sites(rejected, from_all_sides=False) if rejected else np.empty(0)
        statistics = self._describer.kept.statistics
        self._engine.ask(FitSearch(statistics, self.card, classes, counter, described, self._model))

    def _candidates(self, described: Sequence[Path]) -> list[Candidate]:
        if not described:
            return []
        search, usual_m = self._grid.search, min(self._radii_m.values())
        excluded = [
            (site.row, site.column, _EXCLUDED_RADII * max(example.radius_m, usual_m) / self.card.cell_size_m)
            for example, site in self._sites
        ]
        request = FindCandidates(
            self._model, described, self._settings.count, search.area or search.extent, np.array(excluded)
        )
        return list(self._engine.ask(request).best_first)
