"""The part of `make screenshot` that runs inside QGIS."""

import os
from pathlib import Path
from typing import Any

import processing
import qgis.utils
from qgis.core import QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QApplication, QDockWidget, QTabWidget, QTreeView

from benchmarks.clean_profile import ROOT
from docs.demo import hillshade
from docs.pictures import relief_picture, spectral_pictures

iface: Any = qgis.utils.iface
window = iface.mainWindow()
dialogs: list[Any] = []
DATA = Path(os.environ["SCREENSHOT_DATA"])
DTM = DATA / "broborg" / "dtm.tif"


def press_run() -> None:
    window.setGeometry(0, 0, 1700, 1000)
    iface.setActiveLayer(QgsProject.instance().addMapLayer(hillshade(DTM)))
    window.findChild(QDockWidget, "Browser").hide()
    toolbox = window.findChild(QDockWidget, "ProcessingToolbox")
    toolbox.show()
    toolbox.searchBox.setText("archaeology")
    toolbox.findChild(QTreeView).expandAll()
    dialog = processing.createAlgorithmDialog("archaeo:detect")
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
    iface.mapCanvas().setExtent(QgsRectangle(x - 380, y - 280, x + 380, y + 280))
    iface.mapCanvas().refresh()
    iface.messageBar().clearWidgets()
    dialogs[0].findChild(QTabWidget).setCurrentIndex(0)
    QTimer.singleShot(3000, photograph)


def photograph() -> None:
    QApplication.primaryScreen().grabWindow(0).save(str(ROOT / "docs" / "screenshot.jpg"), quality=85)
    dialogs[0].hide()
    relief_picture(DTM, iface.mapCanvas().extent())
    spectral_pictures(DATA / "landsat-tm" / "tm.tif")
    # Quitting would ask whether to save the project.
    os._exit(0)


QTimer.singleShot(2000, press_run)
