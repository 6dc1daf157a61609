"""Making an empty environment for the engine, on a Python that can load PyTorch."""

import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..core.errors import UserError
from ..core.progress import Progress
from .commands import CommandFailed, run_command
from .environment import python_command
from .locate import python_in, qgis_python

_VERSIONS = ("3.12", "3.11", "3.13", "3.14", "3.10")
_FIT = (
    "import ensurepip, ssl, sys; sys.exit(not ((3, 10) <= sys.version_info < (3, 15) and sys.maxsize > "
    "2**32))"
)
_GET_PYTHON = (
    "Install Python 3.12 from python.org (on Debian and Ubuntu, the package python3-venv) and run again."
)
# An app started from the Dock does not get the shell's PATH.
_MAC_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin")


def create_environment(
    folder: Path, pip_options: Sequence[str], variables: Mapping[str, str], progress: Progress
) -> None:
    for python in _candidates():
        try:
            run_command(
                python_command(python, "-m", "venv", "--clear", "--without-pip", str(folder)),
                variables,
                progress,
            )
            # Tried inside the environment, where QGIS's Python may no longer find its libraries.
            run_command(python_command(python_in(folder), "-c", _FIT), variables, progress)
        except CommandFailed:
            continue
        progress.info(f"Building the engine on {python}.")
        run_command(python_command(python_in(folder), "-m", "ensurepip"), variables, progress)
        return
    if "--no-index" in pip_options:
        raise UserError(f"No Python on this computer can run the engine. {_GET_PYTHON}")
    _create_with_uv(folder, pip_options, variables, progress)


def _candidates() -> Iterator[Path]:
    # QGIS's Python on macOS is signed so that it refuses extensions that pip installed.
    if sys.platform != "darwin" and (own := qgis_python()):
        yield own
    for version in _VERSIONS:
        for path in (None, *_MAC_FOLDERS) if sys.platform == "darwin" else (None,):
            found = shutil.which(f"python{version}", path=path)
            if found and "QGIS" not in found:
                yield Path(found)


def _create_with_uv(
    folder: Path, pip_options: Sequence[str], variables: Mapping[str, str], progress: Progress
) -> None:
    """uv is a program, not an extension, so any Python can fetch it; it then fetches a Python."""
    progress.info("No Python on this computer can run the engine, so one is being downloaded.")
    own, tools = qgis_python(), folder.parent / "tools"
    try:
        if own is None:
            raise CommandFailed("QGIS's Python was not found")
        # QGIS's own Python may need its home to start.
        home = {**variables, "PYTHONHOME": sys.prefix}
        run_command(
            [str(own), "-m", "pip", "install", *pip_options, "--upgrade", "--target", str(tools), "uv"],
            home,
            progress,
        )
        uv = shutil.which("uv", path=tools / "bin")
        arguments = [
            str(uv),
            "venv",
            "--clear",
            "--seed",
            "--managed-python",
            "--python",
            _VERSIONS[0],
            str(folder),
        ]
        run_command(arguments, {**variables, "UV_PYTHON_INSTALL_DIR": str(tools / "python")}, progress)
    except CommandFailed as failure:
        reason = str(failure).splitlines()[-1]
        raise UserError(
            f"No Python for the engine could be downloaded. {_GET_PYTHON} ({reason})"
        ) from failure
