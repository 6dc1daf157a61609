"""A candidate's pictures and profiles."""

import math

import numpy as np
from qgis.PyQt.QtCore import QPointF, QRectF, QSize, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPen, QPolygonF
from qgis.PyQt.QtWidgets import QSizePolicy, QWidget

from ...workflows.shared.thumbnails import Thumbnail, round_length

_GAP = 3
_PROFILE_SHARE = 0.24
_PROFILE_LINES = (("#e03030", Qt.PenStyle.SolidLine), ("#2080e0", Qt.PenStyle.DashLine))
_LEFT_TOP = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignTop


class ThumbnailView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shown: Thumbnail | str = ""
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(200, 160)

    def sizeHint(self) -> QSize:
        return QSize(380, 500)

    def show_thumbnail(self, thumbnail: Thumbnail | str) -> None:
        """Or the reason why there is none."""
        self.shown = thumbnail
        self.update()

    def paintEvent(self, event: object) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            if isinstance(self.shown, str):
                painter.drawText(
                    self.rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self.shown
                )
            else:
                self._paint(painter, self.shown)

    def _paint(self, painter: QPainter, thumbnail: Thumbnail) -> None:
        count = len(thumbnail.pictures)
        room = self.height() * (1 - _PROFILE_SHARE) if thumbnail.profiles else self.height()
        # The number of columns that gives the largest pictures.
        side, columns = max(
            (min(self.width() / across, room / math.ceil(count / across)), across) for across in (1, 2, 4)
        )
        left, box = (self.width() - side * min(count, columns)) / 2, QRectF()
        for number, (title, pixels) in enumerate(thumbnail.pictures.items()):
            box = QRectF(left + number % columns * side, number // columns * side, side - _GAP, side - _GAP)
            data = np.moveaxis(pixels, 0, -1).tobytes()
            _, height, width = pixels.shape
            painter.drawImage(box, QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888))
            _label(painter, box.topLeft(), title)
        # Only on the last, since an outline makes the eye see what it expects.
        painter.setClipRect(box)
        painter.setPen(QPen(QColor("#e6194b"), 1.2))
        for ring in thumbnail.outlines:
            painter.drawPolyline(_line(ring, box))
        painter.setClipping(False)
        metres = round_length(thumbnail.side_m / 3)
        bar = QRectF(box.left() + 4, box.bottom() - 7, box.width() * metres / thumbnail.side_m, 3)
        painter.fillRect(bar.adjusted(-1, -1, 1, 1), QColor("white"))
        painter.fillRect(bar, QColor("black"))
        _label(painter, bar.topLeft() - QPointF(1, painter.fontMetrics().height() + 2), f"{metres:g} m")
        if thumbnail.profiles:
            top = box.bottom() + 2 * _GAP
            self._paint_profiles(
                painter, thumbnail, QRectF(0, top, self.width() - 1, min(self.height() - top - 1, 180))
            )

    def _paint_profiles(self, painter: QPainter, thumbnail: Thumbnail, area: QRectF) -> None:
        (low, high), metrics = thumbnail.height_range, painter.fontMetrics()
        box = area.adjusted(metrics.horizontalAdvance(f"{high:.1f} m") + 8, 0, 0, -metrics.height() - 2)
        axis = QRectF(area.topLeft(), box.bottomLeft())
        painter.setPen(self.palette().text().color())
        painter.drawText(axis, _LEFT_TOP, f"{high:.1f} m")
        painter.drawText(axis, Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignBottom, f"{low:.1f} m")
        painter.drawText(
            area, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignBottom, f"{thumbnail.side_m:.0f} m"
        )
        painter.setPen(self.palette().mid().color())
        painter.drawRect(box)
        legend = QRectF(box.bottomLeft(), area.bottomRight())
        for title, (colour, style) in zip(thumbnail.profiles, _PROFILE_LINES, strict=False):
            painter.setPen(QPen(QColor(colour), 1.6, style))
            for run in thumbnail.profile_runs(title):
                painter.drawPolyline(_line(run, box))
            painter.drawText(legend, _LEFT_TOP, title)
            legend.setLeft(legend.left() + metrics.horizontalAdvance(title) + 12)


def _line(shares: np.ndarray, box: QRectF) -> QPolygonF:
    points = shares * (box.width(), box.height()) + (box.left(), box.top())
    return QPolygonF([QPointF(x, y) for x, y in points.tolist()])


def _label(painter: QPainter, corner: QPointF, text: str) -> None:
    metrics = painter.fontMetrics()
    box = QRectF(corner.x(), corner.y(), metrics.horizontalAdvance(text) + 6, metrics.height())
    painter.fillRect(box, QColor(255, 255, 255, 190))
    painter.setPen(QColor("black"))
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
