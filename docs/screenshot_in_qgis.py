"""The part of `make screenshot` that runs inside QGIS."""

import os
from pathlib import Path
from typing import Any

import processing
import qgis.utils
from qgis.core import QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QTabWidget, QTreeView

from docs.demo import hillshade
from docs.pictures import relief_picture, spectral_pictures
from tests.clean_profile import ROOT

iface: Any = qgis.utils.iface
window = iface.mainWindow()
dialogs: list[Any] = []
extents: list[QgsRectangle] = []
DATA = Path(os.environ["SCREENSHOT_DATA"])
FOLDER = Path(os.environ["QGIS_CUSTOM_CONFIG_PATH"])
DTM = DATA / "broborg" / "dtm.tif"


def press_run() -> None:
    window.setGeometry(0, 0, 1700, 1000)
    iface.setActiveLayer(QgsProject.instance().addMapLayer(hillshade(DTM)))
    window.findChild(QDockWidget, "Browser").hide()
    toolbox = window.findChild(QDockWidget, "ProcessingToolbox")
    toolbox.show()
    toolbox.searchBox.setText("archaeology")
    toolbox.findChild(QTreeView).expandAll()
    dialog = processing.createAlgorithmDialog(
        "archaeo:detect", {"THRESHOLD": 0.5, "OUTPUT": str(FOLDER / "sites.gpkg")}
    )
    dialogs.append(dialog)
    dialog.setGeometry(940, 350, 760, 620)
    dialog.show()
    dialog.algorithmFinished.connect(lambda *_: QTimer.singleShot(500, zoom_to_the_best))
    dialog.runButton().click()


def zoom_to_the_best() -> None:
    found = iface.activeLayer()
    centres = [feature.geometry().centroid().asPoint() for feature in found.getFeatures()]
    busiest = max(centres, key=lambda centre: sum(centre.distance(other) < 220 for other in centres))
    x, y = busiest.x() + 150, busiest.y()
    extents.append(QgsRectangle(x - 380, y - 280, x + 380, y + 280))
    iface.mapCanvas().setExtent(extents[0])
    iface.mapCanvas().refresh()
    iface.messageBar().clearWidgets()
    dialogs[0].setParameters({"OUTPUT": "sites.gpkg"})  # without the scratch folder
    dialogs[0].findChild(QTabWidget).setCurrentIndex(0)
    QTimer.singleShot(3000, photograph)


def photograph() -> None:
    save_window("screenshot.jpg")
    dialogs[0].hide()
    menu = qgis.utils.plugins["archaeo_detect_plugin"].menu
    menu.review.trigger()
    menu.panel.start_page.start.click()
    QTimer.singleShot(5000, lambda: review(menu.panel))


def review(panel: Any) -> None:
    QTest.keyClicks(panel.candidate_page, "a")
    QTimer.singleShot(2500, lambda: leave(panel))


def leave(panel: Any) -> None:
    save_window("review.jpg")
    given = {"INPUT": panel.review.layer, "RASTER": str(DTM), "COUNT": 12, "OUTPUT": "TEMPORARY_OUTPUT"}
    processing.run("archaeo:fieldlist", {**given, "REPORT": str(FOLDER / "catalogue.html")})
    panel.close()
    relief_picture(DTM, extents[0])
    spectral_pictures(DATA / "landsat-tm" / "tm.tif")
    # Quitting would ask whether to save the project.
    os._exit(0)


def save_window(name: str) -> None:
    QApplication.primaryScreen().grabWindow(0).save(str(ROOT / "docs" / name), quality=85)


QTimer.singleShot(2000, press_run)
