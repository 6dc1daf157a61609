"""Archaeo Detect: find archaeological sites in terrain models and imagery."""

import sys
from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's entry point."""
    # Imported late: the engine loads this package too, and has no QGIS.
    if sys.version_info < (3, 10):  # noqa: UP036 (QGIS 3.40 for macOS has Python 3.9)
        from .old_python import OldPythonNotice

        return OldPythonNotice(iface)
    from .plugin import Plugin

    return Plugin(iface)
