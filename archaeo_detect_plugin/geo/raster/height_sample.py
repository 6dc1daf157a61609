"""A raster's sample read as heights, and what the file says of their unit."""

import numpy as np

from .source import Source

_METRES_PER_UNIT = {
    **dict.fromkeys(("m", "metre", "meter", "metres", "meters"), 1.0),
    **dict.fromkeys(("dm", "decimetre", "decimeter", "decimetres", "decimeters"), 0.1),
    **dict.fromkeys(("cm", "centimetre", "centimeter", "centimetres", "centimeters"), 0.01),
    **dict.fromkeys(("mm", "millimetre", "millimeter", "millimetres", "millimeters"), 0.001),
    **dict.fromkeys(("ft", "foot", "feet", "international foot"), 0.3048),
    **dict.fromkeys(("us survey foot", "us survey feet", "foot us", "ftus", "us-ft"), 1200 / 3937),
}
_SENTINELS = (0, -1, -99, -999, -1000, -9999, -32767, -32768, -99999, -999999, 9999, 32767, 65535, 99999)


def declared_factor(source: Source) -> float | None:
    """The metres in one unit of height, if the band or a vertical CRS names the unit."""
    unit = source.bands[0].GetUnitType().strip().lower().replace("_", " ")
    if unit in _METRES_PER_UNIT:
        return _METRES_PER_UNIT[unit]
    compound = [crs for crs in (source.crs, source.dataset.GetSpatialRef()) if crs and crs.IsCompound()]
    return compound[0].GetTargetLinearUnits("VERT_CS") if compound else None


def sentinels(source: Source) -> list[float]:
    """Values that often stand for nodata without being declared, scaled as the raster's are."""
    return source.scaled(np.array([_SENTINELS], np.float32))[0].tolist()


def height_sample(source: Source) -> np.ndarray:
    """(squares, rows, columns), with NaN for anything that might be a sentinel."""
    sample = source.sample[:, 0]
    return np.where(np.isin(sample, np.array(sentinels(source), np.float32)), np.nan, sample)
