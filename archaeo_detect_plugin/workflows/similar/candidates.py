"""Describing the candidates of any layer, whoever found them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
from osgeo import ogr

from ...core.progress import Progress
from ...core.requests.similar import Chip
from ...geo.raster.source import RasterInput, parse_crs
from ...geo.vector.hits import centroid
from ...geo.vector.shapes import repaired
from ...runtime.warm import warm_engine
from ..shared.search import SearchSettings
from ..shared.tile_folder import TileFolder
from .chips import NoChip, read_site
from .describing import Describer, EngineSetup, card_for
from .examples import Example, hull_radius_m, in_crs
from .feature_cache import trim_cache
from .rasters import Rasters
from .run import recipe_for

# The size of the sites, and the light, are judged from so many candidates.
TYPICAL_COUNT = 100
# For points that do not say how large they are.
_USUAL_WIDTH_M = 15
_WIDTHS_M = 1, 1000


@dataclass(frozen=True)
class Ground:
    """Where a layer's candidates lie. `crs_wkt` is the layer's."""

    rasters: RasterInput | TileFolder
    crs_wkt: str
    engine: EngineSetup
    input_kind: str = "auto"


class CandidateDescriber:
    """`typical` gives the WKB, and the width in metres if it is known, of the likeliest candidates."""

    def __init__(self, ground: Ground, typical: Sequence[tuple[bytes, float]], progress: Progress) -> None:
        self._setup, self._crs, self._progress = ground.engine, parse_crs(ground.crs_wkt), progress
        rasters = Rasters(ground.rasters, progress)
        examples = [self._example(repaired(wkb), width_m) for wkb, width_m in typical[:TYPICAL_COUNT]]
        recipe = recipe_for(rasters, examples, self._crs, ground.input_kind, progress)
        width_m = 2 * float(np.median([example.radius_m for example in examples]))
        self._grid = rasters.on_grid_of(card_for(rasters.typical, recipe, width_m), SearchSettings())
        trim_cache(self._setup.cache)

    def vectors(self, shapes: Sequence[bytes]) -> dict[int, np.ndarray]:
        """By the index of each shape that has data under it."""
        placed = [in_crs(repaired(wkb), self._crs, self._grid.crs_wkt) for wkb in shapes]
        indices: list[int] = []

        def chips() -> Iterator[Chip]:
            # From north to south, which reads each part of a raster once.
            for index in self._progress.checked(_from_the_north(placed)):
                with suppress(NoChip):
                    chip = read_site(self._grid, placed[index]).chip
                    indices.append(index)
                    yield chip

        waiting = chips()
        if (first := next(waiting, None)) is None:
            return {}
        with warm_engine(self._setup.python, self._progress) as engine:
            describer = Describer(self._grid, self._setup, engine)
            vectors = describer.sites(chain([first], waiting), from_all_sides=False)
        return dict(zip(indices, vectors, strict=True))

    def _example(self, shape: ogr.Geometry, width_m: float) -> Example:
        if shape.GetDimension() == 2 and not shape.IsEmpty():
            width_m = 2 * hull_radius_m(shape, self._crs)
        width_m = float(np.clip(width_m, *_WIDTHS_M)) if math.isfinite(width_m) else _USUAL_WIDTH_M
        return Example("a candidate", shape, "candidate", width_m / 2)


def _from_the_north(shapes: Sequence[ogr.Geometry]) -> list[int]:
    present = (index for index, shape in enumerate(shapes) if not shape.IsEmpty())
    return sorted(present, key=lambda index: -centroid(shapes[index])[1])
