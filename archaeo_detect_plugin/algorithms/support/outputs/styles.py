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
    QgsPalLayerSettings,
    QgsProcessingContext,
    QgsProcessingUtils,
    QgsProperty,
    QgsRasterLayer,
    QgsRenderContext,
    QgsRendererCategory,
    QgsSingleBandGrayRenderer,
    QgsSingleSymbolRenderer,
    QgsSymbol,
    QgsSymbolLayer,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor

from ....core.card import COLOURS, SiteClass
from ....core.verdicts import ACCEPTED, REJECTED, UNSURE, VERDICT_FIELD
from ....geo.raster.coverage import STATUSES


def result_layer(context: QgsProcessingContext, source: str | None) -> QgsMapLayer | None:
    """The layer that QGIS will show for a result. Files that it will not show stay unopened."""
    if not source or QgsApplication.platform() == "qgis_process":
        return None
    return QgsProcessingUtils.mapLayerFromString(source, context, context.willLoadLayerOnCompletion(source))


def style_by_category(
    layer: QgsMapLayer | None, field: str, colours: Mapping[str, str], others: bool = False
) -> None:
    """With `others`, a feature stays in sight when the user renames its class."""
    if isinstance(layer, QgsVectorLayer):
        points = layer.geometryType() == Qgis.GeometryType.Point
        categories = [
            QgsRendererCategory(value, _symbol(colour, points), value) for value, colour in colours.items()
        ]
        if others:
            categories.append(QgsRendererCategory("", _symbol("#ffffff", points), "other"))
        layer.setRenderer(QgsCategorizedSymbolRenderer(field, categories))


def show_verdicts(layer: QgsMapLayer) -> None:
    """Accepted objects get a thick outline, unsure ones a dashed one, and rejected ones turn grey."""
    renderer = layer.renderer() if isinstance(layer, QgsVectorLayer) else None
    if not isinstance(renderer, QgsCategorizedSymbolRenderer):
        return
    looks = {
        QgsSymbolLayer.Property.StrokeWidth: (ACCEPTED, "1.2"),
        QgsSymbolLayer.Property.StrokeStyle: (UNSURE, "'dash'"),
        QgsSymbolLayer.Property.StrokeColor: (REJECTED, "'#888888'"),
    }
    for symbol in renderer.symbols(QgsRenderContext()):
        for key, (verdict, look) in looks.items():
            if not symbol.symbolLayer(0).dataDefinedProperties().isActive(key):
                # The field may not be there yet. With NULL, QGIS would keep the last feature's look.
                rule = f"if(try(\"{VERDICT_FIELD}\") = '{verdict}', {look}, @value)"
                symbol.symbolLayer(0).setDataDefinedProperty(key, QgsProperty.fromExpression(rule))


def show_class(layer: QgsVectorLayer, name: str) -> None:
    """Add a category for the class if the style lacks one, or its objects would vanish from the map."""
    renderer = layer.renderer()
    if not isinstance(renderer, QgsCategorizedSymbolRenderer) or renderer.classAttribute() != "class":
        return
    if renderer.categoryIndexForValue(name) < 0:
        colour = COLOURS[::-1][len(renderer.categories()) % len(COLOURS)]
        points = layer.geometryType() == Qgis.GeometryType.Point
        renderer.addCategory(QgsRendererCategory(name, _symbol(colour, points), name))
        show_verdicts(layer)
        # The legend follows only a new renderer.
        layer.setRenderer(renderer.clone())


def style_named_points(layer: QgsMapLayer | None) -> None:
    if isinstance(layer, QgsVectorLayer) and layer.isSpatial():
        layer.setRenderer(QgsSingleSymbolRenderer(_symbol("#e6194b", point=True)))
        labels = QgsPalLayerSettings()
        labels.fieldName = "name"
        layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
        layer.setLabelsEnabled(True)


def style_coverage(layer: QgsMapLayer | None) -> None:
    """Without outlines, which would show the blocks. Searched ground stays nearly clear."""
    if isinstance(layer, QgsVectorLayer):
        colours = "60,180,75,25", "31,120,255,130", "120,120,120,150", "230,25,75,170"
        unfit = "0,100,0,170", "145,30,180,170", "245,130,48,170"
        categories = [
            QgsRendererCategory(
                status, QgsFillSymbol.createSimple({"color": colour, "outline_style": "no"}), status
            )
            for status, colour in zip(STATUSES, (*colours, *unfit), strict=True)
        ]
        layer.setRenderer(QgsCategorizedSymbolRenderer("status", categories))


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


def style_stretched(layer: QgsMapLayer | None, black: float, white: float) -> None:
    """QGIS's own stretch would go by the extremes, or blow up the noise of empty ground."""
    if isinstance(layer, QgsRasterLayer):
        style_bands(layer, [(band + 1, black, white) for band in range(min(3, layer.bandCount()))])


def style_bands(layer: QgsMapLayer | None, shown: Sequence[tuple[int, float, float]]) -> None:
    """One band as grey, or more as red, green and blue. Each comes with its values for black and white."""
    if not isinstance(layer, QgsRasterLayer):
        return
    if len(shown) == 1:
        band, black, white = shown[0]
        grey = QgsSingleBandGrayRenderer(layer.dataProvider(), band)
        grey.setContrastEnhancement(_stretch(black, white))
        if black > white:
            grey.setGradient(QgsSingleBandGrayRenderer.Gradient.WhiteToBlack)
        layer.setRenderer(grey)
        return
    red, green, blue = [*(band for band, _, _ in shown), -1][:3]
    colours = QgsMultiBandColorRenderer(layer.dataProvider(), red, green, blue)
    # Not through the constructor: in QGIS 3.40 it leaves them to Python too, which crashes QGIS.
    setters = (
        colours.setRedContrastEnhancement,
        colours.setGreenContrastEnhancement,
        colours.setBlueContrastEnhancement,
    )
    for setter, (_, black, white) in zip(setters, shown, strict=False):
        setter(_stretch(black, white))
    layer.setRenderer(colours)


def _stretch(*ends: float) -> QgsContrastEnhancement:
    enhancement = QgsContrastEnhancement(Qgis.DataType.Float32)
    enhancement.setContrastEnhancementAlgorithm(
        QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
    )
    enhancement.setMinimumValue(min(ends))
    enhancement.setMaximumValue(max(ends))
    return enhancement
