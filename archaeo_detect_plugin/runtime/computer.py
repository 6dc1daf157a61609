"""Which build of PyTorch this computer can run. Decided before anything is downloaded."""

import platform
import re
import shutil
import sys
from typing import NamedTuple

from ..core.errors import UserError
from ..core.progress import Progress
from .commands import CommandFailed, run_command

_PYTORCH_INDEX = "https://download.pytorch.org/whl/"
# PyPI has one build for each system. The others are on PyTorch's own server.
_PYPI_BUILDS = {"linux": "cu130", "win32": "cpu", "darwin": "cpu"}
_DARWIN_OF_MACOS_14 = 23


class GraphicsCard(NamedTuple):
    capability: float
    driver: int


class _CudaBuild(NamedTuple):
    name: str
    least_capability: float
    most_capability: float
    least_driver: int


# The newest first. Capabilities are from torch.cuda.PYTORCH_RELEASES_CODE_CC of the pinned release,
# and drivers from NVIDIA's table of minor version compatibility.
CUDA_BUILDS = (_CudaBuild("cu130", 7.5, 12.9, 580), _CudaBuild("cu126", 5.0, 9.9, 525))


def refuse_unfit_mac() -> None:
    if sys.platform != "darwin":
        return
    # The kernel is asked, since macOS tells older programs that it is 10.16 on an Intel processor.
    if "ARM64" not in platform.version():
        raise UserError(
            "This Mac has an Intel processor, and PyTorch needs Apple silicon (M1 or later) with macOS 14 or "
            "later. Use such a Mac, or a computer with Windows or Linux. Nothing was downloaded."
        )
    if int(platform.release().partition(".")[0]) < _DARWIN_OF_MACOS_14:
        raise UserError(
            "PyTorch needs macOS 14 (Sonoma) or later. Update macOS under System Settings > General > "
            "Software Update, and run again. Nothing was downloaded."
        )


def choose_build(device: str, progress: Progress) -> str:
    """`cpu`, or the name of a CUDA build."""
    if device == "cpu":
        return "cpu"
    card = None if sys.platform == "darwin" else _nvidia_card(progress)
    if card is None:
        # A cluster's login computer may install for others that have the cards.
        return CUDA_BUILDS[0].name if device == "cuda" and sys.platform != "darwin" else "cpu"
    builds = [
        build for build in CUDA_BUILDS if build.least_capability <= card.capability <= build.most_capability
    ]
    for build in builds:
        if card.driver >= build.least_driver:
            return build.name
    if builds:
        progress.warn(
            f"The NVIDIA driver is version {card.driver}, and PyTorch needs {builds[-1].least_driver} or "
            "later for this card, so the CPU is used. To use the card, update its driver and run this again."
        )
    else:
        progress.warn(
            f"PyTorch does not support this NVIDIA card (compute capability {card.capability}), so the CPU "
            "is used."
        )
    return "cpu"


def index_of(build: str) -> str | None:
    """Where to get the build, if not from PyPI."""
    return None if build == _PYPI_BUILDS.get(sys.platform) else _PYTORCH_INDEX + build


def _nvidia_card(progress: Progress) -> GraphicsCard | None:
    """The most capable, which is the one that PyTorch takes."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    lines: list[str] = []
    query = [tool, "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:
        run_command(query, {}, progress, lines.append)
    except CommandFailed as failure:
        # Drivers that are too old for PyTorch do not know the question either.
        progress.warn(
            "The NVIDIA driver did not name a card. If this computer has one, update its driver and run this "
            f"again. ({str(failure).splitlines()[0]})"
        )
        return None
    rows = re.findall(r"^(\d+\.\d+), (\d+)", "\n".join(lines), re.MULTILINE)
    return max((GraphicsCard(float(capability), int(driver)) for capability, driver in rows), default=None)
