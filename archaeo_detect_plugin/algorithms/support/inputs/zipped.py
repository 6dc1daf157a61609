"""The vector layer inside a zip file, as registers hand them out."""

from pathlib import Path, PurePosixPath
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsProcessingFeatureSourceDefinition,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ....core.errors import UserError
from ....core.inventory import listed
from .kml_folders import KML_FORMATS

_WITH_SHAPES = (
    ".shp",
    ".gpkg",
    ".sqlite",
    ".gdb",
    ".geojson",
    ".json",
    ".gml",
    ".fgb",
    ".gpx",
    ".tab",
    ".mif",
)
_TABLES = (".csv", ".xlsx", ".xls", ".ods")


def zip_named_by(value: Any) -> tuple[Path, str] | None:
    """The zip file that a parameter's value is the path of, and the layer that it names, if any."""
    if isinstance(value, QgsProcessingFeatureSourceDefinition):
        value = value.source.staticValue()
    if not isinstance(value, str):
        return None
    file, _, layer_name = value.partition("|layername=")
    path = Path(file).absolute()
    return (path, layer_name) if path.suffix.lower() == ".zip" and path.is_file() else None


def layer_in_zip(path: Path, chosen: str) -> QgsVectorLayer:
    """The chosen layer, or the only one. Tables beside a layer of shapes are taken to describe it."""
    layers = _layers(path)
    if chosen:
        wanted = [name for name in layers if name.lower() == chosen.lower()]
    else:
        wanted = [name for name, layer in layers.items() if layer.isSpatial()] or list(layers)
    if len(wanted) == 1:
        return layers[wanted[0]]
    if not layers:
        raise UserError(
            f"{path.name} holds no layer or table that QGIS can open. A shapefile needs its .shp, .shx and "
            ".dbf files, and the zip must have no password."
        )
    names = wanted or list(layers)
    problem = f"has no layer “{chosen}”, but others" if chosen else "holds several layers"
    raise UserError(
        f"{path.name} {problem} ({listed(names)}). Name one, as in {path.name}|layername={names[0]}, or "
        "merge them."
    )


def _layers(path: Path) -> dict[str, QgsVectorLayer]:
    """By their names; where two share one, by their files too."""
    found = []
    for member in _members(path):
        file = f"/vsizip/{path.as_posix()}/{member}"
        if member.suffix.lower() in KML_FORMATS:  # its folders belong together
            found.append((member, QgsVectorLayer(file, member.stem, "ogr")))
            continue
        for sublayer in QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(file):
            name = member.stem if sublayer.name() == member.name else sublayer.name()
            if name != "layer_styles":
                found.append((member, QgsVectorLayer(sublayer.uri(), name, "ogr")))
    found = [(member, layer) for member, layer in found if layer.isValid() and layer.featureCount() != 0]
    names = [layer.name() for _, layer in found]
    return {
        layer.name() if names.count(layer.name()) == 1 else f"{member}/{layer.name()}": layer
        for member, layer in found
    }


def _members(path: Path) -> list[PurePosixPath]:
    members = set()
    for name in gdal.ReadDirRecursive(f"/vsizip/{path.as_posix()}") or ():
        member = PurePosixPath(name)
        is_hidden_twin = member.name.startswith("._")  # macOS adds one for each file
        if member.suffix.lower() in (*_WITH_SHAPES, *KML_FORMATS, *_TABLES) and not is_hidden_twin:
            members.add(member)
    return sorted(members)
