"""Handing rows of blocks to Dask workers."""

import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any

from ...core.errors import UserError
from ...core.progress import Progress
from ...core.wording import count_of
from ..shared.tile_job import Job, Task
from ..shared.version import PACKAGE, code_digest
from .worker import search_row

_CONNECT_S = 10
_ROWS_A_WORKER = 2
_CARRY_ON = "What is finished is kept, so run the survey again to continue."


def on_cluster(
    scheduler: str, job: Job, rows: Sequence[Sequence[Task]], python: Path | None, progress: Progress
) -> Generator[tuple[Task, bytes], None, None]:
    """Blocks as they finish. Dask gives the rows of a worker that dies to the others."""
    waiting, work = deque(rows), _function_for_workers()
    workers = -1  # so that the first count is logged
    running: dict[Any, Sequence[Task]] = {}
    with _client(scheduler) as client:
        while waiting or running:
            if (count := _workers(client)) != workers:
                workers = count
                progress.info(
                    f"The cluster has {count_of(count, 'worker')}."
                    if count
                    else "Waiting for a worker to join."
                )
            # Few at a time, so that workers that join late get their share.
            while waiting and len(running) < _ROWS_A_WORKER * workers:
                row = waiting.popleft()
                future = client.submit(work, job.to_json(row), code_digest(), str(python or ""), pure=False)
                running[future] = row
            for future in _finished(list(running), progress):
                yield from zip(running.pop(future), _result(future), strict=True)


def _function_for_workers() -> Callable[[str, str, str], list[bytes]]:
    """A local function is sent as code, so the scheduler need not have the plugin, nor workers install it."""
    folder, module, function = str(PACKAGE.parent), search_row.__module__, search_row.__name__

    def archaeo_survey(text: str, code: str, python: str) -> list[bytes]:
        import importlib
        import sys

        from distributed import get_worker

        if folder not in sys.path:
            sys.path.append(folder)
        return getattr(importlib.import_module(module), function)(
            text, code, python, get_worker().state.nthreads
        )

    return archaeo_survey


def _client(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise UserError(
            "SCHEDULER needs the package “distributed” in QGIS's Python, in the cluster's version. Install "
            "it, or leave SCHEDULER empty to search on this computer."
        ) from error
    is_file = scheduler.lower().endswith(".json")
    if is_file and not Path(scheduler).is_file():
        raise UserError(f"The scheduler file {scheduler} is not there. Start the scheduler first.")
    try:
        return Client(
            **{"scheduler_file" if is_file else "address": scheduler},
            timeout=_CONNECT_S,
            set_as_default=False,
        )
    except (OSError, ValueError, TypeError) as error:
        raise UserError(
            f"No Dask scheduler answers at {scheduler} ({error}). Give its address, such as tcp://host:8786."
        ) from error


def _workers(client: Any) -> int:
    try:
        if client.status == "running":
            return len(client.nthreads())
    except (OSError, AttributeError):
        pass  # the client drops its connection in another thread
    raise UserError(f"The connection to the scheduler was lost. {_CARRY_ON}")


def _finished(futures: list[Any], progress: Progress) -> list[Any]:
    """Waits a second at most."""
    for _ in range(20):
        progress.check()
        if done := [future for future in futures if future.done()]:
            return done
        time.sleep(0.05)
    return []


def _result(future: Any) -> list[bytes]:
    try:
        return future.result()
    except Exception as error:  # anything that a worker can raise
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}."
        raise UserError(f"A worker failed. {cause} {_CARRY_ON}") from error
