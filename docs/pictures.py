"""The manual's pictures of the map, with layers just as the algorithms load them. Runs inside QGIS."""

from pathlib import Path
from typing import Any

import processing
import qgis.utils
from qgis.core import QgsProject, QgsRasterLayer, QgsRectangle
from qgis.PyQt.QtCore import QEventLoop, Qt, QTimer
from qgis.PyQt.QtGui import QImage, QPainter

from archaeo_detect_plugin.algorithms.support.outputs.styles import style_bands

iface: Any = qgis.utils.iface
_FOLDER, _TEMPORARY = Path(__file__).parent, "TEMPORARY_OUTPUT"


def _map(extent: QgsRectangle, width: int) -> QImage:
    canvas, waiting = iface.mapCanvas(), QEventLoop()
    canvas.setExtent(extent)
    canvas.refresh()
    QTimer.singleShot(1500, waiting.quit)
    waiting.exec()
    picture = canvas.grab().toImage()
    height = min(picture.height(), round(extent.height() / canvas.mapUnitsPerPixel()))
    return picture.copy(0, (picture.height() - height) // 2, picture.width(), height).scaledToWidth(
        width, Qt.TransformationMode.SmoothTransformation
    )


def relief_picture(dtm: Path, extent: QgsRectangle) -> None:
    panels = []
    for name in ("skyview", "vat", "multihillshade", "dominance"):
        QgsProject.instance().removeAllMapLayers()
        given = {"INPUT": str(dtm), "VISUALISATION": name, "AREA": extent.buffered(50), "OUTPUT": _TEMPORARY}
        processing.runAndLoadResults("archaeo:relief", given)
        panels.append(_map(extent, 520))
    sheet = QImage(2 * panels[0].width(), 2 * panels[0].height(), QImage.Format.Format_RGB32)
    with QPainter(sheet) as painter:
        for index, panel in enumerate(panels):
            painter.drawImage(index % 2 * panel.width(), index // 2 * panel.height(), panel)
    sheet.save(str(_FOLDER / "relief.jpg"), quality=80)


def spectral_pictures(image: Path) -> None:
    project, scene = QgsProject.instance(), QgsRasterLayer(str(image), "Landsat")
    project.removeAllMapLayers()
    project.setCrs(scene.crs())
    project.addMapLayer(scene)
    style_bands(scene, [(7, 0, 45), (4, 0, 115), (5, 0, 120)])
    outputs = {"OUTPUT": _TEMPORARY, "OUTPUT_GROUPS": _TEMPORARY}
    made = processing.runAndLoadResults("archaeo:clustermap", {"INPUT": scene, "BANDS": [7, 4, 5], **outputs})
    both = scene.extent()
    both.combineExtentWith(project.mapLayersByName("Cluster map")[0].extent())
    _map(both, 1000).save(str(_FOLDER / "cluster-map.jpg"), quality=80)
    given = {"INPUT": made["OUTPUT"], "LABELS": made["OUTPUT_GROUPS"], "OUTPUT": _TEMPORARY}
    model = processing.run("archaeo:trainspectral", given)["OUTPUT"]
    processing.runAndLoadResults(
        "archaeo:detect", {"INPUT": scene, "MODEL": model, "OUTPUT_CLASSES": _TEMPORARY}
    )
    _map(both, 1000).save(str(_FOLDER / "classified.jpg"), quality=80)
