"""Describing the candidates of any layer, whoever found them."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ...core.progress import Progress
from ...core.requests.similar import Chip
from ...core.similarity import COMPONENTS
from ...geo.raster.source import RasterInput, parse_crs
from ...geo.vector.hits import centroid
from ...geo.vector.shapes import repaired
from ...runtime.warm import warm_engine
from ..shared.search import SearchSettings
from ..shared.tile_folder import TileFolder
from .chips import NoChip, read_site
from .describing import EngineSetup, RasterDescriber, card_for
from .examples import WIDTHS_M, Example, hull_radius_m, in_crs
from .feature_cache import trim_cache
from .rasters import Rasters
from .run import ENGINE_WAITS_SECONDS, recipe_for

# Describing them takes a few minutes.
MOST_COMPARED = 10_000
# The size of the sites, and the light, are judged from so many candidates.
_TYPICAL_COUNT = 100
# For points that do not say how large they are.
_USUAL_WIDTH_M = 15


class CandidateToRank(NamedTuple):
    """NaN stands for a number that the layer lacks."""

    wkb: bytes
    confidence: float
    diameter_m: float
    verdict: str

    def by_confidence(self) -> float:
        """A key that sorts the most confident first."""
        return math.inf if math.isnan(self.confidence) else -self.confidence


@dataclass(frozen=True)
class ComparisonSettings:
    """On which rasters a layer's candidates are compared, and how. `crs_wkt` is the layer's."""

    rasters: RasterInput | TileFolder
    crs_wkt: str
    engine: EngineSetup
    input_kind: str = "auto"


class CandidateDescriber:
    """The most confident of the `candidates` set the scale at which all are seen."""

    def __init__(
        self, settings: ComparisonSettings, candidates: Iterable[CandidateToRank], progress: Progress
    ) -> None:
        self._setup, self._crs, self._progress = settings.engine, parse_crs(settings.crs_wkt), progress
        rasters = Rasters(settings.rasters, progress)
        typical = heapq.nsmallest(_TYPICAL_COUNT, candidates, CandidateToRank.by_confidence)
        examples = [self._example(repaired(candidate.wkb), candidate.diameter_m) for candidate in typical]
        recipe = recipe_for(rasters, examples, self._crs, settings.input_kind, progress)
        width_m = 2 * float(np.median([example.radius_m for example in examples]))
        self._grid = rasters.on_grid_of(card_for(rasters.typical, recipe, width_m), SearchSettings())
        trim_cache(self._setup.cache)

    def vectors(self, shapes: Sequence[bytes]) -> np.ndarray:
        """A row for each shape, which is zero where the raster has no data."""
        placed = [in_crs(repaired(wkb), self._crs, self._grid.crs_wkt) for wkb in shapes]
        indices: list[int] = []

        def chips() -> Iterator[Chip]:
            # From north to south, which reads each part of a raster once.
            for index in self._progress.checked(_from_the_north(placed)):
                with suppress(NoChip):
                    chip = read_site(self._grid, placed[index]).chip
                    indices.append(index)
                    yield chip

        vectors, waiting = np.zeros((len(shapes), COMPONENTS), np.float32), chips()
        if (first := next(waiting, None)) is None:
            return vectors
        with warm_engine(self._setup.python, self._progress, idle_seconds=ENGINE_WAITS_SECONDS) as engine:
            describer = RasterDescriber(self._grid, self._setup, engine)
            described = describer.sites(chain([first], waiting), from_all_sides=False)
        vectors[indices] = described
        return vectors

    def _example(self, shape: ogr.Geometry, width_m: float) -> Example:
        if shape.GetDimension() == 2:
            width_m = 2 * hull_radius_m(shape, self._crs)
        width_m = float(np.clip(width_m, *WIDTHS_M)) if math.isfinite(width_m) else _USUAL_WIDTH_M
        return Example("a candidate", shape, "candidate", width_m / 2)


def _from_the_north(shapes: Sequence[ogr.Geometry]) -> list[int]:
    present = (index for index, shape in enumerate(shapes) if not shape.IsEmpty())
    return sorted(present, key=lambda index: -centroid(shapes[index])[1])
