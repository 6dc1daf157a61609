"""The panels on the map: showing a candidate, and pointing at a site."""

from qgis.core import Qgis, QgsGeometry, QgsPointXY, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor

_WIDTHS_SHOWN = 10
_LEAST_DRAG_PIXELS = 5
_POINT_SCALE = 1500


class Spotlight:
    def __init__(self, canvas: QgsMapCanvas) -> None:
        self._canvas = canvas
        self._band: QgsRubberBand | None = None

    def show(self, geometry: QgsGeometry, layer: QgsVectorLayer) -> None:
        self.clear()
        if geometry.isEmpty():
            return
        self._band = _band(self._canvas)
        self._band.setToGeometry(geometry, layer.crs())
        box = QgsRectangle(
            self._canvas.mapSettings().layerExtentToOutputExtent(layer, geometry.boundingBox())
        )
        if geometry.type() == Qgis.GeometryType.Point:
            self._canvas.setCenter(box.center())
            self._canvas.zoomScale(_POINT_SCALE)
        else:
            box.scale(_WIDTHS_SHOWN)
            self._canvas.setExtent(box)
        self._canvas.refresh()

    def clear(self) -> None:
        if self._band:
            self._canvas.scene().removeItem(self._band)
        self._band = None


class SiteTool(QgsMapTool):
    """A click gives a centre, and a drag also a point on the rim. A right click gives up."""

    picked = pyqtSignal(QgsPointXY, QgsPointXY)
    ended = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._centre: QgsPointXY | None = None
        self._band: QgsRubberBand | None = None
        self._earlier_tool: QgsMapTool | None = None

    @property
    def is_in_use(self) -> bool:
        return self.canvas().mapTool() is self

    def take(self) -> None:
        if not self.is_in_use:
            self._earlier_tool = self.canvas().mapTool()
            self.canvas().setMapTool(self)

    def put_away(self) -> None:
        """The user gets back the tool that they had before."""
        if self.is_in_use:
            self.canvas().unsetMapTool(self)
            if self._earlier_tool:
                self.canvas().setMapTool(self._earlier_tool)

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._centre, self._band = event.mapPoint(), _band(self.canvas())

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._centre is not None:
            circle = QgsGeometry.fromPointXY(self._centre).buffer(self._centre.distance(event.mapPoint()), 8)
            self._band.setToGeometry(circle, None)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        centre, self._centre = self._centre, None
        if centre is not None:
            self.canvas().scene().removeItem(self._band)
            dragged = (
                centre.distance(event.mapPoint()) > _LEAST_DRAG_PIXELS * self.canvas().mapUnitsPerPixel()
            )
            self.picked.emit(centre, event.mapPoint() if dragged else centre)
        self.ended.emit()


def _band(canvas: QgsMapCanvas) -> QgsRubberBand:
    band = QgsRubberBand(canvas, Qgis.GeometryType.Polygon)
    band.setStrokeColor(QColor("#ffe119"))
    band.setFillColor(QColor(0, 0, 0, 0))
    band.setWidth(2)
    return band
