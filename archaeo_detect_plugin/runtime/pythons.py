"""The Pythons on this computer."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

# An app started from the Dock does not get the shell's PATH.
_MAC_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin")


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def qgis_python_version() -> str:
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def qgis_python() -> Path | None:
    """The interpreter behind QGIS. `sys.executable` is often QGIS itself, so it cannot be trusted."""
    program, prefix = Path(sys.executable or "."), Path(sys.exec_prefix)
    versioned = f"python{qgis_python_version()}"
    places = [
        prefix / "python.exe",
        prefix / "bin" / versioned,
        program.parent / versioned,
        program.parent / "bin" / versioned,
    ]
    return next((path for path in places if path.is_file()), None)


def installed_pythons(versions: Sequence[str]) -> Iterator[Path]:
    """Those on which an engine might be built, QGIS's own first. A version is such as "3.12"."""
    own = qgis_python()
    # QGIS's Python on macOS is signed so that it refuses extensions that pip installed.
    if own and sys.platform != "darwin" and qgis_python_version() in versions:
        yield own
    search_paths: list[str | None] = [None]  # None stands for the PATH
    if sys.platform == "darwin":
        search_paths += _MAC_FOLDERS
    for version in versions:
        yield from _registered(version)
        for path in search_paths:
            found = shutil.which(f"python{version}", path=path)
            if found and "QGIS" not in found:
                yield Path(found)


def _registered(version: str) -> list[Path]:
    """On Windows, python.org's installer leaves the PATH alone and writes to the registry (PEP 514)."""
    if sys.platform != "win32":
        return []
    import winreg

    folders = []
    for hive in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
        with suppress(OSError):
            folders.append(winreg.QueryValue(hive, rf"Software\Python\PythonCore\{version}\InstallPath"))
    return [Path(folder) / "python.exe" for folder in folders]
