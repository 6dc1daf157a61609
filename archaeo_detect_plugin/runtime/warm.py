"""Keeping one engine for the next job, since starting it takes longer than searching a tile."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ..core.progress import Progress
from .client import Engine

_IDLE_SECONDS = 20
_lock = threading.Lock()
_idle: list[tuple[Engine, threading.Timer]] = []


@contextmanager
def warm_engine(
    python: Path,
    progress: Progress,
    variables: Mapping[str, str] | None = None,
    idle_seconds: float | None = None,
) -> Iterator[Engine]:
    """The job must read every reply. An engine is kept only after a job that went well."""
    engine = _take()
    if engine is None or engine.python != python or not engine.is_running():
        if engine is not None:
            engine.stop()
        engine = Engine(python, progress, variables)
    engine.progress = progress
    try:
        yield engine
    except BaseException:
        engine.stop()
        raise
    engine.progress = Progress()
    timer = threading.Timer(idle_seconds or _IDLE_SECONDS, stop_idle_engine)
    timer.daemon = True
    with _lock:
        spare = bool(_idle)
        if not spare:
            _idle.append((engine, timer))
            timer.start()
    if spare:
        engine.stop()


def stop_idle_engine() -> None:
    if engine := _take():
        engine.stop()


def _take() -> Engine | None:
    with _lock:
        if not _idle:
            return None
        engine, timer = _idle.pop()
    timer.cancel()
    return engine
