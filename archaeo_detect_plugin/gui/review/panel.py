"""The review panel: it joins a layer, the map, the pictures and the keys."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, cast

from qgis.core import (
    QgsApplication,
    QgsPointXY,
    QgsProject,
    QgsTask,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.PyQt.QtCore import QDir, Qt
from qgis.PyQt.QtWidgets import QFileDialog, QInputDialog, QStackedWidget

from ...algorithms.support.engine_settings import similarity_setup
from ...algorithms.support.outputs.styles import show_class, show_verdicts
from ...algorithms.support.parameters import crs_text
from ...algorithms.support.search.origin import Origin
from ...core.errors import UserError
from ...core.inventory import ONLY_CLASS, tidy_class
from ...core.verdicts import ACCEPTED, NOTE_FIELD, REJECTED, UNSURE
from ...geo.metres import MetricPlane
from ...geo.raster.source import parse_crs
from ...geo.vector.hits import point
from ...workflows.similar.candidates import CandidateToRank, ComparisonSettings
from ..dock_panel import DockPanel
from ..map_view import SiteTool, Spotlight
from .candidate_page import CandidatePage
from .dialogs import field_list_dialog, training_dialog
from .keys import KEY_NAMES, Keys
from .layer_storage import keeps_verdicts, move_to, saving_task
from .live_ranking import NO_RANKING, LiveRanking
from .reviewed_layer import Contents, LayerChanged, Review, read_contents, read_for_ranking
from .start_page import StartPage
from .thumbnail_loader import ThumbnailLoader

_DRAWN_AHEAD = 5
_USUAL_DIAMETER_M = 12


class ReviewPanel(DockPanel):
    def __init__(self, iface: Any) -> None:
        super().__init__("Review detections", iface)
        self.setObjectName("ArchaeoReviewPanel")
        self.review: Review | None = None
        self.ranking: LiveRanking | None = None
        self._layer: QgsVectorLayer | None = None
        self._origin = Origin()
        self._task: QgsTask | None = None
        self._loader: ThumbnailLoader | None = None
        self._spotlight, self._tool = Spotlight(self._canvas), SiteTool(self._canvas)
        self.start_page, self.candidate_page = StartPage(), CandidatePage()
        self._pages = QStackedWidget()
        self._pages.addWidget(self.start_page)
        self._pages.addWidget(self.candidate_page)
        self._set_body(self._pages)
        self._connect()

    def _connect(self) -> None:
        self._keys = Keys(self.candidate_page, self._canvas, self._act)
        for name, button in self.candidate_page.buttons.items():
            button.clicked.connect(lambda _, name=name: self._act(name))
        self.start_page.start.clicked.connect(lambda _: self._guarded(self._start))
        self.candidate_page.classes.activated.connect(
            lambda index: self._act(
                str(index + 1) if self.candidate_page.classes.itemData(index) else "class"
            )
        )
        self.candidate_page.note.editingFinished.connect(lambda: self._guarded(self._save_note))
        self.candidate_page.note.returnPressed.connect(self.candidate_page.setFocus)
        self._tool.picked.connect(lambda *points: self._guarded(partial(self._add_site, *points)))
        self._tool.ended.connect(self._tool.put_away)
        self._tool.ended.connect(self.candidate_page.setFocus)
        self.opened.connect(
            lambda: None if self._layer is not None else self.start_page.suggest(self._iface.activeLayer())
        )
        self.closed.connect(self.stop)
        QgsProject.instance().layersWillBeRemoved.connect(self._stop_if_removed)

    def _stop_if_removed(self, layer_ids: list[str]) -> None:
        if self._layer is not None and self._layer.id() in layer_ids:
            self.stop()

    def stop(self) -> None:
        self._guarded(self._save_note)
        self._stop_ranking()
        if self._loader:
            self._loader.stop()
        self._tool.put_away()
        self._spotlight.clear()
        self.review = self._layer = self._loader = None
        self._pages.setCurrentWidget(self.start_page)
        self.start_page.setEnabled(True)

    def start(self, layer: QgsVectorLayer) -> None:
        """Review a layer that is on the map, over the rasters that it came from."""
        self.stop()
        self.start_page.suggest(layer)
        self._guarded(self._start)

    def _start(self) -> None:
        origin, layer = self.start_page.origin(), cast(QgsVectorLayer, self.start_page.layers.currentLayer())
        if layer.isEditable():
            raise UserError(self.tr("The layer is being edited. Save or discard those edits first."))
        path = None if keeps_verdicts(layer) else self._ask_for_a_file()
        if path is None and not keeps_verdicts(layer):
            raise UserError(
                self.tr("Verdicts are saved as you give them, so the layer must be in a GeoPackage.")
            )
        task = path and saving_task(layer, path)
        self._layer, self._origin = layer, origin
        origin.store(layer)
        self._open_loader()
        self.start_page.setEnabled(False)
        if task:
            task.writeComplete.connect(lambda _: self._saved(layer, path))
            task.errorOccurred.connect(lambda _, text: self._give_up(text))
            self._run(task)
        else:
            self._read()

    def _ask_for_a_file(self) -> Path | None:
        name, _ = QFileDialog.getSaveFileName(
            self,
            self.tr("Save the detections as a GeoPackage, to keep your verdicts"),
            str(Path(QgsProject.instance().homePath() or QDir.homePath(), "detections.gpkg")),
            "GeoPackage (*.gpkg)",
            options=QFileDialog.Option.DontConfirmOverwrite,
        )
        return Path(name if name.lower().endswith(".gpkg") else f"{name}.gpkg") if name else None

    def _saved(self, layer: QgsVectorLayer, path: Path) -> None:
        if layer is self._layer:
            try:
                move_to(layer, path)
            except UserError as error:
                self._give_up(str(error))
                return
            self._read()

    def _open_loader(self) -> None:
        if self._origin.rasters:
            self._loader = ThumbnailLoader(self._origin.rasters, crs_text(self._layer.crs()))
            self._loader.changed.connect(self._show_thumbnail, Qt.ConnectionType.QueuedConnection)

    def _read(self) -> None:
        self._stop_ranking()
        layer, self.review = self._layer, None
        source, fields = QgsVectorLayerFeatureSource(layer), layer.fields()
        learns = bool(self._origin.rasters) and self.start_page.learn.isChecked()

        def read(_: QgsTask) -> tuple[Contents, dict[int, CandidateToRank]]:
            contents = read_contents(source, fields)
            return contents, read_for_ranking(source, contents) if learns else {}

        def finished(
            error: Exception | None, result: tuple[Contents, dict[int, CandidateToRank]] | None = None
        ) -> None:
            if layer is self._layer and result is None:
                self._give_up(str(error))
            elif layer is self._layer:
                contents, candidates = result
                self.review = Review(layer, contents)
                self._start_ranking(self.review, candidates)
                self.review.file.lagging.connect(self._say)
                show_verdicts(layer)
                self._pages.setCurrentWidget(self.candidate_page)
                self.candidate_page.setFocus()
                self._show()

        flags = QgsTask.Flag.Silent
        self._run(
            QgsTask.fromFunction(self.tr("Reading the detections"), read, on_finished=finished, flags=flags)
        )

    def _start_ranking(self, review: Review, candidates: dict[int, CandidateToRank]) -> None:
        self.candidate_page.show_outlook("")
        if not candidates or self._origin.rasters is None:
            return
        try:
            settings = ComparisonSettings(
                self._origin.rasters, crs_text(review.layer.crs()), similarity_setup()
            )
        except UserError as error:
            self.candidate_page.show_outlook(NO_RANKING.format(error))
            return
        self.ranking = LiveRanking(review, candidates, settings)
        self.ranking.changed.connect(self._show_what_is_ahead)

    def _stop_ranking(self) -> None:
        if self.ranking:
            self.ranking.stop()
            self.ranking = None

    def _run(self, task: QgsTask) -> None:
        self._task = task  # or Python would drop it
        QgsApplication.taskManager().addTask(task)

    def _give_up(self, text: str) -> None:
        self.stop()
        self._say(text)

    def _act(self, command: str) -> None:
        if command == "other":
            self.stop()
        elif self.review:
            self._guarded(partial(self._carry_out, self.review, command))

    def _carry_out(self, review: Review, command: str) -> None:
        self._save_note()
        self.candidate_page.setFocus()
        if command == "note":
            self.candidate_page.note.setFocus()
        elif command == "missed":
            self._switch_tool()
        elif command in ("train", "list"):
            if self.ranking:
                self.ranking.save()
            self.dialog = (
                training_dialog(review, self._origin, self._loader)
                if command == "train"
                else field_list_dialog(review.layer, self._origin)
            )
            self.dialog.show()
        elif command == "class" or command.isdigit():
            if name := self._class_for(review, command):
                review.judge(ACCEPTED, name)
                show_class(review.layer, name)
            self._show()
        else:
            moves: dict[str, Callable[[], None]] = {
                "accept": partial(review.judge, ACCEPTED),
                "reject": partial(review.judge, REJECTED),
                "unsure": partial(review.judge, UNSURE),
                "back": partial(review.step, -1),
                "skip": partial(review.step, 1),
                "undo": review.undo,
            }
            moves[command]()
            self._show()

    def _class_for(self, review: Review, command: str) -> str:
        if command.isdigit():
            index = int(command) - 1
            return review.classes[index] if index < len(review.classes) else ""
        name, given = QInputDialog.getText(self, self.tr("Another class"), self.tr("Accept the candidate as"))
        return tidy_class(name) if given else ""

    def _save_note(self) -> None:
        note, review = self.candidate_page.note, self.review
        if review and note.isModified():
            review.change({NOTE_FIELD: note.text() or None})
            note.setModified(False)
            self.candidate_page.buttons["undo"].setEnabled(review.can_undo)

    def _switch_tool(self) -> None:
        if self._tool.is_in_use:
            self._tool.put_away()
        else:
            self._tool.take()
            self._say(self.tr("Click the middle of the site, or drag from its middle to its edge."))

    def _add_site(self, *on_map: QgsPointXY) -> None:
        if review := self.review:
            centre, rim = (self._tool.toLayerCoordinates(review.layer, place) for place in on_map)
            plane = MetricPlane(parse_crs(crs_text(review.layer.crs())), (centre.x(), centre.y()))
            middle, edge = (plane.to_metres(point(place.x(), place.y())) for place in (centre, rim))
            radius = middle.Distance(edge) or (review.usual_diameter_m or _USUAL_DIAMETER_M) / 2
            name = self.candidate_page.classes.currentData() or ONLY_CLASS
            review.add(plane.from_metres(middle.Buffer(radius, 8)), math.pi * radius**2, name)
            self._show()
            self._say(
                self.tr(
                    "The site was added as {}. Press a number to change its class, or {} to continue."
                ).format(name, KEY_NAMES["skip"])
            )

    def _show(self) -> None:
        review = self.review
        self.candidate_page.show_review(review)
        self._spotlight.clear()
        if review.current:
            self._spotlight.show(review.current.feature.geometry(), review.layer)
        self._show_what_is_ahead()
        self._show_thumbnail()

    def _show_what_is_ahead(self) -> None:
        review = self.review
        if self.ranking:
            self.candidate_page.show_outlook(self.ranking.outlook)
        if review and review.current and self._loader:
            self._loader.want(
                [entry.wkb for entry in (review.current, *review.upcoming(_DRAWN_AHEAD)) if entry.wkb]
            )

    def _show_thumbnail(self) -> None:
        if review := self.review:
            wkb = review.current.wkb if review.current else b""
            no_raster = self.tr("For pictures, press “Other layer…” and choose a raster.")
            thumbnail = self._loader.thumbnail(wkb) if self._loader else no_raster
            self.candidate_page.show_thumbnail(review, thumbnail if wkb else "")

    def _after_action(self, refusal: UserError | None) -> None:
        if isinstance(refusal, LayerChanged):
            self._layer.reload()
            self._read()
