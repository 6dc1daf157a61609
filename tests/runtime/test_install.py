"""The installer with real venv and pip, on a tiny wheel. docs/development.md has the full-size trial."""

import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from qgis.core import QgsProcessingContext, QgsProcessingFeedback, QgsSettings

from archaeo_detect_plugin.algorithms.engine_settings import proxy_variables
from archaeo_detect_plugin.algorithms.install_engine import InstallEngine
from archaeo_detect_plugin.core.errors import Cancelled, UserError
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.runtime import install
from archaeo_detect_plugin.runtime.install import InstallSettings, install_engine, torch_index
from archaeo_detect_plugin.runtime.locate import find_engine_python
from tests.support import engine_python


class Log(Progress):
    def __init__(self, cancel_at=None):
        self.text, self._cancel_at = "", cancel_at

    def info(self, text):
        self.text += text + "\n"

    def is_cancelled(self):
        return self._cancel_at is not None and self._cancel_at in self.text


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """One wheel, which lends the new environment the packages of the test engine."""
    asked = [engine_python(), "-I", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    packages = subprocess.run(asked, capture_output=True, text=True, check=True).stdout
    folder = tmp_path / "Räder 輪"
    folder.mkdir()
    with zipfile.ZipFile(folder / "borrowed-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("borrowed.pth", packages)
        wheel.writestr("borrowed-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: borrowed\nVersion: 1\n")
        wheel.writestr(
            "borrowed-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("borrowed-1.dist-info/RECORD", "")
    monkeypatch.setattr(install, "REQUIREMENTS", tmp_path / "requirements.txt")
    install.REQUIREMENTS.write_text("borrowed==1\n")
    return folder


def test_only_a_working_engine_replaces_a_working_engine(wheels, tmp_path):
    settings, log = InstallSettings(tmp_path / "Žiga Čož", wheel_folder=wheels), Log()
    with pytest.raises(Cancelled):
        install_engine(settings, Log(cancel_at="Building"))
    first = install_engine(settings, log)
    assert "The engine works: PyTorch 2." in log.text

    install.REQUIREMENTS.write_text("torch==2.14.1\nborrowed==2\n")
    with pytest.raises(UserError, match="no wheel for this computer"):
        install_engine(settings, Log())
    assert find_engine_python(None, settings.home) == first

    install.REQUIREMENTS.write_text("borrowed==1\n")
    second = install_engine(settings, Log())
    assert find_engine_python(None, settings.home) == second
    assert list(settings.home.glob("env-*")) == [second.parents[1]]


def test_the_manuals_command_fills_a_wheel_folder(wheels, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "install.md").read_text("utf-8")
    (line,) = (line for line in manual.splitlines() if line.startswith("python -m pip download"))
    local = "--no-index", "--find-links", str(wheels)
    subprocess.run([sys.executable, *line.split()[1:], *local], cwd=tmp_path, check=True)
    assert [path.name for path in (tmp_path / "wheels").iterdir()] == ["borrowed-1-py3-none-any.whl"]


def test_the_algorithm_installs_into_the_profile(wheels, tmp_path, monkeypatch, qgis_app):
    monkeypatch.setattr(
        "archaeo_detect_plugin.algorithms.install_engine.engine_home", lambda: tmp_path / "home"
    )
    given = {"WHEEL_FOLDER": str(wheels)}
    results, succeeded = InstallEngine().create().run(given, QgsProcessingContext(), QgsProcessingFeedback())
    assert succeeded
    assert Path(results["PYTHON"]) == find_engine_python(None, tmp_path / "home")


def test_pip_goes_through_qgis_proxy(wheels, tmp_path, monkeypatch, qgis_app):
    asked = []

    class Proxy(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_error(404)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = {
            "Enabled": True,
            "Type": "HttpProxy",
            "Host": "127.0.0.1",
            "Port": server.server_port,
            "User": "me",
            "Password": "p@ss",
        }
        for name, value in options.items():
            QgsSettings().setValue(f"proxy/proxy{name}", value)
        proxy = proxy_variables()
        QgsSettings().remove("proxy")
        assert proxy_variables() == {}
        monkeypatch.setenv("PIP_CONFIG_FILE", str(Path("/dev/null")))
        monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple")
        monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        with pytest.raises(UserError, match="No matching distribution"):
            install_engine(InstallSettings(tmp_path / "home", "cuda", proxy=proxy), Log())
        server.shutdown()
    assert asked == [("http://127.0.0.1:9/simple/borrowed/", "Basic bWU6cEBzcw==")]


@pytest.mark.parametrize(
    ("platform", "card", "build"),
    [
        ("win32", False, None),
        ("win32", True, "cu130"),
        ("linux", False, "cpu"),
        ("linux", True, None),
        ("darwin", False, None),
    ],
)
def test_the_build_suits_the_computer(monkeypatch, platform, card, build):
    monkeypatch.setattr(install.shutil, "which", lambda name: card)
    index = torch_index(platform, "auto")
    assert (index and index.rpartition("/")[2]) == build
