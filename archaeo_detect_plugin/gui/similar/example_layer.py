"""The examples that the user has clicked. They are a layer on the map."""

from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsPalLayerSettings,
    QgsPointXY,
    QgsProject,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)

from ...algorithms.support.inputs.vector_sources import plain
from ...algorithms.support.outputs.styles import style_by_category
from ...algorithms.support.parameters import crs_text
from ...core.inventory import BACKGROUND_CLASS, ONLY_CLASS
from ...geo.metres import MetricPlane
from ...geo.raster.source import parse_crs
from ...geo.vector.hits import point
from ..review.layer_storage import move_to, save_copy

_FIELDS = "field=class:string&field=radius_m:double"
_IS_OURS = "archaeo_detect/examples"
_SITE_COLOUR, _COUNTER_COLOUR = "#00e5ff", "#ff00ff"
# A search's messages count the examples from 1, whichever have been removed.
_NUMBER = "array_find(array_agg($id), $id) + 1"


class Mark(NamedTuple):
    """`radius_m` is None for a shape that the user has added with QGIS's own tools."""

    centre: QgsPointXY
    class_name: str
    radius_m: float | None


def find_layer() -> QgsVectorLayer | None:
    for layer in QgsProject.instance().mapLayers().values():
        if isinstance(layer, QgsVectorLayer) and layer.isValid() and layer.customProperty(_IS_OURS):
            return layer
    return None


def scratch_layer(geometry_type: str, crs: QgsCoordinateReferenceSystem) -> QgsVectorLayer:
    options = QgsVectorLayer.LayerOptions()
    options.skipCrsValidation = True
    layer = QgsVectorLayer(f"{geometry_type}?{_FIELDS}", "Examples", "memory", options)
    layer.setCrs(crs)
    return layer


def new_layer(crs: QgsCoordinateReferenceSystem) -> QgsVectorLayer:
    layer = scratch_layer("Polygon", crs)
    layer.setCustomProperty(_IS_OURS, True)
    style_by_category(
        layer,
        f"if(\"class\" = '{BACKGROUND_CLASS}', 'counter-example', 'example')",
        {"example": _SITE_COLOUR, "counter-example": _COUNTER_COLOUR},
    )
    labels = QgsPalLayerSettings()
    labels.fieldName, labels.isExpression = _NUMBER, True
    text = labels.format()
    text.buffer().setEnabled(True)
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
    add_on_top(layer)
    return layer


def keep_beside(layer: QgsVectorLayer, candidates: Path) -> None:
    """In a file of their own, so that the candidates' file holds only one layer to score."""
    # Moving would drop unsaved edits, and whatever a filter hides.
    if layer.providerType() != "memory" or layer.isEditable() or layer.subsetString():
        return
    endings = chain([""], (f"_{number}" for number in count(2)))
    names = (candidates.with_name(f"{candidates.stem}_examples{ending}.gpkg") for ending in endings)
    path = next(name for name in names if not name.exists())
    save_copy(layer, path)
    move_to(layer, path)


def add_on_top(layer: QgsVectorLayer) -> None:
    """QGIS would put it beside the active layer, which may be under a raster."""
    QgsProject.instance().addMapLayer(layer, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)


def marks_of(layer: QgsVectorLayer | None) -> list[Mark]:
    return [
        Mark(row.geometry().centroid().asPoint(), plain(row["class"]) or ONLY_CLASS, plain(row["radius_m"]))
        for row in ([] if layer is None else layer.getFeatures())
        if not row.geometry().isEmpty()
    ]


def distance_m(crs: QgsCoordinateReferenceSystem, start: QgsPointXY, end: QgsPointXY) -> float:
    plane = _plane_at(crs, start)
    return plane.to_metres(point(start.x(), start.y())).Distance(plane.to_metres(point(end.x(), end.y())))


def add_circle(layer: QgsVectorLayer, centre: QgsPointXY, radius_m: float, class_name: str) -> None:
    """It replaces the example that was there, so a second click corrects the first."""
    remove_at(layer, centre)
    plane = _plane_at(layer.crs(), centre)
    circle = plane.from_metres(plane.to_metres(point(centre.x(), centre.y())).Buffer(radius_m, 8))
    row = QgsFeature(layer.dataProvider().fields())
    row.setGeometry(QgsGeometry.fromWkt(circle.ExportToWkt()))
    row["class"], row["radius_m"] = class_name, radius_m
    layer.dataProvider().addFeatures([row])
    _redraw(layer)


def remove_at(layer: QgsVectorLayer, place: QgsPointXY) -> None:
    under = [row.id() for row in layer.getFeatures() if row.geometry().contains(place)]
    layer.dataProvider().deleteFeatures(under[-1:])
    _redraw(layer)


def remove_last(layer: QgsVectorLayer) -> None:
    layer.dataProvider().deleteFeatures(sorted(layer.allFeatureIds())[-1:])
    _redraw(layer)


def _plane_at(crs: QgsCoordinateReferenceSystem, centre: QgsPointXY) -> MetricPlane:
    return MetricPlane(parse_crs(crs_text(crs)), (centre.x(), centre.y()))


def _redraw(layer: QgsVectorLayer) -> None:
    layer.updateExtents()
    layer.triggerRepaint()
