"""Eastings that begin with their zone's number where the CRS has none, or the other way round."""

from functools import cache

from osgeo import osr

_MILLION, _FALSE_EASTING = 1_000_000, 500_000
# A zone stretched over a whole country reaches this far from its central meridian.
_FURTHEST_M = 800_000


def zone_prefix_fault(crs: osr.SpatialReference | None, easting: float) -> str:
    """The cause and the remedy, or nothing if the easting suits the CRS."""
    if crs is None or not crs.IsProjected() or crs.GetLinearUnits() != 1:
        return ""
    if crs.GetAttrValue("PROJECTION") != osr.SRS_PT_TRANSVERSE_MERCATOR:
        return ""
    false_easting = crs.GetProjParm(osr.SRS_PP_FALSE_EASTING)
    expected, found = int(false_easting // _MILLION), int(easting // _MILLION)
    is_zoned = abs(false_easting % _MILLION - _FALSE_EASTING) <= 50_000
    if not is_zoned or abs(easting - false_easting) < _FURTHEST_M or not 0 <= found <= 120:
        return ""
    # Those may be true distances, far east in a wide country. Small ones are a local grid.
    if (expected, found) == (0, 1) or easting < 100_000:
        return ""
    if not found:
        fault = f"lack the zone prefix {expected}, which {crs.GetName()} expects"
    elif not expected:
        fault = f"begin with the zone prefix {found}, which {crs.GetName()} does not have"
    else:
        fault = f"begin with the zone prefix {found}, where {crs.GetName()} has {expected}"
    return f"The eastings {fault}. Set the CRS to {_right_crs(crs.ExportToWkt(), expected, found)}."


@cache
def _right_crs(wkt: str, expected: int, found: int) -> str:
    crs = osr.SpatialReference(wkt)
    crs.StripVertical()
    meridian = crs.GetProjParm(osr.SRS_PP_CENTRAL_MERIDIAN)
    # The prefix may be that of a zone nearby: in UTM, or in Gauss-Krüger's strips of 3° or 6°.
    if found and expected:
        meridian += (found - expected) * (3 if meridian == 3 * expected else 6)
    elif found:
        is_utm = crs.GetProjParm(osr.SRS_PP_SCALE_FACTOR) < 1
        meridians = [6 * found - 183] if is_utm else [3 * found, 6 * found - 3]
        nearest = min(meridians, key=lambda other: abs(other - meridian))
        meridian = nearest if abs(nearest - meridian) <= 12 else meridian
    crs.SetProjParm(osr.SRS_PP_CENTRAL_MERIDIAN, meridian)
    crs.SetProjParm(
        osr.SRS_PP_FALSE_EASTING, crs.GetProjParm(osr.SRS_PP_FALSE_EASTING) + (found - expected) * _MILLION
    )
    return _registered_name(crs, meridian) or f"a custom one with the PROJ string “{crs.ExportToProj4()}”"


def _registered_name(wanted: osr.SpatialReference, meridian: float) -> str:
    # The usual one has the shortest name, without a note on the order of its axes.
    for entry in sorted(osr.GetCRSInfoListFromDatabase("EPSG"), key=lambda entry: len(entry.name)):
        near = entry.west_lon_degree - 3 <= meridian <= entry.east_lon_degree + 3
        if near and entry.projection_method == "Transverse Mercator" and not entry.deprecated:
            crs = osr.SpatialReference()
            crs.ImportFromEPSG(int(entry.code))
            if _numbers(crs) == _numbers(wanted) and crs.IsSameGeogCS(wanted):
                return f"EPSG:{entry.code} ({entry.name})"
    return ""


def _numbers(crs: osr.SpatialReference) -> list[float]:
    names = (
        osr.SRS_PP_CENTRAL_MERIDIAN,
        osr.SRS_PP_LATITUDE_OF_ORIGIN,
        osr.SRS_PP_SCALE_FACTOR,
        osr.SRS_PP_FALSE_NORTHING,
    )
    prefix = crs.GetProjParm(osr.SRS_PP_FALSE_EASTING) // _MILLION
    return [prefix, crs.GetLinearUnits(), *(round(crs.GetProjParm(name), 7) for name in names)]
