"""The panel “Find more like these”: it joins the form, the map tool and the search."""

import shutil
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFileUtils,
    QgsPointXY,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
    QgsVectorLayer,
)
from qgis.gui import QgsScrollArea
from qgis.PyQt.QtCore import QStandardPaths, pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QFrame, QPushButton

from ...algorithms.support.engine_settings import feature_cache
from ...algorithms.support.inputs.layer_files import file_of, same_file
from ...algorithms.support.parameters import MODEL_FILTER
from ...core.errors import UserError
from ...core.inventory import BACKGROUND_CLASS
from ...core.system.files import replacing
from ...core.verdicts import VERDICT_FIELD
from ...core.wording import count_of
from ...runtime.warm import stop_idle_engine
from ...workflows.similar.feature_cache import cache_bytes, trim_cache
from ..dock_panel import DockPanel
from ..review.layer_storage import save_copy
from . import example_layer
from .background_search import ALGORITHM, BackgroundSearch
from .example_tool import ExampleTool
from .form import SearchForm
from .likely_raster import folder_of_tiles, likely_raster
from .search_examples import as_points, verdict_marks
from .unnamed_class import name_unnamed

TITLE = "Find more like these"


class SimilarPanel(DockPanel):
    found = pyqtSignal(QgsVectorLayer)

    def __init__(self, iface: Any) -> None:
        super().__init__(TITLE, iface)
        self.setObjectName("ArchaeoSimilarPanel")
        self.search: BackgroundSearch | None = None
        self._tool = ExampleTool(self._canvas)
        self._model = Path(QgsProcessingUtils.generateTempFilename("search.safetensors"))
        self.form = SearchForm()
        self._lay_out()
        self._connect()
        self._suggest_output()

    def _lay_out(self) -> None:
        scrolled = QgsScrollArea()
        scrolled.setFrameShape(QFrame.Shape.NoFrame)
        scrolled.setWidgetResizable(True)
        scrolled.setWidget(self.form)
        self._set_body(scrolled)

    def _connect(self) -> None:
        form = self.form
        actions: dict[QPushButton, Callable[[], None]] = {
            form.mark_sites: partial(self._switch_tool, form.mark_sites),
            form.mark_others: partial(self._switch_tool, form.mark_others),
            form.undo: self._remove_last,
            form.start_again: self._start_again,
            form.find_more: self._start_search,
            form.cancel: self._cancel,
            form.save_model: self._save_model,
            form.all_settings: self._open_dialog,
            form.clear_cache: self._clear_cache,
        }
        for button, action in actions.items():
            button.clicked.connect(lambda _, action=action: self._guarded(action))
        form.output.fileChanged.connect(self._refresh)
        self._tool.picked.connect(lambda *points: self._guarded(partial(self._add_example, *points)))
        self._tool.erased.connect(lambda place: self._guarded(partial(self._remove_example, place)))
        self._tool.deactivated.connect(self._release_buttons)
        self.visibilityChanged.connect(self._follow_visibility)
        project = QgsProject.instance()
        project.layerTreeRoot().layerOrderChanged.connect(self._follow_layers)
        project.layersRemoved.connect(self._refresh)
        project.cleared.connect(self._leave_project)
        project.homePathChanged.connect(self._follow_home)
        project.projectSaved.connect(self._follow_home)

    def begin(self) -> None:
        """Be ready for the first click."""
        if not self._has_input() or not example_layer.marks_of(example_layer.find_layer()):
            self._suggest_input()
        if self.search is None:
            self._take_tool(self.form.mark_sites)
        self._refresh()

    def stop(self) -> None:
        self._tool.put_away()
        if self.search:
            self.search.abandon()

    def _follow_visibility(self, is_visible: bool) -> None:
        if is_visible:
            self._refresh()
        else:
            self._tool.put_away()

    def _follow_layers(self) -> None:
        if not self._has_input():
            self._suggest_input()

    def _follow_home(self) -> None:
        if self.form.output_file == self._suggested_output and not self._suggested_output.exists():
            self._suggest_output()

    def _leave_project(self) -> None:
        self._cancel()
        self._tool.put_away()
        self.form.folder.setFilePath("")
        self._suggest_output()

    def _has_input(self) -> bool:
        return bool(self.form.tile_folder) or self.form.rasters.currentLayer() is not None

    def _suggest_input(self) -> None:
        if (raster := likely_raster(self._canvas)) is not None:
            self.form.rasters.setLayer(raster)
            self.form.folder.setFilePath(str(folder_of_tiles(raster) or ""))

    def _suggest_output(self) -> None:
        """A real file from the start, so that the review can begin without a question."""
        documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        folder = Path(QgsProject.instance().homePath() or documents)
        names = (folder / f"similar_sites_{number}.gpkg" for number in count(1))
        self._suggested_output: Path = next(name for name in names if not name.exists())
        self.form.output.setFilePath(str(self._suggested_output))

    def _switch_tool(self, button: QPushButton) -> None:
        if button.isChecked():
            self._take_tool(button)
        else:
            self._tool.put_away()

    def _take_tool(self, button: QPushButton) -> None:
        self._tool.take()
        self._release_buttons()
        button.setChecked(True)

    def _release_buttons(self) -> None:
        self.form.mark_sites.setChecked(False)
        self.form.mark_others.setChecked(False)

    def _add_example(self, centre: QgsPointXY, rim: QgsPointXY) -> None:
        form, crs = self.form, self._canvas.mapSettings().destinationCrs()
        if rim != centre:
            form.radius.setValue(example_layer.distance_m(crs, centre, rim))
        if (layer := example_layer.find_layer()) is None:
            layer = example_layer.new_layer(crs)
        name = BACKGROUND_CLASS if form.mark_others.isChecked() else form.class_name
        example_layer.add_circle(
            layer, self._tool.toLayerCoordinates(layer, centre), form.radius.value(), name
        )

    def _remove_example(self, place: QgsPointXY) -> None:
        if (layer := example_layer.find_layer()) is not None:
            example_layer.remove_at(layer, self._tool.toLayerCoordinates(layer, place))

    def _remove_last(self) -> None:
        if (layer := example_layer.find_layer()) is not None:
            example_layer.remove_last(layer)

    def _start_again(self) -> None:
        if (layer := example_layer.find_layer()) is not None:
            QgsProject.instance().removeMapLayer(layer)
        self._model.unlink(missing_ok=True)
        self.form.name.clear()
        self._suggest_output()
        self._take_tool(self.form.mark_sites)

    def _reviewed_layer(self) -> QgsVectorLayer | None:
        """The result of the last round, while it is on the map."""
        output = self.form.output_file
        for layer in QgsProject.instance().mapLayers().values():
            if isinstance(layer, QgsVectorLayer) and layer.fields().lookupField(VERDICT_FIELD) >= 0:
                path = file_of(layer)
                if output and path and same_file(path, output):
                    return layer
        return None

    def _examples(self) -> QgsVectorLayer | None:
        """Those that were clicked, with the verdicts if they are wanted. None if no site is among them."""
        clicked, reviewed = example_layer.find_layer(), self._reviewed_layer()
        learned_from = reviewed if self.form.use_verdicts.isChecked() else None
        marks = [*example_layer.marks_of(clicked), *verdict_marks(learned_from)]
        if all(mark.class_name == BACKGROUND_CLASS for mark in marks):
            return None
        name_unnamed(clicked, reviewed, self.form.class_name, self)
        return as_points(clicked, learned_from)

    def _parameters(self, examples: QgsVectorLayer | str | None) -> dict[str, Any]:
        form = self.form
        return {
            "INPUT": None if form.tile_folder else form.rasters.currentLayer(),
            "FOLDER": form.tile_folder or None,
            "EXAMPLES": examples,
            "RADIUS": form.radius.value(),
            "RADIUS_FIELD": None if examples is None else "radius_m",
            "COUNT": form.count.value(),
        }

    def _start_search(self) -> None:
        if not self._has_input():
            raise UserError(self.tr("Choose the raster to search, or a folder of tiles."))
        if (output := self.form.output_file) is None or not output.is_absolute():
            raise UserError(self.tr("Choose a folder and a file name for the candidates."))
        if (examples := self._examples()) is None:
            raise UserError(self.tr("Press “Mark examples”, and click at least one site on the map."))
        self._tool.put_away()
        parameters = {**self._parameters(examples), "OUTPUT_MODEL": str(self._model)}
        self.search = search = BackgroundSearch(parameters, output)
        search.messages.progressChanged.connect(self.form.show_progress)
        search.ended.connect(self._end_search)
        self.form.show_searching(True)
        search.start()

    def _cancel(self) -> None:
        if self.search:
            self.search.cancel()

    def _end_search(self) -> None:
        search, self.search = self.search, None
        messages = search.messages
        self.form.show_searching(False)
        self._refresh()
        if search.layer is not None and (clicked := example_layer.find_layer()) is not None:
            try:
                example_layer.keep_beside(clicked, search.output)
            except UserError as error:
                messages.pushWarning(self.tr("The examples will be lost when QGIS closes. {}").format(error))
        if search.layer is None:
            self.setUserVisible(True)
            cancelled = [self.tr("The search was cancelled.")] if search.was_cancelled else []
            self._say("\n".join(cancelled or [*messages.errors, *messages.warnings]))
        elif not search.layer.featureCount():
            nothing = self.tr("Nothing else looks like these examples. Check their radius, or mark others.")
            self._say("\n".join([nothing, *messages.warnings]))
        else:
            self._say("\n".join(messages.warnings))
            # The review is about to cover this panel.
            if messages.warnings:
                self._iface.messageBar().pushWarning(TITLE, " ".join(messages.warnings))
            self.found.emit(search.layer)

    def _save_model(self) -> None:
        suggested = (self.form.output_file or self._model).with_suffix(self._model.suffix)
        name, _ = QFileDialog.getSaveFileName(
            self, self.tr("Save the last search as a model"), str(suggested), MODEL_FILTER
        )
        if not name:
            return
        path = Path(QgsFileUtils.addExtensionFromFilter(name, MODEL_FILTER))
        try:
            with replacing(path) as draft:
                shutil.copyfile(self._model, draft)
        except OSError as error:
            raise UserError(f"{path} could not be written: {error.strerror}. Choose another name.") from error
        self._say(self.tr("Saved. Choose {} as the model in “Detect sites” or a survey.").format(path.name))

    def _open_dialog(self) -> None:
        import processing

        examples_file = None
        if (examples := self._examples()) is not None:
            # The dialog takes only files, and layers that are on the map.
            examples_file = QgsProcessingUtils.generateTempFilename("examples.gpkg")
            save_copy(examples, Path(examples_file))
        parameters = self._parameters(examples_file)
        if output := self.form.output_file:
            parameters["OUTPUT"] = QgsProcessingOutputLayerDefinition(str(output), QgsProject.instance())
        self.dialog = processing.createAlgorithmDialog(ALGORITHM, parameters)
        self.dialog.show()

    def _clear_cache(self) -> None:
        # Windows deletes no file that the engine still has open.
        stop_idle_engine()
        trim_cache(feature_cache(), 0)

    def _refresh(self) -> None:
        form, marks = self.form, example_layer.marks_of(example_layer.find_layer())
        others = sum(mark.class_name == BACKGROUND_CLASS for mark in marks)
        tally = count_of(len(marks) - others, "example")
        form.tally.setText(f"{tally}, {count_of(others, 'counter-example')}" if others else tally)
        form.undo.setEnabled(bool(marks))
        verdicts = len(verdict_marks(self._reviewed_layer()))
        form.use_verdicts.setText(self.tr("Also learn from my {}").format(count_of(verdicts, "verdict")))
        form.use_verdicts.setVisible(bool(verdicts))
        form.save_model.setEnabled(self.search is None and self._model.exists())
        size = QgsFileUtils.representFileSize(cache_bytes(feature_cache()))
        form.cache_size.setText(self.tr("Feature cache: {}").format(size))

    def _after_action(self, refusal: UserError | None) -> None:
        self._refresh()
