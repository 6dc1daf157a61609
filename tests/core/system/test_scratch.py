"""Folders that a killed run left are cleared. Those of living runs and of other users are not."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from archaeo_detect_plugin.core.system import scratch
from archaeo_detect_plugin.core.system.scratch import clear_partial_files, draft_folder, scratch_folder

DAY = 24 * 3600
RUN = """
import sys
from pathlib import Path
from archaeo_detect_plugin.core.system.scratch import draft_folder, drafts_noted, scratch_folder
results = Path(sys.argv[1])
with scratch_folder() as scratch, draft_folder(results) as draft, drafts_noted([results]):
    for path in scratch / "found", draft / "sites.gpkg", results / "m.0123abcd.partial.safetensors":
        path.write_text("site locations")
    print("working", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.fixture
def results(tmp_path):
    (folder := tmp_path / "résultats").mkdir()
    return folder


@pytest.fixture
def other_run(temporary, results):
    command, root = [sys.executable, "-c", RUN, str(results)], Path(__file__).parents[3]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root) as process:
        assert process.stdout.readline().strip() == b"working"
        yield process
        process.kill()


def kill(process):
    process.kill()
    process.wait()


def secrets_in(folder):
    return [
        path for path in folder.rglob("*") if path.is_file() and path.stat().st_size == len("site locations")
    ]


def age(path, seconds):
    for entry in (path, *path.rglob("*")):
        os.utime(entry, (time.time() - seconds,) * 2)


def later_run(results):
    with scratch_folder(), draft_folder(results):
        pass


def test_a_living_run_keeps_its_files_however_old_and_a_killed_one_loses_them(other_run, tmp_path, results):
    age(tmp_path, 100 * DAY)
    later_run(results)
    assert len(secrets_in(tmp_path)) == 3
    kill(other_run)
    later_run(results)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["résultats", "temporary"]


def test_drafts_are_cleared_by_a_run_that_writes_elsewhere(other_run, results):
    kill(other_run)
    with scratch_folder():
        assert list(results.iterdir()) == []


def test_two_jobs_of_one_program_leave_each_other_alone(temporary, results):
    with scratch_folder() as first, draft_folder(results) as second:
        later_run(results)
        assert first.exists()
        assert second.exists()


def test_another_users_folders_stay(other_run, tmp_path, results, monkeypatch):
    kill(other_run)
    theirs = set(tmp_path.rglob("*"))
    monkeypatch.setattr(scratch, "owner_of", lambda path: path in theirs)
    age(tmp_path, 100 * DAY)
    later_run(results)
    assert len(secrets_in(tmp_path)) == 3


def test_another_computers_draft_stays_for_a_month(other_run, results, monkeypatch):
    """Its lock does not show in a synced folder."""
    kill(other_run)
    monkeypatch.setattr(scratch, "_COMPUTER", "ffff" if scratch._COMPUTER != "ffff" else "0000")
    for days, left in (20, 2), (40, 0):
        age(results, days * DAY)
        later_run(results)
        assert len(secrets_in(results)) == left


def test_what_the_first_release_left_goes_after_a_day_and_lookalikes_stay(temporary, results, tmp_path):
    left = [
        Path(tempfile.mkdtemp(prefix="archaeo-"), name)
        for name in ("found.sqlite", "0_1_2.tile", "web_layer_1.tif")
    ]
    left.append(Path(tempfile.mkdtemp(prefix=".archaeo-draft-", dir=results), "sites.gpkg"))
    left.append(results / "sites.reviewed-1.0123abcd.partial.gpkg")
    (temporary / "archaeo-projects").mkdir()
    users_own = [temporary / "archaeo-projects" / "sites.gpkg", results / "sites.partial.gpkg"]
    for path in left + users_own:
        path.write_text("site locations")
    for days, expected in (0.5, left + users_own), (2, users_own):
        age(tmp_path, days * DAY)
        later_run(results)
        assert set(secrets_in(tmp_path)) == set(expected)


def test_partial_files_in_a_work_folder(results):
    (results / "blocks").mkdir()
    old, new, whole = (
        results / "blocks" / f"{name}.block" for name in ("a.0123abcd.partial", "b.0123abcd.partial", "c")
    )
    for path in old, whole:
        path.write_text("site locations")
    age(results, DAY)
    new.write_text("site locations")
    clear_partial_files(results)
    assert set(secrets_in(results)) == {new, whole}
