"""How results look when they load."""

from collections.abc import Mapping, Sequence

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsCategorizedSymbolRenderer,
    QgsContrastEnhancement,
    QgsFillSymbol,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsRendererCategory,
    QgsSingleBandGrayRenderer,
    QgsSymbol,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ..core.card import SiteClass


def result_layer(context: QgsProcessingContext, source: str | None) -> QgsMapLayer | None:
    """The layer that QGIS will show for a result. Files that it will not show stay unopened."""
    if not source or QgsApplication.platform() == "qgis_process":
        return None
    return QgsProcessingUtils.mapLayerFromString(source, context, context.willLoadLayerOnCompletion(source))


def style_by_category(layer: QgsMapLayer | None, field: str, colours: Mapping[str, str]) -> None:
    if isinstance(layer, QgsVectorLayer):
        points = layer.geometryType() == Qgis.GeometryType.Point
        categories = [
            QgsRendererCategory(value, _symbol(colour, points), value) for value, colour in colours.items()
        ]
        layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))


def _symbol(colour: str, point: bool) -> QgsSymbol:
    """Mostly outline, so that the relief inside can still be judged."""
    fill = QColor(colour)
    fill.setAlpha(40)
    look = {"color": fill.name(QColor.NameFormat.HexArgb), "outline_color": colour, "outline_width": "0.6"}
    symbol = (
        QgsMarkerSymbol.createSimple({**look, "size": "4"}) if point else QgsFillSymbol.createSimple(look)
    )
    symbol.setColor(fill)
    return symbol


def style_class_raster(layer: QgsMapLayer | None, classes: Sequence[SiteClass]) -> None:
    if isinstance(layer, QgsRasterLayer):
        entries = [
            QgsPalettedRasterRenderer.Class(number, QColor(entry.colour), entry.name)
            for number, entry in enumerate(classes, 1)
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries))


def style_probabilities(layer: QgsMapLayer | None) -> None:
    """Stretched from 0 to 1. QGIS's own stretch would blow up the noise of empty ground."""
    if not isinstance(layer, QgsRasterLayer):
        return

    def stretch() -> QgsContrastEnhancement:
        enhancement = QgsContrastEnhancement(Qgis.DataType.Float32)
        enhancement.setContrastEnhancementAlgorithm(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        )
        enhancement.setMinimumValue(0)
        enhancement.setMaximumValue(1)
        return enhancement

    if layer.bandCount() == 1:
        grey = QgsSingleBandGrayRenderer(layer.dataProvider(), 1)
        grey.setContrastEnhancement(stretch())
        layer.setRenderer(grey)
    else:
        colours = QgsMultiBandColorRenderer(layer.dataProvider(), 1, 2, 3 if layer.bandCount() > 2 else -1)
        # Not through the constructor: in QGIS 3.40 it leaves them to Python too, which crashes QGIS.
        colours.setRedContrastEnhancement(stretch())
        colours.setGreenContrastEnhancement(stretch())
        colours.setBlueContrastEnhancement(stretch())
        layer.setRenderer(colours)
