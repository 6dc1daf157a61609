"""A layer's name, as near to the wanted one as its file's format allows."""

import re

_RESERVED_PREFIXES = ("gpkg", "vgpkg_", "sqlite_", "rtree_")
# Tables of the formats themselves, of GDAL and of QGIS.
_RESERVED_TABLES = (
    "geometry_columns",
    "spatial_ref_sys",
    "spatialite_history",
    "st_geometry_columns",
    "st_spatial_ref_sys",
    "ogr_empty_table",
    "layer_styles",
    "qgis_projects",
)
_REFUSED_AT_THE_START = tuple("`~!@#$%^&*()+-={}[]\\:\";'<>?,./")
_LONGEST_SHEET_NAME = 31


def fit_layer_name(name: str, suffix: str) -> str:
    suffix = suffix.lower()
    # QGIS ends a layer's name at a bar, and XML cannot hold control characters.
    name = re.sub(r"[|\x00-\x1f]", "_", name)
    if suffix in (".gpkg", ".sqlite"):
        refused = name.lower().startswith(_RESERVED_PREFIXES + _REFUSED_AT_THE_START)
        return f"layer_{name}" if refused or name.lower() in _RESERVED_TABLES else name
    if suffix in (".xlsx", ".ods"):
        return _sheet_name(name)
    if suffix in (".gml", ".kml"):
        # It becomes the name of an XML element.
        name = re.sub(r"[^\w.-]", "_", name)
        return name if name[0].isalpha() else f"layer_{name}"
    return name


def _sheet_name(name: str) -> str:
    """Excel offers to repair a workbook that breaks these rules. It counts in 16-bit characters."""
    name = re.sub(r"[\[\]:*?/\\]", "_", name)
    name = name.encode("utf-16-le")[: 2 * _LONGEST_SHEET_NAME].decode("utf-16-le", "ignore").strip("'")
    return f"{name}_1" if name.lower() in ("", "history") else name
