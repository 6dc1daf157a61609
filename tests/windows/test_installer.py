import re
import shutil
import subprocess
import sys
import winreg
from pathlib import Path

import pytest

from archaeo_detect_plugin.core.errors import Cancelled, UserError
from archaeo_detect_plugin.runtime import install, pythons
from archaeo_detect_plugin.runtime.computer import choose_build, index_of
from archaeo_detect_plugin.runtime.install import install_engine
from archaeo_detect_plugin.runtime.locate import chosen_by_user, find_engine_python
from tests.installing import Log, printed_by, write_wheel

PYTHON_311 = Path(sys.exec_prefix)
PYTHON_310 = PYTHON_311.with_name("python-3.10")
# The folder that QGIS gives a user with a name of twenty letters, the most that Windows allows.
LONGEST_HOME = rf"C:\Users\{'n' * 20}\AppData\Roaming\QGIS\QGIS3\profiles\default\archaeo_engine"
# Wine is slow to copy files.
NOT_NEEDED = ("*.pdb", "site-packages", "include", "share", "Tools", "tcl*", "tk*", "idlelib", "distutils")


def test_the_pinned_packages_install_and_work(installed):
    (pinned,) = re.findall(r"^torch==(\S+)", install.REQUIREMENTS.read_text("utf-8"), re.MULTILINE)
    assert f"The engine works: PyTorch {pinned}+cpu on CPU" in installed.log.text
    assert installed.log.warnings == []
    assert printed_by(installed.python, "import sys; print(sys.platform)") == "win32"


def test_nothing_but_the_engine_stays_behind(installed, profile):
    environment = installed.python.parents[1]
    assert {path.name for path in installed.settings.home.iterdir()} == {"current.txt", environment.name}
    assert not (environment / "tmp").exists()
    assert not (profile / "pip cache").exists()


def test_no_path_is_too_long_for_windows(installed):
    home = installed.settings.home
    longest = max((str(path.relative_to(home)) for path in home.rglob("*") if path.suffix != ".pyc"), key=len)
    assert len(f"{LONGEST_HOME}\\{longest}") < 260, longest


def test_running_it_again_downloads_nothing(installed):
    log = Log()
    assert install_engine(installed.settings, log) == installed.python
    assert "The engine works" in log.text
    assert "Downloading" not in log.text


def test_the_installed_engine_is_found(installed):
    assert find_engine_python(None, installed.settings.home) == installed.python


def test_a_path_from_copy_as_path_is_understood(installed, folder):
    assert find_engine_python(chosen_by_user(f'"{installed.python}"'), folder) == installed.python


def test_without_an_engine_the_installer_is_named(folder):
    with pytest.raises(UserError, match=r"not installed yet.*Install the engine"):
        find_engine_python(None, folder)


def test_python_is_found_when_the_executable_is_qgis(monkeypatch):
    real = Path(sys.executable)
    monkeypatch.setattr(sys, "executable", r"C:\Program Files\QGIS 3.44.0\bin\qgis-bin.exe")
    assert pythons.qgis_python().samefile(real)


@pytest.mark.parametrize("moment", ["The engine will use", "Processing", "Checking"])
def test_a_cancelled_install_leaves_nothing(offline, moment):
    with pytest.raises(Cancelled):
        install_engine(offline, Log(cancel_at=moment))
    assert list(offline.home.iterdir()) == []


def test_only_a_working_engine_replaces_a_working_engine(offline):
    first = install_engine(offline, Log())
    install.REQUIREMENTS.write_text("borrowed==2\n")
    with pytest.raises(UserError, match="folder of packages lacks"):
        install_engine(offline, Log())
    assert find_engine_python(None, offline.home) == first

    install.REQUIREMENTS.write_text("borrowed==1\n")
    second = install_engine(offline, Log())
    assert second != first
    assert list(offline.home.glob("env-*")) == [second.parents[1]]


def test_a_damaged_wheel_is_named(offline):
    (offline.wheel_folder / "borrowed-1-py3-none-any.whl").write_bytes(b"half a download")
    with pytest.raises(UserError, match="A package is damaged"):
        install_engine(offline, Log())


