"""Writing a file so that a failure leaves the earlier one whole."""

import os
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# OneDrive and virus scanners open a file as soon as it is written, and let go within seconds.
PAUSES_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.75, 1.0, 1.0, 1.5)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name beside `path` to write to, and move it into place on success."""
    draft = path.with_name(f"{path.stem}.{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield draft
        # Otherwise a power cut can leave the new name on a file whose data never arrived.
        _retry_while_held(lambda: _flush_to_disk(draft))
        replace_file(draft, path)
    finally:
        # A draft that cannot be removed must not hide why the writing failed.
        with suppress(OSError):
            _retry_while_held(draft.unlink)


def replace_file(source: Path, target: Path) -> None:
    """Move `source` over `target`, waiting a few seconds if Windows says that either is held."""
    _retry_while_held(lambda: source.replace(target))


def _flush_to_disk(path: Path) -> None:
    # Windows flushes only a file that is open for writing.
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _retry_while_held(action: Callable[[], object]) -> None:
    for pause in PAUSES_SECONDS:
        try:
            action()
            return
        except PermissionError:
            # This is how Windows reports a held file. Elsewhere it means what it says.
            if sys.platform != "win32":
                raise
        time.sleep(pause)
    action()
