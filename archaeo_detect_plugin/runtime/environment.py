"""Starting a child process that is free of QGIS's surroundings."""

import os
import subprocess  # nosec B404
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_QGIS_PREFIXES = ("PYTHON", "PROJ_", "GDAL_", "QT_", "QGIS_", "DYLD_")
_LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")


def python_command(python: Path, *arguments: str) -> list[str]:
    """Isolated from the user's own packages and from the current folder."""
    return [str(python), "-I", "-X", "utf8", *arguments]


def start(command: Sequence[str], variables: Mapping[str, str], **streams: Any) -> "subprocess.Popen[bytes]":
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(_QGIS_PREFIXES) and name not in _LOADER_VARIABLES
    }
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    # A list of arguments, and no shell.
    return subprocess.Popen(command, env={**inherited, **variables}, creationflags=flags, **streams)  # nosec B603