@pytest.mark.parametrize(("code", "remedy"), [(1455, "ran out of memory"), (1114, "Visual C")])
def test_why_torch_does_not_load(offline, code, remedy):
    write_wheel(offline.wheel_folder, "broken", {"torch.py": f"import ctypes; raise ctypes.WinError({code})"})
    install.REQUIREMENTS.write_text("borrowed==1\nbroken==1\n")
    with pytest.raises(UserError, match=remedy):
        install_engine(offline, Log())
    assert list(offline.home.iterdir()) == []


@pytest.mark.parametrize(("answer", "build"), [("6.1, 581.15", "cu126"), ("8.6, 581.15", "cu130")])
def test_the_card_chooses_the_build(folder, monkeypatch, answer, build):
    (folder / "nvidia-smi.bat").write_text(f"@echo {answer}\n")
    monkeypatch.setenv("PATH", str(folder), prepend=";")
    assert index_of(choose_build("auto", Log())).endswith(f"/{build}")


def install_qgis(monkeypatch, folder, name, python, version):
    """Like QGIS's own installer, it puts a Python into a folder that is named after the release."""
    prefix = folder / name / "apps" / "Python"
    shutil.copytree(python, prefix, ignore=shutil.ignore_patterns(*NOT_NEEDED))
    monkeypatch.setattr(sys, "exec_prefix", str(prefix))
    monkeypatch.setattr(pythons, "qgis_python_version", lambda: version)
    return folder / name


@pytest.fixture
def upgraded(offline, folder, monkeypatch):
    """The Python of an engine whose QGIS has given way to a later one, with the same version of Python."""
    old = install_qgis(monkeypatch, folder, "QGIS 3.40.1", PYTHON_311, "3.11")
    python = install_engine(offline, Log())
    new = old.rename(folder / "QGIS 3.44.0")
    monkeypatch.setattr(sys, "exec_prefix", str(new / "apps" / "Python"))
    assert b"No Python at" in subprocess.run([python, "-V"], capture_output=True).stderr
    return python


def test_any_job_repairs_the_engine_after_an_upgrade(upgraded, offline):
    assert find_engine_python(None, offline.home) == upgraded
    assert "QGIS 3.44.0" in printed_by(upgraded, "import sys, torch; print(sys.base_prefix)")


def test_the_installer_repairs_the_engine_after_an_upgrade(upgraded, offline):
    log = Log()
    assert install_engine(offline, log) == upgraded
    assert "The engine works" in log.text
    assert "Processing" not in log.text


@pytest.fixture
def on_python_310(offline, folder, monkeypatch):
    """The environment of an engine whose QGIS has given way to one with Python 3.11."""
    environment = offline.home / "env-old"
    with monkeypatch.context() as patch:
        old = install_qgis(patch, folder, "QGIS 3.34.1", PYTHON_310, "3.10")
        command = [pythons.qgis_python(), "-m", "venv", "--without-pip", environment]
        subprocess.run(command, check=True, capture_output=True)
    (offline.home / "current.txt").write_text(environment.name)
    shutil.rmtree(old)
    return environment


def test_packages_for_another_python_are_installed_anew_in_one_run(on_python_310, offline):
    with pytest.raises(UserError, match=r"QGIS is upgraded.*Install the engine"):
        find_engine_python(None, offline.home)
    log = Log()
    python = install_engine(offline, log)
    assert "fit only Python 3.10" in log.text
    assert find_engine_python(None, offline.home) == python
    assert not on_python_310.exists()


def test_a_python_from_python_org_keeps_those_packages(on_python_310, offline):
    key = r"Software\Python\PythonCore\3.10\InstallPath"
    winreg.SetValue(winreg.HKEY_CURRENT_USER, key, winreg.REG_SZ, str(PYTHON_310))
    try:
        python = find_engine_python(None, offline.home)
    finally:
        winreg.DeleteKey(winreg.HKEY_CURRENT_USER, key)
    assert python.parents[1] == on_python_310
    assert printed_by(python, "import sys; print(sys.version)").startswith("3.10.")


def test_a_python_that_was_upgraded_in_its_folder_is_noticed(on_python_310, offline, folder, monkeypatch):
    install_qgis(monkeypatch, folder, "QGIS 3.34.1", PYTHON_311, "3.11")
    with pytest.raises(UserError, match="QGIS is upgraded"):
        find_engine_python(None, offline.home)
