"""Windows refuses to replace a file while any program has it open."""

import threading

import pytest

from archaeo_detect_plugin.core.system import files
from archaeo_detect_plugin.core.system.files import replace_file, replacing


@pytest.fixture
def old(folder):
    path = folder / "mój model.safetensors"
    path.write_text("old")
    return path


def hold_briefly(path):
    """As OneDrive and virus scanners do."""
    threading.Timer(0.5, path.open("rb").close).start()


def test_a_plain_rename_onto_an_open_file_fails(old, folder):
    """Or the other tests here would prove nothing."""
    (folder / "new").write_text("new")
    with old.open("rb"), pytest.raises(PermissionError):
        (folder / "new").replace(old)


@pytest.mark.parametrize("held", ["source", "target"])
def test_a_file_that_is_held_briefly_is_replaced(old, folder, held):
    new = folder / "new"
    new.write_text("new")
    hold_briefly(new if held == "source" else old)
    replace_file(new, old)
    assert old.read_text() == "new"


def test_a_draft_that_is_being_scanned_is_moved_into_place(old, folder):
    with replacing(old) as draft:
        draft.write_text("new")
        hold_briefly(draft)
    assert [path.read_text() for path in folder.iterdir()] == ["new"]


def test_a_file_that_stays_open_is_kept_whole(old, folder, monkeypatch):
    monkeypatch.setattr(files, "PAUSES_SECONDS", (0.01,))
    with old.open("rb"), pytest.raises(PermissionError), replacing(old) as draft:
        draft.write_text("new")
    assert [path.read_text() for path in folder.iterdir()] == ["old"]


def test_a_failure_is_not_hidden_by_a_draft_that_is_held(old, folder):
    with pytest.raises(ValueError, match="the cause"), replacing(old) as draft:
        draft.write_text("half")
        hold_briefly(draft)
        raise ValueError("the cause")
    assert list(folder.iterdir()) == [old]
