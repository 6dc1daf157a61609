"""The review's keys. They also work on the map, where a user has just panned or zoomed."""

from collections.abc import Callable

from qgis.gui import QgsMapCanvas, QgsMapTool
from qgis.PyQt.QtCore import QEvent, QObject, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtWidgets import QWidget

_LETTERS = {
    "A": "accept",
    "R": "reject",
    "U": "unsure",
    "Z": "undo",
    "N": "note",
    "M": "missed",
    "C": "class",
}
# On the map these pan.
_STEPS = {Qt.Key.Key_Left: "back", Qt.Key.Key_Right: "skip", Qt.Key.Key_Space: "skip"}
KEY_NAMES = {command: letter for letter, command in _LETTERS.items()} | {"back": "←", "skip": "→"}


def with_key(label: str, command: str) -> str:
    return f"{label} ({KEY_NAMES[command]})" if command in KEY_NAMES else label


class Keys(QObject):
    """Calls `act` with a command, or with a digit."""

    def __init__(self, page: QWidget, canvas: QgsMapCanvas, act: Callable[[str], None]) -> None:
        super().__init__(page)
        self._page, self._canvas, self._act = page, canvas, act
        page.installEventFilter(self)
        canvas.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() not in (QEvent.Type.KeyPress, QEvent.Type.ShortcutOverride):
            return False
        if not (command := self._command(event, watched is self._page)):
            return False
        # QGIS has shortcuts on plain letters too.
        event.accept()
        # A key that is held down must not judge a dozen candidates unseen.
        if event.type() == QEvent.Type.KeyPress and (command in _STEPS.values() or not event.isAutoRepeat()):
            self._act(command)
        return True

    def _command(self, event: QKeyEvent, on_page: bool) -> str:
        tool = self._canvas.mapTool()
        digitising = tool is not None and bool(tool.flags() & QgsMapTool.Flag.EditTool)
        # Behind another tab, a panel still counts as visible.
        if self._page.visibleRegion().isEmpty() or (digitising and not on_page):
            return ""
        if event.modifiers() & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.AltModifier):
            return (
                "undo"
                if on_page
                and event.key() == Qt.Key.Key_Z
                and not event.modifiers() & Qt.KeyboardModifier.ShiftModifier
                else ""
            )
        text = event.text().upper()
        if text and text in "123456789":
            return text
        return _LETTERS.get(text) or (_STEPS.get(event.key(), "") if on_page else "")
