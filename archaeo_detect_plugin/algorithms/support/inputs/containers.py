"""Files that hold several layers or rasters, of which the user must choose one."""

import os
import re
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import QgsProviderRegistry, QgsVectorLayer

from ....core.inventory import listed
from ....geo.vector.files.geopackage import layer_names


def uri_parts(layer: QgsVectorLayer) -> dict[str, Any]:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())


def gdal_path(parts: dict[str, Any]) -> str:
    """The file that these parts of a URI name, as GDAL opens it: it may lie in an archive."""
    return "".join(parts.get(key) or "" for key in ("vsiPrefix", "path", "vsiSuffix"))


def layers_meant(layer: QgsVectorLayer) -> list[str]:
    """The names in its file that the layer's source may stand for. The one that QGIS has opened is first."""
    parts = uri_parts(layer)
    if parts.get("layerName"):
        return [parts["layerName"]]
    if layer.providerType() != "ogr" or not parts.get("path"):
        return []
    names = _all_layers(parts)
    if isinstance(parts.get("layerId"), int):
        return names[parts["layerId"] :][:1]
    # A later result counts even if it is empty: that run found nothing.
    return list(dict.fromkeys([*names[:1], *layer_names(Path(gdal_path(parts))), *later_results(layer)]))


def later_results(layer: QgsVectorLayer) -> list[str]:
    """Layers such as sites_2, which a run writes beside sites where it must not replace that."""
    parts = uri_parts(layer)
    if layer.providerType() != "ogr" or not parts.get("path"):
        return []
    names, stem = _all_layers(parts), Path(parts["path"]).stem
    numbers = {stem.lower(): 1}
    for name in names:
        if numbered := re.fullmatch(rf"{re.escape(stem)}_(\d\d?)", name, re.IGNORECASE):
            numbers[name.lower()] = int(numbered[1])
    opened = parts.get("layerName") or names[parts.get("layerId") or 0]
    if opened.lower() not in numbers:
        return []
    return [name for name in names if numbers.get(name.lower(), 0) > numbers[opened.lower()]]


def several_rasters(value: object) -> str:
    """How to choose, if this is the path of such a file. QGIS opens it as nothing, or as its first."""
    # Path.exists raises for text that is too long to be a path.
    if not isinstance(value, str) or not os.path.exists(value):  # noqa: PTH110
        return ""
    found = QgsProviderRegistry.instance().providerMetadata("gdal").querySublayers(value)
    # A scan may have a thumbnail as its second page.
    rasters = [entry for entry in found if not entry.uri().startswith("GTIFF_DIR") or _is_placed(entry.uri())]
    if len(rasters) < 2:
        return ""
    names = [entry.name().replace(value, Path(value).name) for entry in rasters]
    return (
        f"{Path(value).name} holds several rasters ({listed(names)}). Add the one you want to QGIS and "
        f"choose that layer, or name it, as in {rasters[0].uri()}"
    )


def _is_placed(uri: str) -> bool:
    return gdal.OpenEx(uri, gdal.OF_RASTER).GetGeoTransform(can_return_null=True) is not None


def _all_layers(parts: dict[str, Any]) -> list[str]:
    dataset = gdal.OpenEx(gdal_path(parts), gdal.OF_VECTOR)
    return [dataset.GetLayer(index).GetName() for index in range(dataset.GetLayerCount())]
