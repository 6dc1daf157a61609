"""Turning a raster's heights into metres."""

import numpy as np
from osgeo import gdal

from ...core.errors import UserError
from .conversion import Conversion
from .height_sample import declared_factor, height_sample, sentinels
from .kind import RasterKind, raster_kind
from .source import Source
from .terrain.enlargement import enlargement_of
from .terrain.reading import cells_per_metre
from .terrain.units import likely_unit

# A sentinel counts as nodata when no height lies this near it.
_SENTINEL_GAP_M = 5
_LOWEST_M, _HIGHEST_M = -500, 9000
SET_FACTOR = (
    "set the height factor (HEIGHT_FACTOR, an advanced parameter) to the metres in one unit: "
    "1 for metres, 0.3048 for feet, 0.1 for decimetres, 0.01 for centimetres, 0.001 for millimetres."
)


def height_conversion(source: Source) -> Conversion:
    """Refuses to guess: a wrong unit would hide or invent sites."""
    if raster_kind(source) is RasterKind.PICTURE:
        refusal = (
            f"{source.name} looks like a hillshade, a photograph or another picture, and this needs "
            "heights. Choose the terrain model (DTM) itself."
        )
        if not source.is_8_bit and source.band_count == 1:
            # Level fields in centimetres are as rough as a hillshade, but not bound to its range.
            if np.nanmin(height_sample(source)) < 0 or np.nanmax(height_sample(source)) > 256:
                _refuse_implausible_metres(source, declared_factor(source))
            refusal += (
                " If it does hold heights, they are those of a surface model, or not in metres. To go on, "
                + SET_FACTOR
            )
        raise UserError(refusal)
    factor = source.input.height_factor or declared_factor(source)
    heights = height_sample(source)
    heights = heights[np.isfinite(heights)]
    if source.input.height_factor is None:
        _refuse_doubtful_unit(source, factor, heights)
    factor = factor or 1.0

    def is_nodata(value: float) -> bool:
        impossible = not _LOWEST_M < value * factor < _HIGHEST_M
        return bool(np.abs(heights - value).min() * factor > _SENTINEL_GAP_M) if heights.size else impossible

    return Conversion(factor, tuple(filter(is_nodata, sentinels(source))), gives_heights=True)


def holds_only_fill(source: Source) -> bool:
    """Whether every cell has one value such as 0. Beside real heights, that would be a cliff."""
    value = source.sample.flat[0]
    if value not in np.array(sentinels(source), np.float32) or (source.sample != value).any():
        return False
    return all((source.read(part) == value).all() for part in source.window.split(1024, 2048))


def true_cell_size(source: Source) -> float:
    """In metres: that of the data from which most of it was enlarged, or else its own."""
    cell_m = max(source.cell_size_m)
    return cell_m * enlargement_of(height_sample(source), cells_per_metre(cell_m))


def _refuse_doubtful_unit(source: Source, factor: float | None, heights: np.ndarray) -> None:
    band, crs = source.bands[0], source.crs
    unscaled = band.GetScale() in (None, 1)
    # A few whole numbers in a float file are more likely a drawing than a survey.
    enough = 5 if band.DataType in (gdal.GDT_Float32, gdal.GDT_Float64) else 2
    if (
        unscaled
        and factor in (None, 1)
        and np.all(heights == heights.round())
        and len(np.unique(heights)) >= enough
    ):
        raise UserError(
            f"The heights in {source.name} are whole numbers, so they may be decimetres, centimetres or "
            f"millimetres. To go on, {SET_FACTOR} Whole metres are too coarse to show most sites."
        )
    if factor is None and crs is not None and not crs.IsGeographic() and crs.GetLinearUnits() != 1:
        raise UserError(
            f"The CRS of {source.name} has the unit “{crs.GetLinearUnitsName()}”, and the file does not say "
            f"what unit its heights have. To go on, {SET_FACTOR}"
        )
    _refuse_implausible_metres(source, factor)


def _refuse_implausible_metres(source: Source, factor: float | None) -> None:
    if unit := likely_unit(source, height_sample(source) * (factor or 1)):
        raise UserError(
            f"The heights in {source.name} are too high, steep or rough to be those of the ground in metres, "
            f"and seem to be {unit}. To go on, {SET_FACTOR} If it is a surface model or a picture, choose "
            "the terrain model (DTM)."
        )
