"""How results look in the Layers panel."""

from qgis.core import QgsVectorLayer

from archaeo_detect_plugin.algorithms.support.outputs.styles import show_class, style_by_category


def test_a_new_class_appears_in_the_legend(project, qgis_iface):
    layer = QgsVectorLayer("Polygon?field=class:string", "sites", "memory")
    style_by_category(layer, "class", {"barrow": "#e6194b"})
    node = project.layerTreeRoot().findLayer(project.addMapLayer(layer))
    legend = qgis_iface.layerTreeView().layerTreeModel()
    assert [entry.data(0) for entry in legend.layerLegendNodes(node)] == ["barrow"]
    show_class(layer, "cairn")
    assert [entry.data(0) for entry in legend.layerLegendNodes(node)] == ["barrow", "cairn"]
