"""Saying why work in the background has stopped. Nobody else would hear of it."""

import traceback

from qgis.core import Qgis, QgsMessageLog

from ...core.errors import UserError


def reason_for(error: Exception) -> str:
    """A fault in the plugin also goes to QGIS's log, so that it can be reported."""
    # GDAL reports every failure as a RuntimeError.
    if isinstance(error, UserError | OSError | RuntimeError):
        return str(error)
    if isinstance(error, MemoryError):
        return "QGIS ran out of memory. Close other programs and start the review again."
    details = "".join(traceback.format_exception(error))
    QgsMessageLog.logMessage(details, "Archaeo Detect", Qgis.MessageLevel.Critical)
    return "The plugin met an unexpected error. The details are in View > Panels > Log Messages."
