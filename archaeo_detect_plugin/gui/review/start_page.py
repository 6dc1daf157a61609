"""The panel's first page: which layer to review, over which ground."""

from pathlib import Path

from qgis.core import Qgis, QgsMapLayer, QgsProject, QgsRasterLayer, QgsVectorLayer
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtWidgets import QCheckBox, QFormLayout, QPushButton, QWidget

from ...algorithms.support.parameters import raster_input
from ...algorithms.support.search.origin import Origin
from ...core.errors import UserError
from ...geo.raster.source import RasterInput
from ...workflows.shared.tile_folder import TileFolder


class StartPage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.layers, self.rasters, self.folder = QgsMapLayerComboBox(), QgsMapLayerComboBox(), QgsFileWidget()
        self.layers.setFilters(Qgis.LayerFilter.HasGeometry)
        self.rasters.setFilters(Qgis.LayerFilter.RasterLayer)
        self.rasters.setExcludedProviders(["wms", "wcs", "arcgismapserver"])
        self.rasters.setAllowEmptyLayer(True)
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.learn = QCheckBox(self.tr("Show next what looks like the sites I accept"))
        self.learn.setChecked(True)
        self.start = QPushButton(self.tr("Start"))
        self.start.setAutoDefault(True)
        form = QFormLayout(self)
        form.setRowWrapPolicy(QFormLayout.RowWrapPolicy.WrapAllRows)
        form.addRow(self.tr("Detections"), self.layers)
        form.addRow(self.tr("Terrain model or image, for the pictures"), self.rasters)
        form.addRow(self.tr("Or the folder of tiles"), self.folder)
        form.addRow(self.learn)
        form.addRow(self.start)
        self.layers.layerChanged.connect(self._fill_in)
        self.rasters.activated.connect(lambda _: self.folder.setFilePath(""))

    def suggest(self, active: QgsMapLayer | None) -> None:
        """The active layer if it holds detections, or else the topmost that does."""
        layers = [active, *QgsProject.instance().layerTreeRoot().layerOrder()]
        if found := next((layer for layer in layers if _holds_detections(layer)), None):
            self.layers.setLayer(found)
        self._fill_in()

    def origin(self) -> Origin:
        """What is chosen, with the settings of the run that made the layer where that is the same ground."""
        if self.layers.currentLayer() is None:
            raise UserError(self.tr("Add a layer of detections to the map first, or run “Detect sites”."))
        known, model = Origin.of(self.layers.currentLayer())
        if text := self.folder.filePath().strip().strip('"'):
            same = isinstance(known, TileFolder) and known.folder == Path(text)
            return Origin(known if same else TileFolder(Path(text)), model)
        if isinstance(layer := self.rasters.currentLayer(), QgsRasterLayer):
            raster = raster_input(layer, None)
            return Origin(
                known if isinstance(known, RasterInput) and known.path == raster.path else raster, model
            )
        return Origin(known if isinstance(known, RasterInput) else None, model)

    def _fill_in(self) -> None:
        layer = self.layers.currentLayer()
        ground = None if layer is None else Origin.of(layer).rasters
        self.folder.setFilePath(str(ground.folder) if isinstance(ground, TileFolder) else "")
        rasters = [
            raster
            for raster in QgsProject.instance().layerTreeRoot().layerOrder()
            if isinstance(raster, QgsRasterLayer) and raster.isValid() and raster.providerType() == "gdal"
        ]
        if ground:
            rasters = [raster for raster in rasters if raster.source() == getattr(ground, "path", None)]
        # Heights before a hillshade.
        rasters.sort(key=lambda raster: raster.dataProvider().dataType(1) == Qgis.DataType.Byte)
        self.rasters.setLayer(rasters[0] if rasters else None)


def _holds_detections(layer: QgsMapLayer | None) -> bool:
    return (
        isinstance(layer, QgsVectorLayer)
        and layer.geometryType() == Qgis.GeometryType.Polygon
        and layer.fields().lookupField("confidence") >= 0
    )
