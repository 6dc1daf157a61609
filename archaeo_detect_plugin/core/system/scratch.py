"""Temporary folders. They may hold site locations, so later runs clear those that a killed run left.

Each holds a file that its run keeps locked. The system lifts the lock when the run dies.
"""

import hashlib
import os
import re
import secrets
import shutil
import socket
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from .ownership import lock, owner_of

_SCRATCH, _DRAFT = "archaeo-", ".archaeo-draft-"
_LOCK, _CONTENTS, _DRAFT_PLACES = "lock", "in", "draft-places"
# A lock does not show through a sync service, so a folder's name says which computer made it.
_COMPUTER = hashlib.sha256(socket.gethostname().encode()).hexdigest()[:4]
_NAME = re.compile(r"(?P<computer>[0-9a-f]{4})-[0-9a-f]{8}")
_PARTIAL_FILE = re.compile(r".+\.[0-9a-f]{8}\.partial(\.[^.]+)?")
# The first release locked nothing. Its folders are known by their names and by what they hold.
_FIRST_RELEASE_NAME = re.compile(r"[a-z0-9_]{8}")
_FIRST_RELEASE_FILE = re.compile(r"found\.sqlite|web_layer_\d+\.tif.*|\d+_-?\d+_-?\d+\.tile")
_HOUR, _DAY, _MONTH = 3600, 24 * 3600, 30 * 24 * 3600

# On some network drives, a program's own lock does not stop it.
_in_use: set[str] = set()


def scratch_folder() -> AbstractContextManager[Path]:
    """In the system's temporary folder, for this user alone."""
    return _locked_folder(Path(tempfile.gettempdir()), _SCRATCH, 0o700)


def draft_folder(parent: Path) -> AbstractContextManager[Path]:
    """For files that will be moved into `parent`.

    It takes the parent's rights. Windows would leave a private folder's rights on the files moved out of it.
    """
    return _locked_folder(parent, _DRAFT, 0o777)


@contextmanager
def drafts_noted(places: Iterable[Path]) -> Iterator[None]:
    """So that drafts are cleared even if no later run writes to these folders."""
    with scratch_folder() as folder:
        (folder / _DRAFT_PLACES).write_bytes(b"\0".join(map(os.fsencode, places)))
        yield


def clear_partial_files(folder: Path) -> None:
    """In a folder of our own, such as a survey's, and in all below it."""
    with suppress(OSError), draft_folder(folder) as own:
        _clear_partial_files(folder.rglob("*.partial*"), owner_of(own), _HOUR)


@contextmanager
def _locked_folder(parent: Path, prefix: str, mode: int) -> Iterator[Path]:
    folder = parent / f"{prefix}{_COMPUTER}-{secrets.token_hex(4)}"
    folder.mkdir(mode)
    _in_use.add(folder.name)
    try:
        # First, since this may make the room that the run needs.
        with suppress(OSError):
            _clear_abandoned(parent, prefix, folder)
        with (folder / _LOCK).open("wb") as claim:
            # It stays empty on a drive without locks, and until it is locked.
            with suppress(OSError):
                lock(claim)
                claim.truncate(1)
            (folder / _CONTENTS).mkdir()
            yield folder / _CONTENTS
    finally:
        _remove(folder)
        _in_use.discard(folder.name)


def _clear_abandoned(parent: Path, prefix: str, own: Path) -> None:
    # The system's temporary folder may hold thousands of entries, and this runs several times in a job.
    user, names = owner_of(own), os.listdir(parent)  # noqa: PTH208
    others = [parent / name for name in names if name.startswith(prefix) and name != own.name]
    for folder in others:
        with suppress(OSError):
            if not folder.is_symlink() and owner_of(folder) == user and _is_abandoned(folder, prefix):
                _clear_noted_drafts(folder / _CONTENTS / _DRAFT_PLACES)
                _remove(folder)
    # A run that writes a partial file beside its output has a draft folder there too.
    if prefix == _DRAFT and not any(folder.exists() for folder in others):
        _clear_partial_files((parent / name for name in names), user, 0 if others else _HOUR)


def _is_abandoned(folder: Path, prefix: str) -> bool:
    name, claim = folder.name.removeprefix(prefix), folder / _LOCK
    if folder.name in _in_use:
        return False
    if _FIRST_RELEASE_NAME.fullmatch(name):
        is_ours = prefix == _DRAFT or all(
            _FIRST_RELEASE_FILE.fullmatch(file.name) for file in folder.iterdir()
        )
        return is_ours and _idle_seconds(folder) > _DAY
    if (parts := _NAME.fullmatch(name)) is None:
        return False
    if claim.exists() and claim.stat().st_size:
        try:
            with claim.open("r+b") as file:
                lock(file)
        except OSError:
            return False
        if parts["computer"] == _COMPUTER:
            return True
    return _idle_seconds(folder) > _MONTH


def _clear_noted_drafts(note: Path) -> None:
    for place in filter(None, note.read_bytes().split(b"\0") if note.exists() else []):
        # Making a draft folder clears those beside it.
        with suppress(OSError), draft_folder(Path(os.fsdecode(place))):
            pass


def _clear_partial_files(files: Iterable[Path], user: object, idle_seconds: float) -> None:
    for file in files:
        with suppress(OSError):
            is_ours = _PARTIAL_FILE.fullmatch(file.name) and owner_of(file) == user
            if is_ours and _idle_seconds(file) >= idle_seconds:
                file.unlink()


def _idle_seconds(path: Path) -> float:
    return time.time() - max(entry.lstat().st_mtime for entry in (path, *path.rglob("*")))


def _remove(folder: Path) -> None:
    """The lock goes last, so that a later run tries again if a file is still held."""
    shutil.rmtree(folder / _CONTENTS, ignore_errors=True)
    if not (folder / _CONTENTS).exists():
        shutil.rmtree(folder, ignore_errors=True)
