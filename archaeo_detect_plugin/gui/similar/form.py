"""The panel's widgets, in the order in which they are used."""

from pathlib import Path

from qgis.core import Qgis
from qgis.gui import QgsFileWidget, QgsMapLayerComboBox
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDoubleSpinBox,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from ...core.inventory import ONLY_CLASS, tidy_class
from ...workflows.similar.run import COUNT_RANGE, DEFAULT_COUNT
from ..dock_panel import plain_label

_USUAL_RADIUS_M, _RADII_M = 10, (0.5, 500)


class SearchForm(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.rasters, self.folder = QgsMapLayerComboBox(), QgsFileWidget()
        self.rasters.setFilters(Qgis.LayerFilter.RasterLayer)
        self.rasters.setExcludedProviders(["wms", "wcs", "arcgismapserver"])
        self.rasters.setAllowEmptyLayer(True)
        self.rasters.activated.connect(lambda _: self.folder.setFilePath(""))
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.folder.fileChanged.connect(lambda text: self.rasters.setLayer(None) if text else None)

        self.name, self.radius = QLineEdit(), QDoubleSpinBox()
        self.name.setPlaceholderText(self.tr("such as bunker"))
        self.radius.setDecimals(1)
        self.radius.setRange(*_RADII_M)
        self.radius.setValue(_USUAL_RADIUS_M)
        self.radius.setSuffix(" m")
        self.radius.setToolTip(self.tr("Half the width of a site. A plain click takes this radius."))
        self.mark_sites = self._button("Mark examples", "Sites of the kind that you are looking for.")
        self.mark_others = self._button("Mark counter-examples", "Things that look similar, but are not it.")
        self.mark_sites.setCheckable(True)
        self.mark_others.setCheckable(True)
        self.tally, self.use_verdicts = plain_label(), QCheckBox()
        self.use_verdicts.setChecked(True)
        self.undo = self._button("Remove last", "Removes the example that you marked last.")
        self.start_again = self._button("New search", "Takes the examples off the map. Saved files are kept.")

        self.output, self.count = QgsFileWidget(), QSpinBox()
        self.output.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.output.setFilter("GeoPackage (*.gpkg)")
        # Choosing an earlier result goes on with it, and its verdicts are kept.
        self.output.setConfirmOverwrite(False)
        self.count.setRange(*COUNT_RANGE)
        self.count.setValue(DEFAULT_COUNT)

        self.find_more = self._button("Find more like these", "Searches, and opens the review.")
        font = self.find_more.font()
        font.setBold(True)
        self.find_more.setFont(font)
        self.progress, self.cancel = QProgressBar(), QPushButton(self.tr("Cancel"))
        self.save_model = self._button("Save as a model…", "For “Detect sites” and surveys of other areas.")
        self.all_settings = self._button("All settings…", "Opens the dialog of “Find similar sites”.")
        self.cache_size = plain_label()
        self.clear_cache = self._button(
            "Clear", "The cache only makes a second search quicker. No examples or results are removed."
        )
        self._inputs = QWidget()
        self._lay_out()
        self.show_searching(False)

    @property
    def class_name(self) -> str:
        return tidy_class(self.name.text()) or ONLY_CLASS

    @property
    def tile_folder(self) -> str:
        return self.folder.filePath().strip().strip('"')

    @property
    def output_file(self) -> Path | None:
        name = self.output.filePath().strip().strip('"')
        return Path(name if name.lower().endswith(".gpkg") else f"{name}.gpkg") if name else None

    def show_searching(self, is_searching: bool) -> None:
        for widget in (self._inputs, self.clear_cache):
            widget.setEnabled(not is_searching)
        self.find_more.setVisible(not is_searching)
        self.progress.setVisible(is_searching)
        self.cancel.setVisible(is_searching)
        # Until the first block is done, the bar only shows that something is going on.
        self.progress.setRange(0, 0)

    def show_progress(self, percent: float) -> None:
        self.progress.setRange(0, 100)
        self.progress.setValue(round(percent))

    def _button(self, text: str, tip: str) -> QPushButton:
        button = QPushButton(self.tr(text))
        button.setToolTip(self.tr(tip))
        return button

    def _lay_out(self) -> None:
        hint = plain_label()
        hint.setText(
            self.tr(
                "Click the middle of about five sites, or drag from the middle to the edge. A right click "
                "removes one. After a search, they are saved beside the candidates."
            )
        )
        form = QFormLayout(self._inputs)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(self.tr("Raster"), self.rasters)
        form.addRow(self.tr("Or folder of tiles"), self.folder)
        form.addRow(self.tr("Class"), self.name)
        form.addRow(self.tr("Radius"), self.radius)
        form.addRow(_row(self.mark_sites, self.mark_others))
        form.addRow(hint)
        form.addRow(_row(self.tally, self.undo, self.start_again))
        form.addRow(self.use_verdicts)
        form.addRow(self.tr("Number of candidates"), self.count)
        form.addRow(self.tr("Save them in"), self.output)
        column = QVBoxLayout(self)
        column.addWidget(self._inputs)
        column.addWidget(self.find_more)
        column.addLayout(_row(self.progress, self.cancel))
        column.addLayout(_row(self.save_model, self.all_settings))
        column.addStretch()
        column.addLayout(_row(self.cache_size, self.clear_cache))


def _row(first: QWidget, *others: QWidget) -> QHBoxLayout:
    """Buttons share the width. Anything else takes what they leave."""
    row = QHBoxLayout()
    row.addWidget(first, 0 if isinstance(first, QPushButton) else 1)
    for widget in others:
        row.addWidget(widget)
    return row
