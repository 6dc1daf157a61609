"""What every algorithm shares: strict parameters, guarded outputs and one-line errors."""

import sqlite3
from collections.abc import Iterator
from configparser import ConfigParser
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from osgeo import gdal
from qgis.core import (  # type: ignore[attr-defined]
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
)
from qgis.PyQt.QtCore import QCoreApplication, QDir, QThread
from qgis.PyQt.QtGui import QIcon

from ...core.errors import Cancelled, UserError
from ...core.progress import Progress
from .checks import first_problem
from .feedback import FeedbackProgress
from .outputs.drafts import Outputs
from .parameters import Values

ICON = Path(__file__).parents[2] / "icon.svg"


class Algorithm(QgsProcessingAlgorithm):
    """A subclass reads its parameters in `read`, does the job in `work`, and styles in `finish`."""

    def read(self, values: Values, outputs: Outputs) -> None:
        """Runs on the main thread. Keep plain values only: a layer may be removed during the job.

        Warnings go into `self.notes`.
        """
        raise NotImplementedError

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        """Runs in the background, and returns the results that are not files or layers.

        To write the outputs and still end as failed, it sets `self.failure`.
        """
        raise NotImplementedError

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        """Runs on the main thread, after success."""

    def tr(self, text: str) -> str:
        return QCoreApplication.translate("ArchaeoDetect", text)

    def createInstance(self) -> "Algorithm":
        return type(self)()

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        problem = first_problem(self, parameters, context)
        return not problem, problem

    def prepareAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        with _one_line_errors(), _crs_outliving_the_thread():
            # The batch dialog does not check.
            if problem := first_problem(self, parameters, context):
                raise UserError(problem)
            values = Values(self, parameters, context)
            self._outputs = Outputs(self, parameters, context)
            self.notes: list[str] = []
            self.failure = ""
            self.read(values, self._outputs)
            self._outputs.protect(values.files_read, context)
        return True

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        progress = FeedbackProgress(feedback)
        with _one_line_errors(), _crs_outliving_the_thread(), self._outputs.drafting():
            for note in self.notes:
                progress.warn(note)
            results = self.work(self._outputs, context, progress)
            progress.check()
            self._results = {**results, **self._outputs.publish(progress)}
            if self.failure:
                raise UserError(self.failure)
        return self._results

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        self._outputs.load_on_completion(context, self._results)
        self.finish(context, self._results)
        return self._results


def versions() -> dict[str, str]:
    metadata = ConfigParser()
    metadata.read(ICON.with_name("metadata.txt"), "utf-8")
    return {
        "Archaeo Detect": metadata["general"]["version"],
        "QGIS": Qgis.version(),
        "GDAL": gdal.__version__,
    }


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except Cancelled as cancelled:
        # Returning would make qgis_process exit with 0.
        raise QgsProcessingException(f"Cancelled. {cancelled}".strip()) from None
    except UserError as error:
        raise QgsProcessingException(" ".join(str(error).split())) from None
    except MemoryError:
        raise QgsProcessingException("QGIS ran out of memory. Close other programs and run again.") from None
    except (OSError, RuntimeError, sqlite3.Error) as error:
        # GDAL reports every failure as a RuntimeError.
        raise QgsProcessingException(
            f"The job failed: {' '.join(str(error).split())}. If a file could not be written, check that the "
            f"disk has room, also for temporary files in {QDir.tempPath()}, and that no other program has it "
            "open."
        ) from None


@contextmanager
def _crs_outliving_the_thread() -> Iterator[None]:
    """When a thread ends, QGIS empties each cached CRS that it made, even one that a layer still uses.

    That CRS would then be unusable until QGIS is restarted. One that is no longer in the cache is spared.
    """
    try:
        yield
    finally:
        if QThread.currentThread() != QCoreApplication.instance().thread():
            QgsCoordinateReferenceSystem.invalidateCache()
