"""What the plugin's panels share."""

from collections.abc import Callable
from typing import Any

from qgis.gui import QgsDockWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QLabel, QVBoxLayout, QWidget

from ..core.errors import UserError


def plain_label() -> QLabel:
    """Class names and notes must never be taken for markup."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    return label


class DockPanel(QgsDockWidget):
    """It shows its `message` above its body."""

    def __init__(self, title: str, iface: Any) -> None:
        super().__init__(title, iface.mainWindow())
        self._iface, self._canvas = iface, iface.mapCanvas()
        self.dialog: Any = None
        self.message = plain_label()
        self.message.setStyleSheet("background: #fff3c4; color: #222; padding: 4px")
        self._say("")

    def _set_body(self, body: QWidget) -> None:
        self.setWidget(QWidget())
        column = QVBoxLayout(self.widget())
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.message)
        column.addWidget(body)

    def _say(self, text: str) -> None:
        self.message.setText(text)
        self.message.setVisible(bool(text))

    def _guarded(self, action: Callable[[], None]) -> None:
        """Do what the user asked for, or say why it cannot be done."""
        self._say("")
        refusal = None
        try:
            action()
        except UserError as error:
            self._say(str(error))
            refusal = error
        self._after_action(refusal)

    def _after_action(self, refusal: UserError | None) -> None:
        raise NotImplementedError
