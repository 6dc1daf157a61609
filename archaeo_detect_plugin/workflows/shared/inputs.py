"""Opening a raster for a model, or saying why the model cannot give a right answer on it."""

import numpy as np

from ...core.card import CONSTANT_BAND, InputRecipe, ModelCard
from ...core.errors import UserError
from ...core.grid import Bounds, Window
from ...core.progress import Progress
from ...core.wording import count_of
from ...geo.raster.brightness import brightness_conversion
from ...geo.raster.cluster_map import scene_bands
from ...geo.raster.conversion import Conversion
from ...geo.raster.heights import height_conversion, true_cell_size
from ...geo.raster.kind import doubt_about_heights
from ...geo.raster.reader import GridReader
from ...geo.raster.source import Source
from ...geo.raster.spectra import spectral_reader
from ...geo.raster.terrain.reading import MOST_ENLARGEMENT
from .unfit import TrainingReader

_COARSE = 2.2
# 50,000 km² at 0.5 m. Anything larger is a mistake in the CRS or the area.
_MOST_CELLS = 2 * 10**11


def reader_for_card(source: Source, card: ModelCard, progress: Progress) -> GridReader:
    recipe = card.input
    if not recipe.is_spectral:
        conversion = _conversion(source, recipe, card.cell_size_m, progress)
        return GridReader(source, card.cell_size_m, conversion, progress, judged=True)
    if scene_bands(source).total != recipe.scene_bands:
        raise UserError(
            f"The model learned from bands {', '.join(map(str, recipe.band_numbers))} of an image with "
            f"{recipe.scene_bands} bands, and {source.name} has {scene_bands(source).total}. Choose an "
            "image with the same bands in the same order. If you trained on a cluster map, use the file as "
            "it was made: an exported copy can lose its band numbers."
        )
    reader = spectral_reader(source.input, recipe.band_numbers, progress)
    pixels = np.moveaxis(reader.source.sample, 1, -1).reshape(-1, recipe.bands)
    pixels = pixels[np.isfinite(pixels[:, 0])]
    if len(pixels) and _is_on_another_scale(pixels, recipe):
        raise UserError(
            f"The values of {source.name} are on another scale than those that the model learned from. For "
            "example, one image may hold reflectance and the other raw counts. Train on this image, or "
            "convert it."
        )
    if len(pixels) and np.mean((np.abs(pixels - recipe.mean) > 4 * np.array(recipe.std)).any(1)) > 0.5:
        progress.warn(
            f"Most of {source.name} is unlike anything that the model learned from, so its classes will be "
            "wrong. Check the order and scale of the bands, or train on this image."
        )
    return reader


def _is_on_another_scale(pixels: np.ndarray, recipe: InputRecipe) -> bool:
    """Even a scene that is all water or all cloud is not so much darker or brighter in every band."""
    mean, std = np.array(recipe.mean), np.array(recipe.std)
    ratios = (np.percentile(np.abs(pixels), 99, 0) / (np.abs(mean) + std))[std < CONSTANT_BAND]
    return bool((ratios > 12).all() or (ratios < 1 / 40).all())


def reader_for_model(
    source: Source, recipe: InputRecipe, cell_size_m: float, progress: Progress
) -> GridReader:
    """For training."""
    conversion = _conversion(source, recipe, cell_size_m, progress)
    kind = TrainingReader if recipe.is_terrain else GridReader
    return kind(source, cell_size_m, conversion, progress, judged=True)


def _conversion(source: Source, recipe: InputRecipe, cell_size_m: float, progress: Progress) -> Conversion:
    if source.crs is None:
        progress.warn(f"{source.name} has no CRS. Its coordinates are taken to be metres.")
    if recipe.is_terrain:
        conversion = height_conversion(source)
        if doubt := doubt_about_heights(source):
            progress.warn(
                f"{source.name} may be {doubt}. If so, sites will be missed: use the terrain model itself."
            )
    elif source.band_count == recipe.bands:
        conversion = brightness_conversion(source, recipe)
    else:
        raise UserError(
            f"The model needs imagery with {count_of(recipe.bands, 'band')}, and {source.name} has "
            f"{source.band_count}. Choose a raster like the model's training imagery, or pick its bands "
            "with “Rearrange bands”."
        )
    _check_cell_size(source, cell_size_m, progress)
    if recipe.is_terrain:
        _warn_if_enlarged(source, cell_size_m, progress)
    if conversion.factor != 1:
        progress.info(
            f"The values of {source.name} are multiplied by {conversion.factor:.4g} to suit the model."
        )
    return conversion


def area_window(reader: GridReader, area: Bounds | None, progress: Progress) -> Window:
    grid, name = reader.grid, reader.source.name
    window = grid.window if area is None else grid.covering(area).clipped(grid.window)
    if area is not None and not window.cells:
        raise UserError(
            f"The area lies outside {name}. Draw it over the raster, check its CRS, or leave it empty."
        )
    if area is not None and 2 * window.cells < min(grid.covering(area).cells, grid.window.cells):
        progress.warn(
            f"Most of the area lies outside {name}. Check that it is given in the order xmin,xmax,ymin,ymax."
        )
    if window.cells > _MOST_CELLS:
        raise UserError(
            f"{name} covers more than {_MOST_CELLS:,} of the model's cells. Check its CRS, or set an area."
        )
    return window


def _check_cell_size(source: Source, cell_size_m: float, progress: Progress) -> None:
    size = max(source.cell_size_m)
    sizes = f"{source.name} has cells of {size:.3g} m, and the model is for {cell_size_m:.3g} m"
    if size > MOST_ENLARGEMENT * cell_size_m:
        raise UserError(
            f"{sizes}. That is too coarse to show the sites that it looks for. Use cells of "
            f"{4 * cell_size_m:.3g} m or finer, or a model trained on cells like these. If the size looks "
            "wrong, check the layer's CRS."
        )
    if size > _COARSE * cell_size_m:
        progress.warn(f"{sizes}. Small objects will be missed.")


def _warn_if_enlarged(source: Source, cell_size_m: float, progress: Progress) -> None:
    """What is coarser still is left out where it lies."""
    size = true_cell_size(source)
    if size > max(_COARSE * cell_size_m, *source.cell_size_m):
        progress.warn(
            f"{source.name} was enlarged from cells of about {size:.2g} m, and the model is for "
            f"{cell_size_m:.3g} m. Small objects will be missed."
        )
