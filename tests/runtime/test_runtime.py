import json
import subprocess
import sys
from pathlib import Path

import pytest

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.requests.self_check import CheckEngine
from archaeo_detect_plugin.runtime.client import Engine
from archaeo_detect_plugin.runtime.environment import python_command, start
from archaeo_detect_plugin.runtime.locate import (
    POINTER,
    chosen_by_user,
    find_engine_python,
    python_in,
    qgis_python,
)


def test_the_order_in_which_a_python_is_found(tmp_path, monkeypatch):
    variable, setting, installed = tmp_path / "a", tmp_path / "b", python_in(tmp_path / "env-1")
    installed.parent.mkdir(parents=True)
    for path in (variable, setting, installed):
        path.touch()
    (tmp_path / POINTER).write_text("env-1")
    monkeypatch.setenv("ARCHAEO_PYTHON", str(variable))
    assert find_engine_python(chosen_by_user(str(setting)), tmp_path) == variable
    monkeypatch.delenv("ARCHAEO_PYTHON")
    assert find_engine_python(chosen_by_user(f'"{setting}"'), tmp_path) == setting
    assert find_engine_python(chosen_by_user(""), tmp_path) == installed
    with pytest.raises(UserError, match="not there"):
        find_engine_python(chosen_by_user("gone"), tmp_path)
    with pytest.raises(UserError, match="Install the engine"):
        find_engine_python(None, tmp_path / "new")


def test_python_is_found_when_the_executable_is_qgis(monkeypatch):
    real = Path(sys.executable)
    monkeypatch.setattr(sys, "executable", "/usr/lib/qgis/qgis-bin")
    assert qgis_python().samefile(real)


def test_the_child_gets_none_of_qgis(monkeypatch):
    names = ("PYTHONHOME", "PYTHONPATH", "PROJ_DATA", "GDAL_DATA", "LD_LIBRARY_PATH")
    for name in (*names, "KEPT"):
        monkeypatch.setenv(name, "/nowhere")
    command = python_command(
        Path(sys.executable), "-c", "import os, json; print(json.dumps(list(os.environ)))"
    )
    seen = json.loads(start(command, {}, stdout=subprocess.PIPE).communicate()[0])
    assert {*names, "KEPT"} & set(seen) == {"KEPT"}


def test_a_python_without_torch_gets_one_line_of_advice():
    with (
        pytest.raises(UserError, match=r"^[^\n]*Install the engine[^\n]*No module named 'torch'\)$"),
        Engine(Path(sys.executable), Progress()) as engine,
    ):
        engine.ask(CheckEngine())
