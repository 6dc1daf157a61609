"""These tests run in a Windows Python, which stands for QGIS's. `make test-windows` provides one."""

import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from archaeo_detect_plugin.runtime import client, install
from archaeo_detect_plugin.runtime.install import InstallSettings, install_engine
from archaeo_detect_plugin.runtime.warm import stop_idle_engine
from tests.installing import Log, borrowing_wheel
from tests.windows.detection import ROOT


@pytest.fixture(scope="session")
def profile():
    """A QGIS profile with the plugin in it, under a name that no single code page can spell."""
    with tempfile.TemporaryDirectory(prefix="Žiga Müller 輪 ", ignore_cleanup_errors=True) as name:
        plugin = Path(name, "python", "plugins", "archaeo_detect_plugin")
        shutil.copytree(ROOT / plugin.name, plugin, ignore=shutil.ignore_patterns("__pycache__"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(client, "_LAUNCHER", plugin / "engine" / "launch.py")
            patch.setattr(install, "REQUIREMENTS", plugin / "runtime" / "requirements.txt")
            patch.setenv("PIP_CACHE_DIR", str(Path(name, "pip cache")))
            yield Path(name)
        stop_idle_engine()


@pytest.fixture(scope="session")
def installed(profile):
    """The real installer, on the real packages."""
    settings, log = InstallSettings(profile / "archaeo_engine", "cpu"), Log()
    return SimpleNamespace(settings=settings, python=install_engine(settings, log), log=log)


@pytest.fixture
def folder(profile):
    return Path(tempfile.mkdtemp(prefix="Grabhügel é ", dir=profile))


@pytest.fixture
def offline(installed, folder, monkeypatch):
    """Settings for a quick install, of one small wheel that borrows the real packages."""
    monkeypatch.setattr(install, "REQUIREMENTS", folder / "requirements.txt")
    install.REQUIREMENTS.write_text("borrowed==1\n")
    return InstallSettings(folder / "home", wheel_folder=borrowing_wheel(folder / "Räder", installed.python))
