"""Basing the engine's environment on a Python that can load PyTorch, and on another if that one goes."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import UserError
from ..core.progress import Progress
from .commands import CommandFailed, run_command
from .environment import python_command
from .failures import disk_trouble, explain_download, with_last_line
from .pythons import installed_pythons, python_in, qgis_python, qgis_python_version

_VERSIONS = ("3.12", "3.11", "3.13", "3.14", "3.10")
_CONFIGURATION = "pyvenv.cfg"
# A Mac may run an Intel Python through Rosetta, and PyTorch has no build for that.
_FIT = (
    "import ensurepip, platform, ssl, sys; "
    "intel_mac = sys.platform == 'darwin' and platform.machine() != 'arm64'; "
    "sys.exit(intel_mac or sys.maxsize < 2**32 or '%d.%d' % sys.version_info[:2] not in sys.argv[1:])"
)
_GET_PYTHON = (
    "Install Python 3.12 from python.org (on Debian and Ubuntu, the package python3-venv) and run again."
)


@dataclass(frozen=True)
class Downloads:
    """How pip is to be run, and whether it may use the network. The default may not."""

    pip_options: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    allowed: bool = False


def create_environment(folder: Path, downloads: Downloads, progress: Progress) -> None:
    for python in installed_pythons(_VERSIONS):
        shutil.rmtree(folder, ignore_errors=True)
        if _base_on(python, folder, _VERSIONS, progress):
            progress.info(f"The engine will use the Python at {python}.")
            run_command(python_command(python_in(folder), "-m", "ensurepip"), downloads.variables, progress)
            return
    if not downloads.allowed:
        raise UserError(f"No Python on this computer can run the engine. {_GET_PYTHON}")
    progress.info("No Python on this computer can run the engine, so one is being downloaded.")
    try:
        _base_on_download(_VERSIONS[0], folder, ["--clear", "--seed"], downloads, progress)
    except CommandFailed as failure:
        otherwise = f"No Python for the engine could be downloaded. {_GET_PYTHON}"
        raise UserError(explain_download(str(failure), otherwise)) from failure


def has_lost_its_python(folder: Path) -> bool:
    """An environment holds no Python, but points to one. Upgrading QGIS removes or replaces that."""
    configuration = _configuration(folder)
    if not configuration:
        return False
    if sys.platform != "win32":
        return not python_in(folder).is_file()
    base = Path(configuration.get("home", "")) / "python.exe"
    replaced = base == qgis_python() and python_version_of(folder) != qgis_python_version()
    return replaced or not base.is_file()


def python_version_of(folder: Path) -> str:
    """The version that an environment's compiled packages were made for, such as "3.12"."""
    configuration = _configuration(folder)
    # uv names it differently from venv.
    version = configuration.get("version") or configuration.get("version_info", "")
    return ".".join(version.split(".")[:2])


def repair_environment(folder: Path, downloads: Downloads, progress: Progress) -> bool:
    """Point it to another Python of the same version, and keep its packages. False if there is none."""
    version, configuration = python_version_of(folder), folder / _CONFIGURATION
    before = configuration.read_bytes()
    repaired = False
    try:
        repaired = any(
            _base_on(python, folder, [version], progress) for python in installed_pythons([version])
        )
        if not repaired and downloads.allowed:
            progress.info(f"Downloading Python {version}, so that the engine's packages can be kept.")
            _remove_links(folder)
            _base_on_download(version, folder, ["--allow-existing"], downloads, progress)
            repaired = True
    except CommandFailed as failure:
        progress.info(with_last_line(f"Python {version} could not be downloaded.", str(failure)))
    finally:
        if not repaired:
            # So that it is still seen to be broken next time.
            _remove_links(folder)
            if configuration.read_bytes() != before:
                configuration.write_bytes(before)
    return repaired


def _configuration(folder: Path) -> dict[str, str]:
    path = folder / _CONFIGURATION
    lines = path.read_text("utf-8", errors="replace").splitlines() if path.is_file() else []
    pairs = (line.partition("=") for line in lines)
    return {name.strip(): value.strip() for name, _, value in pairs}


def _remove_links(folder: Path) -> None:
    """venv would keep links that lead nowhere."""
    for link in folder.glob("bin/python*"):
        link.unlink()


def _base_on(python: Path, folder: Path, versions: Sequence[str], progress: Progress) -> bool:
    _remove_links(folder)
    try:
        run_command(python_command(python, "-m", "venv", "--without-pip", str(folder)), {}, progress)
        # Tried inside the environment, where QGIS's Python may no longer find its libraries.
        run_command(python_command(python_in(folder), "-c", _FIT, *versions), {}, progress)
    except CommandFailed as failure:
        # No other Python would do better.
        if trouble := disk_trouble(str(failure)):
            raise UserError(trouble) from failure
        return False
    return True


def _base_on_download(
    version: str, folder: Path, uv_options: Sequence[str], downloads: Downloads, progress: Progress
) -> None:
    """uv is a program, not an extension, so any Python can fetch it; it then fetches a Python."""
    own, tools = qgis_python(), folder.parent / "tools"
    if own is None:
        raise CommandFailed("QGIS's Python was not found")
    run_command(
        [str(own), "-m", "pip", "install", *downloads.pip_options, "--upgrade", "--target", str(tools), "uv"],
        # QGIS's own Python may need its home to start.
        {**downloads.variables, "PYTHONHOME": sys.prefix},
        progress,
    )
    uv = shutil.which("uv", path=tools / "bin")
    wanted = f"cpython-{version}-macos-aarch64-none" if sys.platform == "darwin" else version
    run_command(
        [str(uv), "venv", "--no-cache", *uv_options, "--managed-python", "--python", wanted, str(folder)],
        {**downloads.variables, "UV_PYTHON_INSTALL_DIR": str(tools / "python")},
        progress,
    )
