"""Showing a cluster map in the colours of its scene."""

from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from qgis.core import (
    QgsContrastEnhancement,
    QgsMapLayer,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsRasterLayer,
    QgsSingleBandGrayRenderer,
)
from qgis.PyQt.QtGui import QColor

from ....workflows.spectral.cluster_map import ClusterMap
from .styles import style_bands

_Stretch = tuple[int, float, float]  # a band, and its values for black and for full colour


def _stretch_of(band: int, enhancement: QgsContrastEnhancement | None) -> _Stretch:
    unstretched = QgsContrastEnhancement.ContrastEnhancementAlgorithm.NoEnhancement
    if enhancement is None or enhancement.contrastEnhancementAlgorithm() == unstretched:
        return band, 0, 255
    return band, enhancement.minimumValue(), enhancement.maximumValue()


@dataclass(frozen=True)
class SceneStyle:
    shown: tuple[_Stretch, ...]

    @classmethod
    def of(cls, layer: QgsRasterLayer) -> "SceneStyle":
        renderer = layer.renderer()
        if isinstance(renderer, QgsMultiBandColorRenderer):
            stretches = (
                renderer.redContrastEnhancement(),
                renderer.greenContrastEnhancement(),
                renderer.blueContrastEnhancement(),
            )
            pairs = list(
                zip((renderer.redBand(), renderer.greenBand(), renderer.blueBand()), stretches, strict=True)
            )
        elif isinstance(renderer, QgsSingleBandGrayRenderer):
            pairs = [(renderer.inputBand(), renderer.contrastEnhancement())]
        else:
            pairs = []
        return cls(tuple(_stretch_of(band, stretch) for band, stretch in pairs))

    def _on(self, result: ClusterMap) -> list[_Stretch]:
        """Where the scene shows a band that the map lacks, or has no stretch yet, the map has its own."""
        if self.shown and all(band in result.bands and np.isfinite(ends).all() for band, *ends in self.shown):
            return [(result.bands.index(band) + 1, least, most) for band, least, most in self.shown]
        ends = np.percentile(result.neurons[..., : 3 if len(result.bands) >= 3 else 1], (1, 99), (0, 1))
        return [(band, least, most) for band, (least, most) in enumerate(ends.T.tolist(), 1)]

    def apply(self, layer: QgsMapLayer | None, result: ClusterMap) -> None:
        style_bands(layer, self._on(result))

    def apply_to_clusters(self, layer: QgsMapLayer | None, result: ClusterMap) -> None:
        """Each pixel takes its neuron's colour."""
        if isinstance(layer, QgsRasterLayer):
            planes = [
                np.interp(result.neurons[..., band - 1].ravel(), ends, (0, 255))
                for band, *ends in self._on(result)
            ]
            red_green_blue = list(islice(cycle(planes), 3))  # one band gives grey
            colours = np.stack(red_green_blue, 1).astype(int).tolist()
            entries = [
                QgsPalettedRasterRenderer.Class(number, QColor(*colour), str(number))
                for number, colour in enumerate(colours, 1)
            ]
            layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, entries))
