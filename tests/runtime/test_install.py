"""The installer with real venv and pip, on a tiny wheel. tests/windows installs the real packages."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from qgis.core import QgsProcessingContext, QgsSettings

from archaeo_detect_plugin.algorithms.install_engine import InstallEngine
from archaeo_detect_plugin.algorithms.support.engine_settings import proxy_variables
from archaeo_detect_plugin.core.errors import Cancelled, UserError
from archaeo_detect_plugin.runtime import install
from archaeo_detect_plugin.runtime.install import InstallSettings, install_engine
from archaeo_detect_plugin.runtime.locate import find_engine_python
from archaeo_detect_plugin.runtime.proof import Proof
from tests.installing import Log, borrowing_wheel, lend_pip
from tests.support import engine_python


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    monkeypatch.setattr(install, "REQUIREMENTS", tmp_path / "requirements.txt")
    install.REQUIREMENTS.write_text("borrowed==1\n")
    return borrowing_wheel(tmp_path / "Räder 輪", engine_python())


def installed_by_the_algorithm(wheels, home, log, monkeypatch):
    monkeypatch.setattr("archaeo_detect_plugin.algorithms.install_engine.engine_home", lambda: home)
    given = {"WHEEL_FOLDER": str(wheels)}
    results, succeeded = InstallEngine().create().run(given, QgsProcessingContext(), log)
    assert succeeded
    return Path(results["PYTHON"])


def test_only_a_working_engine_replaces_a_working_engine(wheels, tmp_path, log, monkeypatch):
    """Only the last installation installs pip and loads PyTorch."""
    settings = InstallSettings(tmp_path / "Žiga Čož", wheel_folder=wheels)
    with pytest.raises(Cancelled):
        install_engine(settings, Log(cancel_at="The engine will use"))
    with monkeypatch.context() as patch:
        lend_pip(patch, engine_python())
        patch.setattr(install, "prove_engine", lambda *_: Proof("2", "cpu", "CPU"))
        first = install_engine(settings, Log())

        install.REQUIREMENTS.write_text("torch==2.14.1\nborrowed==2\n")
        with pytest.raises(UserError, match="The folder of packages lacks one"):
            install_engine(settings, Log())
    assert find_engine_python(None, settings.home) == first

    install.REQUIREMENTS.write_text("borrowed==1\n")
    second = installed_by_the_algorithm(wheels, settings.home, log, monkeypatch)
    assert "The engine works: PyTorch 2." in str(log)
    assert find_engine_python(None, settings.home) == second
    assert list(settings.home.glob("env-*")) == [second.parents[1]]


def test_the_manuals_command_fills_a_wheel_folder(wheels, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "install.md").read_text("utf-8")
    (line,) = (line for line in manual.splitlines() if line.startswith("python -m pip download"))
    local = "--no-index", "--find-links", str(wheels)
    subprocess.run([sys.executable, *line.split()[1:], *local], cwd=tmp_path, check=True)
    assert [path.name for path in (tmp_path / "wheels").iterdir()] == ["borrowed-1-py3-none-any.whl"]


def test_pip_goes_through_qgis_proxy(wheels, tmp_path, monkeypatch, qgis_app):
    lend_pip(monkeypatch, engine_python())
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
