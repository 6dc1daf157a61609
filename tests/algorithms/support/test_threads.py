"""Jobs in QGIS's background threads, which end after half a minute without work."""

import time

from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
)

from tests import landscape
from tests.support import wait_until


def test_a_surveys_crs_outlives_its_thread(provider, log, tmp_path):
    landscape.write_raster(tmp_path / "tile.tif", landscape.heights()[:128, :128])
    # As in a new project, where no layer has this CRS yet.
    QgsCoordinateReferenceSystem.invalidateCache()
    context, results = QgsProcessingContext(), {}
    parameters = {"FOLDER": str(tmp_path), "OUTPUT": "memory:"}
    task = QgsProcessingAlgRunnerTask(provider.algorithm("survey"), parameters, context, log)
    task.executed.connect(lambda _, outputs: results.update(outputs))
    QgsApplication.taskManager().addTask(task)
    wait_until(lambda: results)
    layer = context.getMapLayer(results["OUTPUT"])
    assert "UTM zone 33N" in layer.crs().toWkt()
    QgsApplication.taskManager().threadPool().waitForDone()
    # A thread lets go of its CRSs just after it has reported its end.
    time.sleep(0.2)
    assert "UTM zone 33N" in layer.crs().toWkt()
    assert "UTM zone 33N" in QgsCoordinateReferenceSystem(landscape.CRS).toWkt()
