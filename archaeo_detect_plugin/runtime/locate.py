"""Finding a Python that can run the engine."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ..core.errors import UserError
from ..core.progress import Progress
from .base_python import Downloads, has_lost_its_python, repair_environment
from .pythons import python_in, qgis_python

_PACKAGES = ("torch", "segmentation_models_pytorch", "safetensors", "scipy", "skimage")
# Names the environment in use. An install writes it last, so a broken one is never found.
POINTER = "current.txt"


class Chosen(NamedTuple):
    path: Path
    origin: str


def chosen_by_user(setting: str) -> Chosen | None:
    """`setting` is the provider's option."""
    choices = {
        "The ARCHAEO_PYTHON variable": os.environ.get("ARCHAEO_PYTHON", ""),
        "The option under Processing > Providers > Archaeo Detect": setting,
    }
    for origin, text in choices.items():
        # Windows' "Copy as path" adds the quotes.
        if path := text.strip().strip('"'):
            return Chosen(Path(path), origin)
    return None


def find_engine_python(chosen: Chosen | None, home: Path) -> Path:
    """`home` is the folder that the installer uses."""
    if chosen:
        if not chosen.path.is_file():
            raise UserError(
                f"{chosen.origin} names a Python that is not there, {chosen.path}. Correct or clear it."
            )
        return chosen.path
    environment = installed_environment(home)
    # Pointing it to the new QGIS's Python takes a moment, and downloads nothing.
    if (
        environment
        and has_lost_its_python(environment)
        and not repair_environment(environment, Downloads(), Progress())
    ):
        raise UserError(
            "The Python that the engine was built on is gone, as happens when QGIS is upgraded. Run "
            "“Install the engine” (qgis_process run archaeo:installengine) to repair it, then run this again."
        )
    if environment and python_in(environment).is_file():
        return python_in(environment)
    if all(find_spec(package) for package in _PACKAGES) and (own := qgis_python()):
        return own
    raise UserError(
        "The engine that runs the models is not installed yet. Run “Install the engine” from the Archaeo "
        "Detect group of the Processing Toolbox (qgis_process run archaeo:installengine), then run this "
        "again."
    )


def installed_environment(home: Path) -> Path | None:
    pointer = home / POINTER
    return home / pointer.read_text("utf-8").strip() if pointer.is_file() else None
