"""What the installer makes of Macs and NVIDIA cards, with stand-ins for what they say of themselves."""

import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from archaeo_detect_plugin.core.errors import Cancelled, UserError
from archaeo_detect_plugin.core.requests.detection import BlockDetections, LoadModel
from archaeo_detect_plugin.runtime import client, computer
from archaeo_detect_plugin.runtime.client import Engine
from archaeo_detect_plugin.runtime.computer import choose_build, index_of, refuse_unfit_mac
from archaeo_detect_plugin.runtime.install import InstallSettings, install_engine
from archaeo_detect_plugin.runtime.proof import prove_engine
from tests.installing import Log
from tests.support import engine_python

ROOT = Path(__file__).parents[2]
PYTHON_39 = ROOT / ".envs" / "python-3.9" / "bin" / "python"


def run_on(monkeypatch, system):
    monkeypatch.setattr(computer, "sys", SimpleNamespace(platform=system))


def run_on_mac(monkeypatch, darwin, kernel):
    run_on(monkeypatch, "darwin")
    monkeypatch.setattr(platform, "release", lambda: darwin)
    monkeypatch.setattr(platform, "version", lambda: f"Darwin Kernel Version {darwin}: root:xnu/{kernel}")


@pytest.mark.parametrize(
    ("darwin", "kernel", "need"),
    [("24.1.0", "RELEASE_X86_64", "Intel processor"), ("22.6.0", "RELEASE_ARM64_T8103", "Update macOS")],
)
def test_an_unfit_mac_is_told_before_anything_is_made(monkeypatch, tmp_path, darwin, kernel, need):
    run_on_mac(monkeypatch, darwin, kernel)
    with pytest.raises(UserError, match=need):
        install_engine(InstallSettings(tmp_path / "home"), Log())
    assert not (tmp_path / "home").exists()


def test_a_fit_mac_gets_its_one_build(monkeypatch):
    run_on_mac(monkeypatch, "23.0.0", "RELEASE_ARM64_T6020")
    refuse_unfit_mac()
    assert [index_of(choose_build(device, Log())) for device in ("auto", "cpu", "cuda")] == [None] * 3


@pytest.mark.parametrize(
    ("answer", "build", "warning"),
    [
        ("echo 8.6, 581.15", "cu130", ""),  # RTX 3060
        ("echo 7.5, 580.65.06", "cu130", ""),  # GTX 1650
        ("echo 8.9, 552.22", "cu126", ""),  # RTX 4060
        ("echo 6.1, 581.15", "cu126", ""),  # GTX 1060
        ("echo 5.0, 581.15", "cu126", ""),  # GeForce 940MX
        ("echo 6.1, 581.15; echo 12.0, 581.15", "cu130", ""),
        ("echo 12.0, 572.16", "cpu", "needs 580 or later"),  # RTX 5070
        ("echo 8.6, 516.94", "cpu", "needs 525 or later"),
        ("echo 3.5, 474.30", "cpu", "does not support this NVIDIA card"),
        ("echo Field compute_cap is not a valid field to query.; exit 2", "cpu", "update its driver"),
    ],
)
def test_the_build_suits_the_card_and_its_driver(monkeypatch, tmp_path, answer, build, warning):
    tool, log = tmp_path / "nvidia-smi", Log()
    tool.write_text(f"#!/bin/sh\n{answer}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert choose_build("auto", log) == build
    assert [warning in text for text in log.warnings] == ([True] if warning else [])
    assert choose_build("cpu", log) == "cpu"


def test_without_a_card_cuda_is_installed_only_if_asked_for(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [choose_build(device, Log()) for device in ("auto", "cuda")] == ["cpu", "cu130"]


@pytest.mark.parametrize(("system", "on_pypi"), [("win32", "cpu"), ("linux", "cu130")])
def test_where_each_build_comes_from(monkeypatch, system, on_pypi):
    run_on(monkeypatch, system)
    for build in ("cpu", "cu126", "cu130"):
        assert index_of(build) == (None if build == on_pypi else f"https://download.pytorch.org/whl/{build}")


@pytest.mark.skipif(sys.platform == "darwin", reason="the GPU would work")
def test_a_card_that_fails_the_forward_pass_is_left_alone(monkeypatch, tmp_path):
    """The real engine, told that it has an Apple GPU. It dies when it tries to use that."""
    launcher = tmp_path / "launch.py"
    launcher.write_text(
        "import functools, os, runpy, sys, torch\n"
        f"sys.prefix = {str(tmp_path)!r}\n"
        "os.environ['CUDA_VISIBLE_DEVICES'] = ''\n"
        "torch.backends.mps.is_available = functools.cache(lambda: True)\n"
        f"runpy.run_path({str(client._LAUNCHER)!r}, run_name='__main__')\n"
    )
    monkeypatch.setattr(client, "_LAUNCHER", launcher)
    monkeypatch.setattr("archaeo_detect_plugin.runtime.proof.python_in", lambda _: engine_python())
    proof = prove_engine(tmp_path, Log())
    assert proof.device.startswith("CPU")
    assert "mps" in proof.gpu_failure

    log = Log(cancel_at="Running on")
    with Engine(engine_python(), log) as engine, pytest.raises(Cancelled):
        engine.send(LoadModel(ROOT / "models/earthworks.safetensors", "auto"))
        engine.receive(BlockDetections)
    assert log.text.startswith("Running on CPU")


@pytest.mark.skipif(not PYTHON_39.exists(), reason="make test installs Python 3.9")
def test_python_39_gets_a_message_in_place_of_a_traceback():
    """There is no QGIS for this Python here, so a mock takes down what it would be told."""
    code = """
import json, sys
from unittest.mock import MagicMock
core = sys.modules["qgis"] = sys.modules["qgis.core"] = MagicMock()
iface = MagicMock()
import archaeo_detect_plugin
plugin = archaeo_detect_plugin.classFactory(iface)
plugin.initProcessing()
plugin.initGui()
plugin.unload()
logged, shown = core.QgsMessageLog.logMessage.call_args, iface.messageBar().pushMessage.call_args
print(json.dumps([logged[0][0], shown[0][1]]))
"""
    run = subprocess.run([PYTHON_39, "-BEc", code], cwd=ROOT, stdout=subprocess.PIPE, check=True)
    logged, shown = json.loads(run.stdout)
    assert logged == shown
    assert "has Python 3.9." in shown
    assert "needs 3.10 or later" in shown
