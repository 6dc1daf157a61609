"""Installing the pretrained weights with which sites are compared."""

from pathlib import Path

from ..core.errors import UserError
from ..core.progress import Progress
from ..core.requests.similar import InstallWeights
from .client import Engine
from .install import InstallSettings

_WITHOUT = "“Find similar sites” and ranking by verdicts cannot run without them. Everything else works."


def install_weights(
    python: Path, settings: InstallSettings, folder: Path | None, output: Path, progress: Progress
) -> None:
    """From the user's folder, or else from the model hub. A failed download leaves a working engine."""
    if folder is None and output.exists():
        return
    if folder is None and settings.wheel_folder:
        progress.warn(
            "This is an offline installation, so the pretrained weights were not fetched. Give their folder "
            f"as IMAGENET_FOLDER. {_WITHOUT}"
        )
        return
    progress.info(
        f"Copying the pretrained weights from {folder}."
        if folder
        else "Fetching the pretrained weights (45 MB) from huggingface.co."
    )
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        with Engine(python, progress, settings.proxy) as engine:
            engine.ask(InstallWeights(folder, output))
    except UserError as error:
        if folder:
            raise
        progress.warn(f"{error} {_WITHOUT}")
