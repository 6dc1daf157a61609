"""Guessing which raster the user wants to search."""

from pathlib import Path

from qgis.core import Qgis, QgsProject, QgsRasterLayer, QgsSingleBandGrayRenderer
from qgis.gui import QgsMapCanvas

from ...algorithms.support.inputs.layer_files import file_of

# Neighbouring tiles may share a margin.
_MOST_OVERLAP = 0.25


def likely_raster(canvas: QgsMapCanvas) -> QgsRasterLayer | None:
    """The one that the user sees. If that is a grey picture, such as a hillshade, the heights under it."""
    settings = canvas.mapSettings()
    in_view = [
        raster
        for raster in _rasters()
        if settings.layerExtentToOutputExtent(raster, raster.extent()).intersects(canvas.extent())
    ]
    shown = QgsProject.instance().layerTreeRoot().checkedLayers()
    rasters = sorted(in_view or _rasters(), key=lambda raster: raster not in shown)
    if not rasters:
        return None
    top = rasters[0]
    if _is_picture(top) and isinstance(top.renderer(), QgsSingleBandGrayRenderer):
        return next((raster for raster in rasters if not _is_picture(raster)), top)
    return top


def folder_of_tiles(raster: QgsRasterLayer) -> Path | None:
    """The raster's folder, if a tile from there lies next to it on the map."""
    path = file_of(raster)
    for other in _rasters():
        other_path = file_of(other)
        if path and other_path and other_path.parent == path.parent and _are_neighbours(raster, other):
            return path.parent
    return None


def _are_neighbours(first: QgsRasterLayer, second: QgsRasterLayer) -> bool:
    box, other_box = first.extent(), second.extent()
    return (
        first.crs() == second.crs()
        and _is_picture(first) == _is_picture(second)
        and box.buffered(first.rasterUnitsPerPixelX()).intersects(other_box)
        and box.intersect(other_box).area() < _MOST_OVERLAP * min(box.area(), other_box.area())
    )


def _rasters() -> list[QgsRasterLayer]:
    """From the top down."""
    return [
        layer
        for layer in QgsProject.instance().layerTreeRoot().layerOrder()
        if isinstance(layer, QgsRasterLayer) and layer.isValid() and layer.providerType() == "gdal"
    ]


def _is_picture(raster: QgsRasterLayer) -> bool:
    return raster.dataProvider().dataType(1) == Qgis.DataType.Byte
