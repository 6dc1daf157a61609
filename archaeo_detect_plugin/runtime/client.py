"""A running engine, seen from QGIS's process."""

import contextlib
import queue
import subprocess  # nosec B404
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import TracebackType

from ..core.errors import UserError
from ..core.messages import Message, read_message, write_message
from ..core.progress import Progress
from .commands import next_item
from .environment import python_command, start
from .failures import explain_death

_LAUNCHER = Path(__file__).resolve().parents[1] / "engine" / "launch.py"
_TUNING = {
    # By default torch's threads spin for milliseconds between steps, which makes it ten times
    # slower as soon as another program wants a core.
    "GOMP_SPINCOUNT": "3000",
    "KMP_BLOCKTIME": "0",
    # glibc would keep the largest amount that each thread ever used.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": "32000000",
    "MALLOC_TRIM_THRESHOLD_": "200000000",
}


class Engine:
    """Threads serve the pipes, so that the caller never blocks where it cannot see a cancel."""

    def __init__(self, python: Path, progress: Progress, variables: Mapping[str, str] | None = None) -> None:
        self.python = python
        self.progress = progress
        pipe = subprocess.PIPE
        try:
            self._process = start(
                python_command(python, str(_LAUNCHER)),
                {**_TUNING, **(variables or {})},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
            )
        except OSError as error:
            raise UserError(f"Cannot start the engine's Python, {python}: {error.strerror}.") from error
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._inbox: queue.SimpleQueue[Message | MemoryError | None] = queue.SimpleQueue()
        self._printed: deque[str] = deque(maxlen=50)
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._write, self._read, self._overhear)
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        self.stop()

    def send(self, message: Message) -> None:
        self._outbox.put(message)

    def receive(self) -> Message:
        """The next reply. Log lines and progress on the way are passed on."""
        while True:
            message = next_item(self._inbox, self.progress)
            if message is None:
                raise UserError(self._cause_of_death())
            if isinstance(message, MemoryError):
                raise message
            if message.kind == "refused":
                raise UserError(message.fields["text"])
            if message.kind == "log":
                self.progress.info(message.fields["text"])
            elif message.kind == "progress":
                self.progress.advance(message.fields["fraction"])
            else:
                return message

    def stop(self) -> None:
        self._outbox.put(None)
        self._process.kill()
        self._process.wait()
        for thread in self._threads:
            thread.join(0.5)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def _write(self) -> None:
        if self._process.stdin:
            # A dead engine is reported by the reading side.
            with (
                contextlib.suppress(OSError),
                self._process.stdin as stream,
                self._passing_on_memory_errors(),
            ):
                while (message := self._outbox.get()) is not None:
                    write_message(stream, message)

    def _read(self) -> None:
        if self._process.stdout:
            with (
                contextlib.suppress(EOFError, ValueError, OSError),
                self._process.stdout as stream,
                self._passing_on_memory_errors(),
            ):
                while True:
                    self._inbox.put(read_message(stream))
        self._inbox.put(None)

    @contextlib.contextmanager
    def _passing_on_memory_errors(self) -> Iterator[None]:
        """To the caller, who would otherwise wait for ever, or blame the engine."""
        try:
            yield
        except MemoryError as error:
            self._inbox.put(error)

    def _overhear(self) -> None:
        if self._process.stderr:
            with self._process.stderr as stream:
                self._printed.extend(line.decode(errors="replace").strip() for line in stream if line.strip())

    def _cause_of_death(self) -> str:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        code = self._process.returncode
        self.stop()
        return explain_death("\n".join(self._printed), code)
