"""The panel's second page: a candidate, and the buttons that judge it."""

from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ...core.verdicts import NOTE_FIELD, VERDICT_FIELD, VERDICTS
from ...workflows.shared.thumbnails import Thumbnail
from ..dock_panel import plain_label
from .keys import with_key
from .reviewed_layer import Review
from .thumbnail_view import ThumbnailView

_BUTTONS = (
    {"accept": "Accept", "reject": "Reject", "unsure": "Unsure"},
    {"back": "Back", "skip": "Skip", "undo": "Undo"},
    {"missed": "Add a site", "train": "Train…", "list": "Field list…"},
)
_MEASURES = {"diameter_m": "{:.1f} m across", "area_m2": "{:,.0f} m²", "relief_m": "height {:+.2f} m"}


class CandidatePage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.title, self.facts, self.tally = plain_label(), plain_label(), plain_label()
        self.outlook = plain_label()
        font = self.title.font()
        font.setBold(True)
        self.title.setFont(font)
        self.view, self.progress, self.classes, self.note = (
            ThumbnailView(),
            QProgressBar(),
            QComboBox(),
            QLineEdit(),
        )
        self.progress.setFormat(self.tr("%v of %m reviewed"))
        self.classes.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.classes.setToolTip(
            self.tr("Choose a class, or press its number, to accept the candidate as that class.")
        )
        self.note.setPlaceholderText(with_key(self.tr("Note"), "note"))
        self.buttons, grid = {"other": _button(self.tr("Other layer…"))}, QGridLayout()
        for row, names in enumerate(_BUTTONS):
            for column, (name, text) in enumerate(names.items()):
                self.buttons[name] = _button(with_key(self.tr(text), name))
                grid.addWidget(self.buttons[name], row, column)
        page = QVBoxLayout(self)
        page.setContentsMargins(4, 4, 4, 4)
        for widget in (self.title, self.facts, self.view):
            page.addWidget(widget)
        for part in (_row(self.classes, self.note), grid, _row(self.progress, self.buttons["other"])):
            page.addLayout(part)
        page.addWidget(self.tally)
        page.addWidget(self.outlook)

    def show_review(self, review: Review) -> None:
        candidate = review.current
        self.progress.setRange(0, max(1, review.total))
        self.progress.setValue(review.done)
        counts = ", ".join(f"{review.counts[verdict]:,} {verdict}" for verdict in VERDICTS)
        self.tally.setText(
            counts + (self.tr(". All are reviewed.") if review.done == review.total > 0 else "")
        )
        self.buttons["undo"].setEnabled(review.can_undo)
        self.classes.clear()
        for number, name in enumerate(review.classes, 1):
            self.classes.addItem(f"{name} ({number})" if number < 10 else name, name)
        self.classes.addItem(with_key(self.tr("Another class…"), "class"), "")
        self.note.setText(candidate.text(NOTE_FIELD) if candidate else "")
        if candidate is None:
            self.title.setText(self.tr("The layer is empty."))
            return
        self.classes.setCurrentIndex(self.classes.findData(candidate.text("class")))
        confidence = candidate.value("confidence")
        parts = (
            f"{review.position + 1:,} / {review.total:,}",
            candidate.text("class"),
            f"confidence {confidence:.2f}" if isinstance(confidence, float) else "",
            candidate.text(VERDICT_FIELD).upper(),
        )
        self.title.setText("  ·  ".join(filter(None, parts)))

    def show_outlook(self, text: str) -> None:
        self.outlook.setText(text)
        self.outlook.setVisible(bool(text))

    def show_thumbnail(self, review: Review, thumbnail: Thumbnail | str) -> None:
        self.view.show_thumbnail(thumbnail)
        values = {name: review.current and review.current.value(name) for name in _MEASURES}
        if isinstance(thumbnail, Thumbnail) and values["relief_m"] is None:
            values["relief_m"] = thumbnail.height_m
        facts = [_MEASURES[name].format(value) for name, value in values.items() if isinstance(value, float)]
        if isinstance(thumbnail, Thumbnail) and thumbnail.volume_m3 is not None:
            facts.append(f"{thumbnail.volume_m3:,.0f} m³")
        self.facts.setText(", ".join(facts))


def _button(text: str) -> QPushButton:
    """It leaves the focus with the page, whose keys then still work."""
    button = QPushButton(text)
    button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return button


def _row(*widgets: QWidget) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
