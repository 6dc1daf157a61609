"""`make demo`: detect through qgis_process from the zip, and draw the result over a hillshade."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsHillshadeRenderer,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QSize, Qt

from archaeo_detect_plugin.algorithms.support.outputs.styles import style_by_category
from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL
from benchmarks.timed_profile import TimedProfile
from tests import landscape


def hillshade(path: Path) -> QgsRasterLayer:
    layer = QgsRasterLayer(str(path), path.stem)
    renderer = QgsHillshadeRenderer(layer.dataProvider(), 1, 315, 40)
    renderer.setZFactor(2 / 111_000 if layer.crs().isGeographic() else 2)
    layer.setRenderer(renderer)
    layer.dataProvider().enableProviderResampling(True)
    layer.dataProvider().setZoomedInResamplingMethod(layer.dataProvider().ResamplingMethod.Cubic)
    layer.dataProvider().setZoomedOutResamplingMethod(layer.dataProvider().ResamplingMethod.Bilinear)
    layer.setResamplingStage(Qgis.RasterResamplingStage.Provider)
    return layer


def draw(dtm: Path, detections: str, picture: Path) -> None:
    terrain, found = hillshade(dtm), QgsVectorLayer(detections)
    style_by_category(
        found, "class", {entry.name: entry.colour for entry in read_card(BUNDLED_MODEL).classes}
    )
    settings, extent = QgsMapSettings(), terrain.extent()
    settings.setLayers([found, terrain])
    settings.setDestinationCrs(terrain.crs())
    settings.setExtent(extent)
    shape = QSize(round(1e6 * extent.width() / extent.height()), 10**6)
    settings.setOutputSize(
        shape.scaled(1600, 1600, Qt.AspectRatioMode.KeepAspectRatio).expandedTo(QSize(16, 16))
    )
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    job.renderedImage().save(str(picture))


def main() -> None:
    folder = Path("build/demo").absolute()
    folder.mkdir(parents=True, exist_ok=True)
    dtm = (
        Path(sys.argv[1]).expanduser().absolute()
        if sys.argv[1:]
        else landscape.write_raster(folder / "landscape.tif", landscape.heights())
    )
    with TemporaryDirectory() as profile:
        run = TimedProfile(Path(profile)).run("detect", INPUT=dtm, OUTPUT=folder / "detections.gpkg")
        application = QgsApplication([], False, profile)
        application.initQgis()
        draw(dtm, run.results["OUTPUT"], folder / "detections.png")
        application.exitQgis()
    print(*run.log, sep="\n")
    print("Polygons: build/demo/detections.gpkg")
    print("Picture:  build/demo/detections.png (barrows red, kilns orange, craters blue)")


if __name__ == "__main__":
    main()
