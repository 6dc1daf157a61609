"""How long the review panel takes to show the next candidate, in a layer of 100,000."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
from osgeo import gdal, ogr

from archaeo_detect_plugin.geo.vector.hits import point

from .mosaics import terrain_tiles, write_mosaic
from .timed_profile import TimedProfile

_CANDIDATES, _KEYS, _LOOKING_S = 100_000, 60, 0.3


def latency(profile: TimedProfile, data: Path, results: Path) -> None:
    # Late, since no other part needs Qt in this process.
    from qgis.core import QgsApplication, QgsProject, QgsRasterLayer, QgsVectorLayer
    from qgis.gui import QgsMapCanvas
    from qgis.PyQt.QtTest import QTest

    from archaeo_detect_plugin.gui.review.panel import ReviewPanel

    application = QgsApplication([], True, str(profile.folder))
    application.initQgis()
    stalls: list[float] = []

    def seconds_until(action: Callable[[], object], done: Callable[[], object]) -> float:
        start = last = time.perf_counter()
        action()
        while True:
            application.processEvents()
            stalls.append((now := time.perf_counter()) - last)
            if done():
                return now - start
            last = now
            time.sleep(0.002)

    with TemporaryDirectory(dir=results) as name:
        raster = write_mosaic(Path(name, "dtm.tif"), terrain_tiles(data), 4, 4, 0.5)
        layers = [QgsVectorLayer(str(_candidates(raster))), QgsRasterLayer(str(raster))]
        QgsProject.instance().addMapLayers(layers)
        canvas = QgsMapCanvas()
        canvas.setLayers(layers)
        canvas.show()
        panel = ReviewPanel(
            SimpleNamespace(mainWindow=lambda: None, mapCanvas=lambda: canvas, activeLayer=lambda: None)
        )
        panel.show()

        def is_shown() -> bool:
            return not isinstance(panel.candidate_page.view.shown, str)

        first, waits = seconds_until(panel.start_page.start.click, is_shown), []
        for _ in range(_KEYS):
            until = time.perf_counter() + _LOOKING_S
            seconds_until(lambda: None, lambda until=until: time.perf_counter() > until)  # type: ignore[misc]
            waits.append(seconds_until(lambda: QTest.keyClicks(panel.candidate_page, "r"), is_shown))
        print(
            f"{_CANDIDATES:,} candidates: the first shows after {first:.1f} s. After each of {_KEYS} keys, "
            f"the next shows in {1000 * np.median(waits):.0f} ms, and {1000 * max(waits):.0f} at most "
            f"(target: 200). The window's longest stall is {1000 * max(stalls):.0f} ms."
        )
        panel.close()
        QgsProject.instance().clear()


def _candidates(raster: Path) -> Path:
    rng, path = np.random.default_rng(0), raster.with_suffix(".gpkg")
    with gdal.Open(str(raster)) as dtm, ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as file:
        layer = file.CreateLayer("found", dtm.GetSpatialRef(), ogr.wkbPolygon)
        layer.CreateFields([ogr.FieldDefn("class"), ogr.FieldDefn("confidence", ogr.OFTReal)])
        layer.StartTransaction()
        for cell in rng.uniform(0, dtm.RasterXSize, (_CANDIDATES, 2)):
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(
                point(*gdal.ApplyGeoTransform(dtm.GetGeoTransform(), *cell)).Buffer(rng.uniform(3, 12), 8)
            )
            feature["class"], feature["confidence"] = "barrow", rng.random()
            layer.CreateFeature(feature)
        layer.CommitTransaction()
    return path
