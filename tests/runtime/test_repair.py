"""An engine after QGIS's Python has gone, and what the installer downloads. Real venv and pip."""

import os
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.runtime import base_python, install, pythons
from archaeo_detect_plugin.runtime.base_python import Downloads, create_environment, has_lost_its_python
from archaeo_detect_plugin.runtime.install import InstallSettings, install_engine
from archaeo_detect_plugin.runtime.locate import find_engine_python
from archaeo_detect_plugin.runtime.proof import Proof
from tests.installing import Log, lend_pip, printed_by, write_wheel
from tests.support import engine_python

VERSION = pythons.qgis_python_version()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An engine of one small package, from a server of our own. Its proof is left out."""
    folder, downloads = tmp_path_factory.mktemp("Žiga Čož"), []

    class Index(SimpleHTTPRequestHandler):
        def end_headers(self):
            self.send_header("Cache-Control", "max-age=3600")
            super().end_headers()

        def log_message(self, *arguments):
            downloads.append(self.path)

    write_wheel(folder / "small", "small", {"small.py": "WORKS = True"})
    (folder / "requirements.txt").write_text("small==1\n")
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Index, directory=folder)) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        patch.setattr(install, "REQUIREMENTS", folder / "requirements.txt")
        patch.setattr(install, "index_of", lambda build: None)
        patch.setattr(install, "prove_engine", lambda *_: Proof("2", "cpu", "CPU"))
        lend_pip(patch, engine_python())
        patch.setenv("PIP_CONFIG_FILE", os.devnull)
        patch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{server.server_port}/")
        patch.setenv("PIP_TRUSTED_HOST", "127.0.0.1")  # or pip would not cache what comes over plain HTTP
        patch.setenv("PIP_CACHE_DIR", str(folder / "cache"))
        patch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        patch.setenv("PATH", str(folder))
        settings = InstallSettings(folder / "home", "cpu")
        upgrade_qgis(patch, folder, "3.40.1")
        python = install_engine(settings, Log())
        assert downloads[-1].endswith(".whl")
        downloads.clear()
        yield SimpleNamespace(folder=folder, settings=settings, python=python, downloads=downloads)
        server.shutdown()


def upgrade_qgis(monkeypatch, folder, name):
    for old in folder.glob("QGIS *"):
        shutil.rmtree(old)
    python = folder / f"QGIS {name}" / "bin" / f"python{VERSION}"
    python.parent.mkdir(parents=True)
    python.symlink_to(Path(sys.executable).resolve())
    monkeypatch.setattr(pythons, "qgis_python", lambda: python)


def test_pip_leaves_no_cache(installed):
    assert not list((installed.folder / "cache").rglob("*"))


def test_any_job_repairs_the_engine_after_an_upgrade(installed, monkeypatch):
    upgrade_qgis(monkeypatch, installed.folder, "3.40.2")
    assert not installed.python.exists()
    assert find_engine_python(None, installed.settings.home) == installed.python
    assert printed_by(installed.python, "import small; print(small.WORKS)") == "True"
    assert installed.downloads == []


def test_the_installer_repairs_and_keeps_the_engine_without_a_download(installed, monkeypatch):
    upgrade_qgis(monkeypatch, installed.folder, "3.44.0")
    for _ in ("repaired", "kept"):
        assert install_engine(installed.settings, Log()) == installed.python
    assert printed_by(installed.python, "import small; print(small.WORKS)") == "True"
    assert installed.downloads == []


def test_a_qgis_with_another_python_costs_only_the_download_of_a_python(installed, monkeypatch):
    def download(version, folder, options, downloads, progress):
        """What uv does, without the network."""
        assert (version, options) == (VERSION, ["--allow-existing"])
        (folder / "bin" / "python").symlink_to(Path(sys.executable).resolve())

    upgrade_qgis(monkeypatch, installed.folder, "4.0.0")
    monkeypatch.setattr(pythons, "qgis_python_version", lambda: "3.14")
    monkeypatch.setattr(base_python, "_base_on_download", download)
    with pytest.raises(UserError, match=r"QGIS is upgraded.*Install the engine"):
        find_engine_python(None, installed.settings.home)
    assert has_lost_its_python(installed.python.parents[1])
    assert install_engine(installed.settings, Log()) == installed.python
    assert printed_by(installed.python, "import small; print(small.WORKS)") == "True"
    assert installed.downloads == []


def test_a_full_disk_is_not_blamed_on_python(tmp_path, monkeypatch):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho 'Error: [Errno 28] No space left on device'; exit 1\n")
    python.chmod(0o755)
    monkeypatch.setattr(pythons, "qgis_python", lambda: python)
    with pytest.raises(UserError, match="The disk is full"):
        create_environment(tmp_path / "env", Downloads(), Log())
