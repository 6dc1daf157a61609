"""A new QGIS profile with the built zip in it, used as a user would: through qgis_process."""

import os
import subprocess
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]


def built_zip() -> Path:
    found = sorted((ROOT / "dist").glob("*.zip"))
    if not found:
        raise SystemExit("There is no zip in dist/. Run make zip.")
    return found[0]


class CleanProfile:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Without the last of these, the plugin is compiled once, as it is for a user.
        unwanted = "QGIS_PLUGINPATH", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE"
        self.variables = {name: value for name, value in os.environ.items() if name not in unwanted}
        self.variables["QGIS_CUSTOM_CONFIG_PATH"] = str(folder)
        # The model hub's downloads are shared, and all else that is cached starts empty.
        usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        self.cache = folder / "cache"
        self.variables.setdefault("HF_HOME", str(usual / "huggingface"))
        self.variables["XDG_CACHE_HOME"] = str(self.cache)
        with zipfile.ZipFile(built_zip()) as archive:
            archive.extractall(folder / "profiles" / "default" / "python" / "plugins")
        self.command("plugins", "enable", "archaeo_detect_plugin").check_returncode()

    def start(self, *arguments: str, **streams: Any) -> "subprocess.Popen[str]":
        return subprocess.Popen(
            ["qgis_process", *arguments], env=self.variables, cwd=self.folder, encoding="utf-8", **streams
        )

    def command(self, *arguments: str) -> "subprocess.CompletedProcess[str]":
        process = self.start(*arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        printed, errors = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, printed, errors)


def flags(parameters: Mapping[str, object]) -> list[str]:
    return [
        f"--{name}={item}"
        for name, value in parameters.items()
        for item in (value if isinstance(value, list) else [value])
    ]
