"""Writing priorities to the layer when the user pauses, a few at a time, so that no key has to wait."""

from itertools import islice

from qgis.PyQt.QtCore import QTimer

from ...core.errors import UserError
from .reviewed_layer import Review

_PAUSE_MS, _BETWEEN_PARTS_MS = 2000, 50
_ROWS_A_PART = 250


class PriorityWriter:
    """Priorities go by feature id."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._waiting: dict[int, float] = {}
        self._timer = QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._write_a_part)

    def write_soon(self, priorities: dict[int, float]) -> None:
        self._waiting = priorities
        self._timer.start(_PAUSE_MS)

    def finish(self) -> None:
        self._timer.stop()
        self._write(len(self._waiting))

    def _write_a_part(self) -> None:
        if self._write(_ROWS_A_PART):
            self._timer.start(_BETWEEN_PARTS_MS)

    def _write(self, count: int) -> bool:
        if not (part := dict(islice(self._waiting.items(), count))):
            return False
        try:
            self._review.save_priorities(part)
        except UserError:
            # The next verdict meets the same obstacle, and tells the user. No work of theirs is lost.
            return False
        for feature_id in part:
            del self._waiting[feature_id]
        return True
