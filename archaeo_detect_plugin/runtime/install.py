"""Installing the engine into an environment of its own."""

import math
import re
import shutil
import sys
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import UserError
from ..core.files import replacing
from ..core.messages import Message
from ..core.progress import Progress
from .base_python import create_environment
from .client import Engine
from .commands import CommandFailed, run_command
from .environment import python_command
from .failures import explain
from .locate import POINTER, installed_environment, python_in
from .warm import stop_idle_engine

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_PYTORCH_INDEX = "https://download.pytorch.org/whl/"
# PyPI has the CUDA build for Linux and the CPU build for Windows. The others are PyTorch's own.
_OTHER_BUILDS = {("linux", "cpu"): "cpu", ("win32", "cuda"): "cu130"}
_ABANDONED_SECONDS = 24 * 3600


@dataclass(frozen=True)
class InstallSettings:
    home: Path
    device: str = "auto"
    wheel_folder: Path | None = None
    proxy: Mapping[str, str] = field(default_factory=dict)


def install_engine(settings: InstallSettings, progress: Progress) -> Path:
    """Builds beside the engine in use, and changes over only after a forward pass."""
    wheels = settings.wheel_folder
    if wheels and not any(wheels.glob("*.whl")):
        raise UserError(
            f"{wheels} holds no .whl files. Choose the folder that pip download filled, or leave it empty."
        )
    settings.home.mkdir(parents=True, exist_ok=True)
    folder = settings.home / f"env-{uuid.uuid4().hex[:6]}"
    try:
        _Installer(settings, folder, progress).run()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    stop_idle_engine()
    previous = installed_environment(settings.home)
    with replacing(settings.home / POINTER) as draft:
        draft.write_text(folder.name, "utf-8")
    for other in settings.home.glob("env-*"):
        # A young stranger may be another install at work.
        if other != folder and (
            other == previous or time.time() - other.stat().st_mtime > _ABANDONED_SECONDS
        ):
            shutil.rmtree(other, ignore_errors=True)
    progress.advance(1)
    return python_in(folder)


def torch_index(platform: str, device: str) -> str | None:
    """Where to get PyTorch, if not from PyPI."""
    if device == "auto":
        device = "cuda" if shutil.which("nvidia-smi") else "cpu"
    build = _OTHER_BUILDS.get((platform, device))
    return _PYTORCH_INDEX + build if build else None


class _Installer:
    def __init__(self, settings: InstallSettings, folder: Path, progress: Progress) -> None:
        self._settings, self._folder, self._progress = settings, folder, progress
        self._lines = 0
        self._options = [
            "--only-binary",
            ":all:",
            "--no-input",
            "--disable-pip-version-check",
            "--progress-bar",
            "off",
        ]
        if settings.wheel_folder:
            self._options += ["--no-index", "--find-links", settings.wheel_folder.as_uri()]
        # pip unpacks gigabytes, and the usual place for that is often small.
        self._scratch = folder / "tmp"
        # The user's own pip settings must not send the packages anywhere else.
        self._variables = {**settings.proxy, "PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"}

    def run(self) -> None:
        try:
            create_environment(self._folder, self._options, self._variables, self._progress)
            self._scratch.mkdir()
            self._install_torch_build()
            self._pip("--requirement", str(REQUIREMENTS))
            shutil.rmtree(self._scratch, ignore_errors=True)
        except CommandFailed as failure:
            raise UserError(explain(str(failure), "The engine could not be installed.")) from failure
        self._progress.info("Checking the engine with a forward pass.")
        with Engine(python_in(self._folder), self._progress) as engine:
            engine.send(Message("check"))
            report = engine.receive().fields
        self._progress.info(f"The engine works: PyTorch {report['torch']} on {report['device']}.")
        if self._settings.device == "cuda" and not report["device"].startswith("CUDA"):
            self._progress.warn(
                "PyTorch finds no usable NVIDIA card, so it will use the CPU. A newer NVIDIA driver may help."
            )

    def _install_torch_build(self) -> None:
        index = torch_index(sys.platform, self._settings.device)
        if index is None or self._settings.wheel_folder:
            return
        pins = re.findall(r"^torch(?:vision)?==\S+", REQUIREMENTS.read_text("utf-8"), re.MULTILINE)
        try:
            self._pip("--retries", "1", "--timeout", "20", "--index-url", index, *pins)
        except CommandFailed:
            self._progress.warn(
                "PyTorch's own server did not supply that build, so the standard build is installed."
            )

    def _pip(self, *arguments: str) -> None:
        command = python_command(python_in(self._folder), "-m", "pip", "install", *self._options, *arguments)
        run_command(command, {**self._variables, "TMPDIR": str(self._scratch)}, self._progress, self._show)

    def _show(self, line: str) -> None:
        if line.startswith(("Downloading", "Processing", "Using cached")) and ".metadata" not in line:
            self._lines += 1
            self._progress.info(line)
            # pip does not say how many packages there will be; about forty is usual.
            self._progress.advance(0.85 * (1 - math.exp(-self._lines / 20)))
        elif line.startswith("Installing"):
            self._progress.info("Unpacking the packages. This can take some minutes.")
