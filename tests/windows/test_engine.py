import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from archaeo_detect_plugin.core.errors import Cancelled, UserError
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.requests.detection import BlockDetections, LoadModel
from archaeo_detect_plugin.core.requests.relief import Visualise
from archaeo_detect_plugin.core.visualisations import ReliefParameters
from archaeo_detect_plugin.runtime import client
from archaeo_detect_plugin.runtime.client import Engine
from archaeo_detect_plugin.runtime.warm import stop_idle_engine, warm_engine
from tests.installing import Log
from tests.windows.detection import BUNDLED, MOUNDS, ON_LINUX, ROOT, ask_for_detection, detect, sky_view


@pytest.fixture(scope="module")
def shared(installed):
    with Engine(installed.python, Progress()) as engine:
        yield engine


@pytest.fixture(scope="module")
def detected(shared):
    return detect(shared)


@pytest.fixture
def started(installed):
    """An engine, with its processes: the environment's python.exe only starts the real one."""
    earlier = set(psutil.Process().children(recursive=True))
    with Engine(installed.python, Progress()) as engine:
        sky_view(engine)
        processes = set(psutil.Process().children(recursive=True)) - earlier
        assert len(processes) >= 2
        yield engine, processes


def all_end(processes):
    return not psutil.wait_procs(processes, timeout=20)[1]


def with_handler(monkeypatch, folder, body):
    """The real launcher and pipes, with `body` in place of the server."""
    launcher = folder / "launch.py"
    launcher.write_text(
        "import ctypes, os, runpy, sys, types\n"
        "def serve(requests, replies):\n"
        "    from archaeo_detect_plugin.core.messages import read_message, write_message\n"
        f"    {body}\n"
        "sys.modules['archaeo_detect_plugin.engine.server'] = types.SimpleNamespace(serve=serve)\n"
        f"runpy.run_path({str(client._LAUNCHER)!r}, run_name='__main__')\n",
        "utf-8",
    )
    monkeypatch.setattr(client, "_LAUNCHER", launcher)


def test_the_mounds_are_found(detected):
    assert sorted(detected.pieces.numbers[place] for place in MOUNDS) == [1, 2, 3]
    assert detected.pieces.classes.tolist() == [0, 0, 0]


def test_the_probabilities_agree_with_linux(detected):
    np.testing.assert_allclose(detected.probabilities, np.load(ON_LINUX)["probabilities"], atol=1e-3)


def test_the_objects_agree_with_linux(detected):
    linux = np.load(ON_LINUX)
    assert np.count_nonzero(detected.pieces.numbers != linux["numbers"]) <= 2
    for name in ("classes", "confidence", "relief_m"):
        np.testing.assert_allclose(getattr(detected.pieces, name), linux[name], atol=1e-3)


def test_a_picture_agrees_with_linux(shared):
    np.testing.assert_allclose(sky_view(shared), np.load(ON_LINUX)["sky_view"], atol=1e-5)


def test_a_model_in_use_can_be_replaced(shared, detected, folder):
    model, newer = (Path(shutil.copy(BUNDLED, folder / name)) for name in ("mój model", "nowy model"))
    np.testing.assert_array_equal(detect(shared, model).pieces.numbers, detected.pieces.numbers)
    newer.replace(model)
    assert list(folder.iterdir()) == [model]


def test_a_refusal_keeps_its_accents_and_the_engine(shared, folder):
    model = folder / "Hügel 輪.safetensors"
    model.write_text("no model")
    shared.send(LoadModel(model, "cpu"))
    with pytest.raises(UserError, match="Hügel 輪"):
        shared.receive(BlockDetections)
    assert np.nanmax(sky_view(shared)) <= 1


def test_a_missing_card_is_named(shared):
    shared.send(LoadModel(BUNDLED, "cuda"))
    with pytest.raises(UserError, match="no usable CUDA device"):
        shared.receive(BlockDetections)


def test_messages_pass_unchanged_whatever_is_printed(installed, folder, monkeypatch):
    """A pipe in text mode would change line ends and stop at Ctrl-Z."""
    echo = "print('noise'); os.write(1, b'noise'); write_message(replies, read_message(requests))"
    with_handler(monkeypatch, folder, echo)
    every_byte = np.tile(np.arange(256, dtype=np.uint8), 2**16)
    with Engine(installed.python, Progress()) as engine:
        engine.send(Visualise(every_byte, ReliefParameters("skyview", 0.5, 10), device="Žiga\r\n輪\x1a"))
        echoed = engine.receive(Visualise)
    assert echoed.device == "Žiga\r\n輪\x1a"
    np.testing.assert_array_equal(echoed.heights, every_byte)


def test_qgis_variables_do_not_reach_the_engine(installed, folder, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", str(folder))
    monkeypatch.setenv("PythonPath", str(folder))
    (folder / "numpy.py").write_text("raise ImportError('this is the numpy of QGIS')")
    monkeypatch.chdir(folder)
    with Engine(installed.python, Progress()) as engine:
        assert np.nanmax(sky_view(engine)) <= 1


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("raise KeyError('Hügel')", r"exit code 1\. \(KeyError: 'Hügel'\)"),
        ("ctypes.windll.kernel32.ExitProcess(ctypes.c_uint(0xC0000005))", "stopped unexpectedly"),
        ("ctypes.windll.kernel32.ExitProcess(ctypes.c_uint(0xC000012D))", "ran out of memory"),
        ("import torch; torch.empty(2**45)", "ran out of memory"),
    ],
)
def test_a_crash_is_explained_in_one_line(installed, folder, monkeypatch, body, advice):
    with_handler(monkeypatch, folder, body)
    with pytest.raises(UserError, match=advice) as raised, Engine(installed.python, Progress()) as engine:
        engine.receive(BlockDetections)
    assert "\n" not in str(raised.value)


def test_a_python_without_torch_is_explained(profile):
    with (
        pytest.raises(UserError, match=r"lacks a package.*'torch'"),
        Engine(Path(sys.executable), Progress()) as engine,
    ):
        engine.receive(BlockDetections)


def test_a_cancel_ends_every_process(started):
    engine, processes = started
    engine.progress = Log(cancel_at="Running on")
    with pytest.raises(Cancelled), engine:
        detect(engine)
    assert all_end(processes)


def test_an_engine_that_is_ended_from_outside_is_reported(started):
    engine, processes = started
    max(processes, key=lambda process: len(process.parents())).kill()
    ask_for_detection(engine)
    with pytest.raises(UserError, match="stopped unexpectedly"):
        engine.receive(BlockDetections)


def test_the_engine_ends_when_qgis_crashes(installed):
    code = (
        "import sys; from tests.windows.detection import Engine, Path, Progress, sky_view; "
        "sky_view(Engine(Path(sys.argv[1]), Progress())); print('started', flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, installed.python], cwd=ROOT, **pipes) as qgis:
        assert qgis.stdout.readline().strip() == b"started"
        processes = psutil.Process(qgis.pid).children(recursive=True)
        qgis.kill()
    assert len(processes) >= 2
    assert all_end(processes)


def test_an_engine_is_kept_for_the_next_job(installed):
    with warm_engine(installed.python, Progress()) as first:
        sky_view(first)
    with warm_engine(installed.python, Progress()) as second:
        assert second is first
    stop_idle_engine()
    assert not first.is_running()
