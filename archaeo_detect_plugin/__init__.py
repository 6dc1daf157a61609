"""Archaeo Detect: find archaeological sites in terrain models and imagery."""

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's entry point."""
    # Imported late: the engine loads this package too, and has no QGIS.
    from .plugin import Plugin

    return Plugin(iface)
