"""A job's progress, shown through QGIS."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from qgis.core import QgsApplication, QgsFeedback, QgsProcessingFeedback
from qgis.PyQt.QtCore import QTimer

from ...core.progress import Progress


class FeedbackProgress(Progress):
    def __init__(self, feedback: QgsProcessingFeedback) -> None:
        self._feedback = feedback
        # qgis_process notices Ctrl-C only while events are processed. The desktop has its own loop.
        self._process_events = QgsApplication.platform() == "qgis_process"
        self._next_look = 0.0

    def info(self, text: str) -> None:
        self._feedback.pushInfo(text)

    def warn(self, text: str) -> None:
        self._feedback.pushWarning(text)

    def advance(self, fraction: float) -> None:
        self._feedback.setProgress(100 * fraction)

    def is_cancelled(self) -> bool:
        if self._process_events and time.monotonic() > self._next_look:
            self._next_look = time.monotonic() + 0.05
            QgsApplication.processEvents()
        return self._feedback.isCanceled()


@contextmanager
def cancelling(request: QgsFeedback, progress: Progress) -> Iterator[None]:
    """Pass a cancel on to a request that waits in an event loop of its own."""
    timer = QTimer()
    timer.timeout.connect(lambda: request.cancel() if progress.is_cancelled() else None)
    timer.start(100)
    try:
        yield
    finally:
        timer.stop()
