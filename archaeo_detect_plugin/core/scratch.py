"""Temporary folders. They may hold site locations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="archaeo-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)
