"""Installing the engine into an environment of its own."""

import math
import re
import shutil
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..core.errors import UserError
from ..core.progress import Progress
from ..core.system.files import replacing
from .base_python import (
    Downloads,
    create_environment,
    has_lost_its_python,
    python_version_of,
    repair_environment,
)
from .commands import CommandFailed, run_command
from .computer import choose_build, index_of, refuse_unfit_mac
from .environment import python_command
from .failures import disk_trouble, explain_pip
from .locate import POINTER, installed_environment
from .proof import Proof, prove_engine
from .pythons import python_in
from .warm import stop_idle_engine

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
_ABANDONED_SECONDS = 24 * 3600
_PIP_OPTIONS = (
    "--only-binary=:all:",
    "--no-input",
    "--disable-pip-version-check",
    "--progress-bar=off",
    # pip would keep a copy of every download, gigabytes for CUDA, where the user would never find it.
    "--no-cache-dir",
)


@dataclass(frozen=True)
class InstallSettings:
    home: Path
    device: str = "auto"
    wheel_folder: Path | None = None
    proxy: Mapping[str, str] = field(default_factory=dict)


def install_engine(settings: InstallSettings, progress: Progress) -> Path:
    """Keeps or repairs the engine in use if it can. Otherwise it builds another beside it."""
    wheels = settings.wheel_folder
    if wheels and not any(wheels.glob("*.whl")):
        raise UserError(
            f"{wheels} holds no .whl files. Choose the folder that pip download filled, or leave it empty."
        )
    refuse_unfit_mac()
    settings.home.mkdir(parents=True, exist_ok=True)
    installer, previous = _Installer(settings, progress), installed_environment(settings.home)
    folder = previous if previous and installer.can_keep(previous) else installer.build_anew()
    stop_idle_engine()
    with replacing(settings.home / POINTER) as draft:
        draft.write_text(folder.name, "utf-8")
    for other in settings.home.glob("env-*"):
        # A recent folder that is not ours may belong to an install that is still running.
        if other != folder and (
            other == previous or time.time() - other.stat().st_mtime > _ABANDONED_SECONDS
        ):
            shutil.rmtree(other, ignore_errors=True)
    progress.advance(1)
    return python_in(folder)


class _Installer:
    def __init__(self, settings: InstallSettings, progress: Progress) -> None:
        self._settings, self._progress = settings, progress
        self._build = choose_build(settings.device, progress)
        self._lines = 0
        wheels = settings.wheel_folder
        source = ("--no-index", "--find-links", wheels.as_uri()) if wheels else ()
        # The user's own pip settings must not send the packages anywhere else.
        variables = {**settings.proxy, "PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0"}
        self._downloads = Downloads((*_PIP_OPTIONS, *source), variables, allowed=wheels is None)

    def can_keep(self, folder: Path) -> bool:
        """Whether this environment works, or can be made to, without downloading its packages again."""
        needs_repair = has_lost_its_python(folder)
        if needs_repair and not self._repair(folder):
            return False
        # Wheels cost no download, and may hold another build.
        if self._settings.wheel_folder and not needs_repair:
            return False
        if not self._has_the_packages(folder):
            return False
        try:
            proof = prove_engine(folder, self._progress)
        except UserError as error:
            self._progress.info(
                f"The installed engine does not work, so it is installed again. It said: {error}"
            )
            return False
        if not (self._has_the_build(proof) or (needs_repair and self._settings.device == "auto")):
            return False
        self._progress.info("The installed packages are up to date, so none were downloaded.")
        self._report(proof)
        return True

    def build_anew(self) -> Path:
        """The folder is kept only after a forward pass."""
        folder = self._settings.home / f"env-{uuid.uuid4().hex[:6]}"
        try:
            self._fill(folder)
            self._report(prove_engine(folder, self._progress))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return folder

    def _repair(self, folder: Path) -> bool:
        self._progress.info("The Python that the engine was built on is gone, as after an upgrade of QGIS.")
        if repair_environment(folder, self._downloads, self._progress):
            return True
        self._progress.info(
            f"The engine's packages fit only Python {python_version_of(folder)}, so they are installed again."
        )
        return False

    def _has_the_packages(self, folder: Path) -> bool:
        lines: list[str] = []
        try:
            self._pip(folder, ["--no-index", "--dry-run", "--requirement", str(REQUIREMENTS)], lines.append)
        except CommandFailed:
            return False
        return not any(line.startswith("Would install") for line in lines)

    def _has_the_build(self, proof: Proof) -> bool:
        if self._settings.device == "cpu":
            return proof.build == "cpu"
        return self._build in ("cpu", proof.build) or proof.on_cuda

    def _fill(self, folder: Path) -> None:
        try:
            create_environment(folder, self._downloads, self._progress)
            (folder / "tmp").mkdir()
            self._install_torch_build(folder)
            self._pip(folder, ["--requirement", str(REQUIREMENTS)], self._show)
        except CommandFailed as failure:
            raise UserError(explain_pip(str(failure), offline=not self._downloads.allowed)) from failure
        shutil.rmtree(folder / "tmp", ignore_errors=True)

    def _install_torch_build(self, folder: Path) -> None:
        index = index_of(self._build)
        if index is None or self._settings.wheel_folder:
            return
        pins = re.findall(r"^torch(?:vision)?==\S+", REQUIREMENTS.read_text("utf-8"), re.MULTILINE)
        try:
            self._pip(folder, ["--retries", "1", "--timeout", "20", "--index-url", index, *pins], self._show)
        except CommandFailed as failure:
            if disk_trouble(str(failure)):
                raise
            self._progress.warn(
                f"PyTorch's own server did not supply the {self._build} build, so the standard build is "
                "installed."
            )

    def _report(self, proof: Proof) -> None:
        self._progress.info(f"The engine works: PyTorch {proof.torch} on {proof.device}.")
        if proof.gpu_failure:
            self._progress.warn(
                "The graphics card failed the check, so the engine uses the CPU. After updating its driver "
                f"or the system, run this again to check it once more. It said: {proof.gpu_failure}"
            )
        elif self._build != "cpu" and proof.build == "cpu":
            self._progress.warn(
                "This version of PyTorch runs only on the CPU, so the NVIDIA card is not used. The card "
                f"needs PyTorch's {self._build} build."
            )
        elif self._build != "cpu" and not proof.on_cuda:
            self._progress.warn(
                f"PyTorch's {proof.build} build finds no NVIDIA card that it can use, so the engine uses the "
                "CPU."
            )

    def _pip(self, folder: Path, arguments: list[str], on_line: Callable[[str], None]) -> None:
        options = self._downloads.pip_options
        command = python_command(python_in(folder), "-m", "pip", "install", *options, *arguments)
        # pip unpacks gigabytes, and the usual place for that is often small.
        variables = {**self._downloads.variables, "TMPDIR": str(folder / "tmp")}
        run_command(command, variables, self._progress, on_line)

    def _show(self, line: str) -> None:
        if line.startswith(("Downloading", "Processing")) and ".metadata" not in line:
            self._lines += 1
            self._progress.info(line)
            # pip does not say how many packages there will be; about forty is usual.
            self._progress.advance(0.85 * (1 - math.exp(-self._lines / 20)))
        elif line.startswith("Installing"):
            self._progress.info("Unpacking the packages. This can take some minutes.")
