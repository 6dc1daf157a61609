"""Telling heights from pictures, and turning them into metres."""

import numpy as np
from osgeo import gdal

from ...core.errors import UserError
from .conversion import Conversion
from .source import Source
from .terrain.enlargement import enlargement_of
from .terrain.reading import lattice_pitch
from .terrain.units import is_wooded, likely_unit

_UNITS = {
    **dict.fromkeys(("m", "metre", "meter", "metres", "meters"), 1.0),
    **dict.fromkeys(("dm", "decimetre", "decimeter", "decimetres", "decimeters"), 0.1),
    **dict.fromkeys(("cm", "centimetre", "centimeter", "centimetres", "centimeters"), 0.01),
    **dict.fromkeys(("mm", "millimetre", "millimeter", "millimetres", "millimeters"), 0.001),
    **dict.fromkeys(("ft", "foot", "feet", "international foot"), 0.3048),
    **dict.fromkeys(("us survey foot", "us survey feet", "foot us", "ftus", "us-ft"), 1200 / 3937),
}
# Stored values that often mean nodata. One counts as such when no ground lies near it.
_SENTINELS = (0, -1, -99, -999, -1000, -9999, -32767, -32768, -99999, -999999, 9999, 32767, 65535, 99999)
_SENTINEL_GAP_M = 5
_LOWEST_M, _HIGHEST_M = -500, 9000
SET_FACTOR = (
    "set the height factor (HEIGHT_FACTOR, an advanced parameter) to the metres in one unit: "
    "1 for metres, 0.3048 for feet, 0.1 for decimetres, 0.01 for centimetres, 0.001 for millimetres."
)


def height_conversion(source: Source) -> Conversion:
    """Refuses to guess: a wrong unit would hide or invent sites."""
    if looks_like_picture(source):
        refusal = (
            f"{source.name} looks like a hillshade, a photograph or another picture, and this needs "
            "heights. Choose the terrain model (DTM) itself."
        )
        if not source.is_8_bit and source.band_count == 1:
            # Level fields in centimetres are as rough as a hillshade, but not bound to its range.
            if np.nanmin(_ground(source)) < 0 or np.nanmax(_ground(source)) > 256:
                _refuse_implausible_metres(source, _declared_factor(source))
            refusal += (
                " If it does hold heights, they are those of a surface model, or not in metres. To go on, "
                + SET_FACTOR
            )
        raise UserError(refusal)
    factor = source.input.height_factor or _declared_factor(source)
    ground = _ground(source)
    ground = ground[np.isfinite(ground)]
    if source.input.height_factor is None:
        _refuse_doubtful_unit(source, factor, ground)
    factor = factor or 1.0

    def is_nodata(value: float) -> bool:
        impossible = not _LOWEST_M < value * factor < _HIGHEST_M
        return bool(np.abs(ground - value).min() * factor > _SENTINEL_GAP_M) if ground.size else impossible

    return Conversion(factor, tuple(filter(is_nodata, _sentinels(source))), gives_heights=True)


def looks_like_picture(source: Source) -> bool:
    """Ground differs far more over many cells than over one. Shading and photographs do not."""
    if source.band_count > 1 or source.is_8_bit:
        return True
    if source.input.height_factor is not None:
        return False
    ground = _ground(source)
    near, far = _typical_rise(ground, 1), _typical_rise(ground, 24)
    if not far > 0:
        return False
    rough, even = near > 0.2 * far, _is_even(source)
    steep = near * (_declared_factor(source) or 1) / max(0.5, *source.cell_size_m) > 0.6
    middle = np.nanmedian(ground)
    shares_of_light = _from_0_to_1(ground) and middle > 0.4
    openness = even and near > 0.1 and 80 < middle < 92
    if openness or ((rough or even) and shares_of_light):
        return True
    return bool((rough or even) and steep) and not is_wooded(source, ground)


def holds_only_fill(source: Source) -> bool:
    """Whether every cell has one value such as 0. Beside real ground, that would be a cliff."""
    value = source.sample.flat[0]
    if value not in np.array(_sentinels(source), np.float32) or (source.sample != value).any():
        return False
    return all((source.read(part) == value).all() for part in source.window.split(1024, 2048))


def doubt_about_heights(source: Source) -> str:
    """What else the raster may be, where flat land near sea level would look the same."""
    ground = _ground(source)
    if source.input.height_factor is not None or not _typical_rise(ground, 1):
        return ""
    if _from_0_to_1(ground):
        return "a picture or a model stretched from 0 to 1"
    around_zero = abs(np.nanmedian(ground)) < 0.3 * np.nanstd(ground)
    return "a local relief model" if around_zero and _is_even(source) else ""


def true_cell_size(source: Source) -> float:
    """In metres: that of the data from which most of it was enlarged, or else its own."""
    cell_m = max(source.cell_size_m)
    return cell_m * enlargement_of(_ground(source), lattice_pitch(cell_m))


def _from_0_to_1(ground: np.ndarray) -> bool:
    return bool(np.nanmin(ground) >= 0 and np.nanmax(ground) <= 1)


def _is_even(source: Source) -> bool:
    """Whether all parts have about the same level, as in a visualisation. Ground seldom has."""
    squares = [square[np.isfinite(square)] for square in _ground(source)]
    squares = [square for square in squares if square.size > 1000]
    if min(source.window.shape) < 256 or len(squares) < 9:
        return False
    between = np.std([np.median(square) for square in squares])
    return bool(between < 0.4 * np.mean([square.std() for square in squares]))


def _refuse_doubtful_unit(source: Source, factor: float | None, ground: np.ndarray) -> None:
    band, crs = source.bands[0], source.crs
    unscaled = band.GetScale() in (None, 1)
    # A few whole numbers in a float file are more likely a drawing than a survey.
    enough = 5 if band.DataType in (gdal.GDT_Float32, gdal.GDT_Float64) else 2
    if (
        unscaled
        and factor in (None, 1)
        and np.all(ground == ground.round())
        and len(np.unique(ground)) >= enough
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
    if unit := likely_unit(source, _ground(source) * (factor or 1)):
        raise UserError(
            f"The heights in {source.name} are too high, steep or rough to be those of the ground in metres, "
            f"and seem to be {unit}. To go on, {SET_FACTOR} If it is a surface model or a picture, choose "
            "the terrain model (DTM)."
        )


def _declared_factor(source: Source) -> float | None:
    unit = source.bands[0].GetUnitType().strip().lower().replace("_", " ")
    compound = [crs for crs in (source.crs, source.dataset.GetSpatialRef()) if crs and crs.IsCompound()]
    return _UNITS.get(unit) or (compound[0].GetTargetLinearUnits("VERT_CS") if compound else None)


def _sentinels(source: Source) -> list[float]:
    return source.scaled(np.array([_SENTINELS], np.float32))[0].tolist()


def _ground(source: Source) -> np.ndarray:
    """The sample, without anything that might be a sentinel."""
    sample = source.sample[:, 0]
    return np.where(np.isin(sample, np.array(_sentinels(source), np.float32)), np.nan, sample)


def _typical_rise(squares: np.ndarray, lag: int) -> float:
    """The mean difference between cells this far apart, with cliffs and walls capped."""
    pairs = squares[:, lag:] - squares[:, :-lag], squares[..., lag:] - squares[..., :-lag]
    rises = np.abs(np.concatenate([pair[np.isfinite(pair)] for pair in pairs]))
    return float(np.minimum(rises, np.percentile(rises, 90)).mean()) if rises.size else 0.0
