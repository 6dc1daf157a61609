"""Replacing files. tests/windows does the same to files that really are held."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from archaeo_detect_plugin.core.system import files


def hold(monkeypatch, platform, times):
    """Make the next renames fail as they do on a held file. Returns the pauses that were taken."""
    pauses = []
    rename = Path.replace

    def replace(source, target):
        if len(pauses) < times:
            raise PermissionError(13, "The process cannot access the file")
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(files, "time", SimpleNamespace(sleep=pauses.append))
    return pauses


def write(path, text):
    with files.replacing(path) as draft:
        draft.write_text(text)


def test_a_file_that_is_held_briefly_is_replaced(tmp_path, monkeypatch):
    pauses = hold(monkeypatch, "win32", times=3)
    write(tmp_path / "model", "new")
    assert (tmp_path / "model").read_text() == "new"
    assert len(pauses) == 3


@pytest.mark.parametrize(("platform", "seconds"), [("win32", 5), ("linux", 0)])
def test_a_file_that_cannot_be_replaced_is_kept(tmp_path, monkeypatch, platform, seconds):
    write(tmp_path / "model", "old")
    pauses = hold(monkeypatch, platform, times=100)
    with pytest.raises(PermissionError):
        write(tmp_path / "model", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    assert sum(pauses) == pytest.approx(seconds)


def test_the_data_reaches_the_disk_before_the_name_changes(tmp_path, monkeypatch):
    write(tmp_path / "model", "old")
    seen = []
    monkeypatch.setattr(files.os, "fsync", lambda _: seen.append((tmp_path / "model").read_text()))
    write(tmp_path / "model", "new")
    assert seen == ["old"]
