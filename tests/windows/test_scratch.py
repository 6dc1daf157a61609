"""Temporary folders hold site locations. Windows' locks tell a killed run's from a living one's."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest

from archaeo_detect_plugin.core.system.scratch import draft_folder, scratch_folder
from tests.windows.detection import ROOT

RUN = """
import sys
from pathlib import Path
from archaeo_detect_plugin.core.system.scratch import draft_folder, drafts_noted, scratch_folder
outputs = Path(sys.argv[1])
with scratch_folder() as scratch, drafts_noted([outputs]), draft_folder(outputs) as drafts:
    for place in (scratch, drafts):
        (place / "sites").write_text("confidential")
    print("started", flush=True)
    input()
"""


@pytest.fixture
def outputs(folder, monkeypatch):
    """Beside it is the temporary folder, of this process and its children."""
    for name in ("Temp", "Wyniki ż"):
        (folder / name).mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "Temp"))
    monkeypatch.setattr(tempfile, "tempdir", str(folder / "Temp"))
    return folder / "Wyniki ż"


@contextmanager
def run_to_be_killed(outputs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", RUN, outputs], cwd=ROOT, **pipes) as run:
        try:
            assert run.stdout.readline().strip() == b"started"
            yield
        finally:
            run.kill()


def left_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def test_a_killed_runs_folders_are_cleared_by_the_next(outputs, folder):
    with run_to_be_killed(outputs):
        pass
    assert len(list(folder.rglob("sites"))) == 2
    with scratch_folder():
        pass
    assert sorted(path.name for path in folder.rglob("*")) == ["Temp", outputs.name]


def test_a_living_runs_folders_are_left_alone(outputs, folder):
    with run_to_be_killed(outputs):
        before = left_in(folder)
        with scratch_folder(), draft_folder(outputs):
            pass
        assert left_in(folder) == before


def test_a_folder_whose_file_was_held_is_cleared_later(outputs, folder):
    with scratch_folder() as scratch:
        held = (scratch / "sites").open("w")
    held.close()
    assert (scratch / "sites").exists()
    with scratch_folder():
        pass
    assert left_in(folder) == []
