"""Runs in a clean QGIS profile, with their time and memory."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests.clean_profile import ROOT, CleanProfile, flags


class Run(NamedTuple):
    results: dict[str, Any]
    log: list[str]
    seconds: float
    peak_bytes: int  # resident in QGIS and the engine together


class TimedProfile(CleanProfile):
    def run(self, algorithm: str, **parameters: object) -> Run:
        """Times the whole qgis_process command. Ends the program if it fails."""
        report, seconds, peak = self._watched(
            ["qgis_process", "run", f"archaeo:{algorithm}", "--json", *flags(parameters)]
        )
        log = [line for lines in report.get("log", {}).values() for line in lines]
        return Run(report["results"], log, seconds, peak)

    def run_in_python(self, algorithm: str, times: int = 1, **parameters: object) -> list[Run]:
        """Times each `processing.run` in one session. The first starts the engine."""
        return self.run_each_in_python(algorithm, [parameters] * times)

    def run_each_in_python(self, algorithm: str, runs: Sequence[Mapping[str, object]]) -> list[Run]:
        script, given = Path(__file__).with_name("in_python.py"), json.dumps(runs, default=str)
        calls, _, peak = self._watched([sys.executable, "-P", str(script), algorithm, given])
        return [Run(results, [], seconds, peak) for results, seconds in calls]

    def _watched(self, command: list[str]) -> tuple[Any, float, int]:
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8") as printed,
            tempfile.TemporaryFile("w+", encoding="utf-8") as errors,
        ):
            started, peak = time.perf_counter(), 0
            process = subprocess.Popen(
                command, env=self.variables, cwd=self.folder, stdout=printed, stderr=errors
            )
            for look in takewhile(lambda _: process.poll() is None, count()):
                if look % 10 == 0:  # listing processes each time would slow what is timed
                    family = _family(process.pid)
                with contextlib.suppress(psutil.Error):
                    peak = max(peak, sum(member.memory_info().rss for member in family))
                time.sleep(0.05)
            seconds = time.perf_counter() - started
            printed.seek(0)
            errors.seek(0)
            if process.returncode:
                raise SystemExit(errors.read().strip().splitlines()[-1])
            return json.load(printed), seconds, peak


def in_engine(module: str, *arguments: object) -> str:
    """The last line that one of our modules prints, run in the engine's Python."""
    command = [os.environ["ARCHAEO_PYTHON"], "-m", f"benchmarks.{module}", *map(str, arguments)]
    return subprocess.run(
        command, check=True, cwd=ROOT, stdout=subprocess.PIPE, text=True
    ).stdout.splitlines()[-1]


def _family(pid: int) -> list[psutil.Process]:
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(pid)
        # A child that has not yet become the engine still shows its parent's memory.
        children = [child for child in parent.children() if child.cmdline() != parent.cmdline()]
        return [parent, *children]
    return []
