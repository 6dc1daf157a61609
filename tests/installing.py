"""Small stand-ins for what the installer downloads. They need no QGIS, so tests/windows uses them too."""

import subprocess
import zipfile

from archaeo_detect_plugin.core.progress import Progress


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


def borrowing_line(lender):
    """For a .pth file, which lends an environment the packages of another Python."""
    return f"import sys; sys.path.append({packages_folder(lender)!a})\n"


def borrowing_wheel(folder, lender):
    return write_wheel(folder, "borrowed", {"borrowed.pth": borrowing_line(lender)})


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
