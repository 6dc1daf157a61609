"""Opening a raster for a model, or saying why the model cannot give a right answer on it."""

from ..core.card import InputRecipe
from ..core.errors import UserError
from ..core.progress import Progress
from ..geo.brightness import brightness_conversion
from ..geo.heights import doubt_about_heights, height_conversion
from ..geo.reader import GridReader
from ..geo.source import Source

_COARSE = 2.2
_TOO_COARSE = 4.2


def reader_for_model(
    source: Source, recipe: InputRecipe, cell_size_m: float, progress: Progress
) -> GridReader:
    if source.crs is None:
        progress.warn(f"{source.name} has no CRS. Its coordinates are taken to be metres.")
    _check_cell_size(source, cell_size_m, progress)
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
            f"The model needs imagery with {recipe.bands} band(s), and {source.name} has "
            f"{source.band_count}. Choose a raster like the model's training imagery, or pick its bands "
            "with “Rearrange bands”."
        )
    if conversion.factor != 1:
        progress.info(
            f"The values of {source.name} are multiplied by {conversion.factor:.4g} to suit the model."
        )
    return GridReader(source, cell_size_m, conversion, progress)


def _check_cell_size(source: Source, cell_size_m: float, progress: Progress) -> None:
    size = max(source.cell_size_m)
    sizes = f"{source.name} has cells of {size:.3g} m, and the model is for {cell_size_m:.3g} m"
    if size > _TOO_COARSE * cell_size_m:
        raise UserError(
            f"{sizes}: too coarse to show what it looks for. Use cells of {4 * cell_size_m:.3g} m or finer, "
            "or a model trained on cells like these. If the size looks wrong, check the layer's CRS."
        )
    if size > _COARSE * cell_size_m:
        progress.warn(f"{sizes}. Small objects will be missed.")
