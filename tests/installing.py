"""Small stand-ins for what the installer downloads. They need no QGIS, so tests/windows uses them too."""

import subprocess
import zipfile
from pathlib import Path

from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.runtime import base_python


class Log(Progress):
    def __init__(self, cancel_at=None):
        self.text, self.warnings, self._cancel_at = "", [], cancel_at

    def info(self, text):
        self.text += text + "\n"

    def warn(self, text):
        self.warnings.append(text)

    def is_cancelled(self):
        return self._cancel_at is not None and self._cancel_at in self.text


def printed_by(python, code):
    command = [python, "-I", "-X", "utf8", "-c", code]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout.strip()


def packages_folder(python):
    return printed_by(python, "import sysconfig; print(sysconfig.get_path('purelib'))")


def borrowing_wheel(folder, lender):
    """Its .pth file lends an environment the packages of another Python."""
    line = f"import sys; sys.path.append({packages_folder(lender)!a})\n"
    return write_wheel(folder, "borrowed", {"borrowed.pth": line})


def lend_pip(monkeypatch, lender):
    """New environments get a link to another Python's pip. Installing their own takes seconds."""
    run_command, pip = base_python.run_command, Path(packages_folder(lender), "pip")

    def run_or_link(command, *others):
        if command[-1] == "ensurepip":
            Path(packages_folder(command[0]), "pip").symlink_to(pip)
        else:
            run_command(command, *others)

    monkeypatch.setattr(base_python, "run_command", run_or_link)


def write_wheel(folder, name, files):
    """Version 1 of a package. Returns the folder."""
    folder.mkdir(exist_ok=True)
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
        for path, text in about.items():
            wheel.writestr(f"{name}-1.dist-info/{path}", text)
    return folder
