"""Surveys that are killed, run twice at once, or spread over Dask workers."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import psutil
import pytest
from qgis.core import QgsProcessingException

from tests import landscape
from tests.clean_profile import flags
from tests.support import Log, wait_until
from tests.tiles import SHIFT, exactly, write_tiles

LOW = {"THRESHOLD": 0.05}
BLOCKS, BLOCK_M = 16, 840


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    """Four patches of ground from north to south, each on a corner where four blocks meet."""
    folder = tmp_path_factory.mktemp("tiles")
    for number in range(4):
        heights, shift = landscape.heights(seed=number), (SHIFT[0], SHIFT[1] - 2 * BLOCK_M * number)
        write_tiles(folder / str(number), heights[:400, :256], 300, 256, shift=shift)
    return folder


@pytest.fixture(scope="module")
def expected(run, tiles, tmp_path_factory):
    rows = exactly(
        run("survey", FOLDER=tiles, OUTPUT=tmp_path_factory.mktemp("whole") / "o.gpkg", **LOW)["OUTPUT"]
    )
    assert len(rows) > 20
    return rows


def blocks_in(folder):
    """Unlike rglob, os.walk passes over a folder that a running survey has just deleted."""
    names = (name for _, _, files in os.walk(folder) for name in files)
    return sum(name.endswith(".block") and ".partial" not in name for name in names)


def test_two_kills_and_then_two_runs_at_once_give_the_same_layer(profile, tiles, expected, tmp_path):
    work, rng = tmp_path / "work", random.Random(0)

    def start(name):
        options = flags({"FOLDER": tiles, "WORK_FOLDER": work, "OUTPUT": tmp_path / name, **LOW})
        return profile.start("run", "archaeo:survey", *options, stdout=subprocess.DEVNULL)

    for _ in range(2):
        with start("a.gpkg") as process:
            before = blocks_in(work)
            wait_until(lambda before=before: blocks_in(work) > before or process.poll() is not None)
            time.sleep(rng.uniform(0, 0.03))
            process.kill()
    assert 2 <= blocks_in(work) < BLOCKS
    assert [process.wait(120) for process in [start("a.gpkg"), start("b.gpkg")]] == [0, 0]
    assert exactly(tmp_path / "a.gpkg") == exactly(tmp_path / "b.gpkg") == expected


def test_a_cancel_keeps_the_finished_blocks(run, tiles, expected, tmp_path):
    log, given = Log(), {"FOLDER": tiles, "OUTPUT": tmp_path / "o.gpkg", **LOW}
    log.progressChanged.connect(lambda percent: log.cancel() if percent > 30 else None)
    with pytest.raises(QgsProcessingException, match=r"Cancelled\. Run it again"):
        run("survey", log, **given)
    assert not given["OUTPUT"].exists()
    log = Log()
    assert exactly(run("survey", log, **given)["OUTPUT"]) == expected
    assert f"still to be searched: {BLOCKS - 5} of {BLOCKS}," in str(log)


@pytest.fixture
def cluster(tmp_path):
    """The scheduler's file and two workers, on loopback. None of them can import QGIS or find the plugin."""
    (tmp_path / "qgis.py").write_text("raise ImportError")
    variables = {**os.environ, "PYTHONPATH": str(tmp_path), "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    file = tmp_path / "scheduler.json"
    shared = (
        "--scheduler-file",
        str(file),
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    )
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *shared]
            process = stack.enter_context(
                subprocess.Popen(command, env=variables, cwd=tmp_path, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return psutil.Process(process.pid)

        start("scheduler", "--port", "0")
        yield file, [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]


def test_a_cluster_that_loses_a_worker_gives_the_same_layer(
    run, tiles, expected, cluster, tmp_path, monkeypatch
):
    file, workers = cluster
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    stored_at_the_kill = []

    def kill_a_busy_worker():
        wait_until(lambda: all(worker.children() for worker in workers))
        workers[0].kill()
        stored_at_the_kill.append(blocks_in(tmp_path))

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    monkeypatch.delenv("ARCHAEO_PYTHON")  # only the workers need an engine
    address = json.loads(file.read_text())["address"]
    results = run("survey", FOLDER=tiles, SCHEDULER=address, OUTPUT=tmp_path / "o.gpkg", **LOW)
    killer.join()
    assert stored_at_the_kill[0] < BLOCKS
    assert len(workers[1].children()) == 1
    assert exactly(results["OUTPUT"]) == expected
    area = "500620,500920,6650000,6650300"
    assert run("survey", FOLDER=tiles, SCHEDULER=file, AREA=area, OUTPUT=tmp_path / "p.gpkg")["COUNT"] > 0


@pytest.mark.parametrize(
    ("scheduler", "cause"),
    [("nowhere.json", "is not there"), ("nonsense://127.0.0.1:1", "No Dask scheduler")],
)
def test_a_wrong_scheduler_is_named(run, tiles, tmp_path, scheduler, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        run("survey", FOLDER=tiles, SCHEDULER=scheduler, OUTPUT=tmp_path / "o.gpkg")
