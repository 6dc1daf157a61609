"""The real Processing dialogs."""

import shutil

import pytest
from qgis.core import QgsRasterLayer, QgsVectorLayer
from qgis.PyQt.QtWidgets import QTextBrowser

from tests import landscape
from tests.support import wait_until


def results(project):
    return [layer for layer in project.mapLayers().values() if isinstance(layer, QgsVectorLayer)]


def assert_styled_by_class(layer):
    assert layer.featureCount() == len(landscape.SITES)
    assert layer.renderer().classAttribute() == "class"
    assert [category.value() for category in layer.renderer().categories()] == [
        "barrow",
        "charcoal_kiln",
        "bomb_crater",
    ]


@pytest.mark.parametrize("to_file", [False, True])
def test_press_run(provider, project, qgis_iface, dtm, square, tmp_path, to_file):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    project.addMapLayer(QgsRasterLayer(str(square), "a photograph"))
    active = project.addMapLayer(QgsRasterLayer(str(dtm), "terrain"))
    qgis_iface.setActiveLayer(active)
    dialog = AlgorithmDialog(provider.algorithm("detect").create(), parent=qgis_iface.mainWindow())
    assert dialog.createProcessingParameters()["INPUT"] == active.id()
    assert any(
        "A detection is only a candidate" in browser.toPlainText()
        for browser in dialog.findChildren(QTextBrowser)
    )
    if to_file:
        dialog.setParameters(
            {
                "OUTPUT": str(tmp_path / "o.gpkg"),
                "OUTPUT_CLASSES": str(tmp_path / "c.tif"),
                "OUTPUT_PROBABILITY": "TEMPORARY_OUTPUT",
            }
        )
    dialog.runButton().click()
    wait_until(dialog.wasExecuted)
    (layer,) = results(project)
    assert_styled_by_class(layer)
    if to_file:
        (classes,) = (layer for layer in project.mapLayers().values() if layer.source().endswith("c.tif"))
        assert [entry.label for entry in classes.renderer().classes()] == [
            "barrow",
            "charcoal_kiln",
            "bomb_crater",
        ]
    dialog.close()


def test_a_batch_goes_on_past_a_bad_row(provider, project, qgis_iface, dtm, square, tmp_path):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    rasters = [dtm, square, shutil.copy(dtm, tmp_path / "second.tif")]
    dialog = BatchAlgorithmDialog(provider.algorithm("detect").create(), parent=qgis_iface.mainWindow())
    panel = dialog.mainWidget()
    panel.checkLoadLayersOnCompletion.setChecked(True)
    panel.addRow(len(rasters) - panel.batchRowCount())
    for row, raster in enumerate(rasters):
        panel.wrappers[row][panel.parameter_to_column["INPUT"]].setParameterValue(
            str(raster), dialog.processingContext()
        )
        panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"]).setValue(
            str(tmp_path / f"{row}.gpkg")
        )
    dialog.runButton().click()
    wait_until(lambda: len(results(project)) == 2 and dialog.runButton().isEnabled())
    for layer in results(project):
        assert_styled_by_class(layer)
    assert not (tmp_path / "1.gpkg").exists()
    dialog.close()


@pytest.mark.parametrize(
    "name",
    [
        "train",
        "pretrain",
        "evaluate",
        "relief",
        "clustermap",
        "trainspectral",
        "compareclasses",
        "installengine",
        "findsimilar",
        "survey",
        "fieldlist",
        "rerank",
    ],
)
def test_the_other_dialogs_open_with_usable_defaults(provider, project, qgis_iface, name):
    from processing.gui.AlgorithmDialog import AlgorithmDialog

    algorithm = provider.algorithm(name).create()
    dialog = AlgorithmDialog(algorithm, parent=qgis_iface.mainWindow())
    for definition in algorithm.parameterDefinitions():
        if definition.type() in ("number", "enum"):
            assert (
                dialog.mainWidget().wrappers[definition.name()].parameterValue() == definition.defaultValue()
            )
    dialog.close()
