"""Deciding what a new model takes as input."""

from collections.abc import Sequence

import numpy as np

from ...core.card import MAX_BANDS, InputRecipe
from ...core.errors import UserError
from ...core.progress import Progress
from ...core.wording import count_of
from ...geo.raster.brightness import brightness_conversion, full_scale
from ...geo.raster.heights import height_conversion
from ...geo.raster.kind import RasterKind, raster_kind
from ...geo.raster.source import Source

INPUT_KINDS = ("auto", "terrain", "imagery", "hillshade")
# Finer terrain shows little more of an earthwork, and leaves too little ground in a patch.
_FINEST_TERRAIN_M = 0.25


def input_recipe(sources: Sequence[Source], kind: str, progress: Progress) -> InputRecipe:
    """`kind` is one of INPUT_KINDS."""
    if kind == "auto":
        kind = _guess_kind(sources)
        progress.info(
            f"The rasters are treated as {kind}. If that is wrong, set “Kind of input” (INPUT_KIND)."
        )
    if kind == "terrain":
        return InputRecipe("terrain")
    first = sources[0]
    if other := next((source for source in sources if source.band_count != first.band_count), None):
        raise UserError(
            f"{first.name} has {count_of(first.band_count, 'band')} and {other.name} has "
            f"{other.band_count}. Train on rasters with the same bands."
        )
    if first.band_count > MAX_BANDS:
        raise UserError(
            f"{first.name} has {first.band_count} bands, and the limit is {MAX_BANDS}. Pick some with "
            "“Rearrange bands”."
        )
    recipe = _statistics([first.sample], full_scale(first))
    return _statistics(
        [source.sample * brightness_conversion(source, recipe).factor for source in sources],
        recipe.full_scale,
    )


def cell_size_for(sources: Sequence[Source], recipe: InputRecipe) -> float:
    size = float(np.median([np.sqrt(np.prod(source.cell_size_m)) for source in sources]))
    return float(f"{min(1000, max(size, _FINEST_TERRAIN_M if recipe.is_terrain else 0.001)):.4g}")


def _guess_kind(sources: Sequence[Source]) -> str:
    pictures = [source for source in sources if raster_kind(source) is RasterKind.PICTURE]
    if len(pictures) == len(sources):
        return "imagery"
    if pictures:
        terrain = next(source for source in sources if source not in pictures)
        raise UserError(
            f"{pictures[0].name} looks like imagery and {terrain.name} like terrain. Train on one kind, or "
            "set INPUT_KIND."
        )
    for source in sources:
        try:
            height_conversion(source)
        except UserError as error:
            raise UserError(f"{error} If it is a photograph, set INPUT_KIND to imagery.") from error
    return "terrain"


def _statistics(samples: Sequence[np.ndarray], scale: float) -> InputRecipe:
    values = np.concatenate(
        [np.moveaxis(sample, 1, 0).reshape(sample.shape[1], -1)[:, ::7] for sample in samples], 1
    )
    values = values[:, np.isfinite(values[0])].astype(float)
    if not values.size:
        # Imagery in a thin strip can slip through the sample.
        return InputRecipe("imagery", (scale / 2,) * len(values), (scale / 4,) * len(values), scale)
    deviations = np.where(values.std(1) > 0, values.std(1), 1)
    return InputRecipe("imagery", tuple(values.mean(1).tolist()), tuple(deviations.tolist()), scale)
