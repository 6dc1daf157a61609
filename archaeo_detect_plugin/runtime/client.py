"""A running engine, seen from QGIS's process."""

import contextlib
import queue
import subprocess  # nosec B404
import threading
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import NoneType, TracebackType
from typing import Any

from ..core.errors import UserError
from ..core.messages import Message, read_message, write_message
from ..core.progress import Progress
from ..core.requests.base import FractionDone, LogLine, Notice, Notify, Refusal, Reply, Request
from ..core.requests.encoding import decode, encode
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
            raise UserError(
                f"Cannot start the engine's Python, {python}: {error.strerror}. Run “Install the engine” to "
                "repair it."
            ) from error
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        # What the engine has said; a MemoryError from a thread; None when the engine has ended.
        self._inbox: queue.SimpleQueue[object] = queue.SimpleQueue()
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

    def ask(self, request: Request[Reply], notify: Notify | None = None) -> Reply:
        """Send a request and wait for its reply, if it gets one."""
        self.send(request)
        reply_type = request.reply_type()
        return reply_type() if reply_type is NoneType else self.receive(reply_type, notify)

    def send(self, request: Request[Any]) -> None:
        """Without waiting. Replies come in the order of their requests."""
        self._outbox.put(encode(request))

    def receive(self, reply_type: type[Reply], notify: Notify | None = None) -> Reply:
        """The next reply. On the way, log lines and progress go to `progress`, and the rest to `notify`."""
        while True:
            received = next_item(self._inbox, self.progress)
            if isinstance(received, reply_type):
                return received
            match received:
                case None:
                    raise UserError(self._cause_of_death())
                case MemoryError():
                    raise received
                case Refusal(reason):
                    raise UserError(reason)
                case LogLine(text):
                    self.progress.info(text)
                case FractionDone(fraction):
                    self.progress.advance(fraction)
                case Notice():
                    if notify:
                        notify(received)
                case _:
                    raise TypeError(f"expected {reply_type.__name__}, not {type(received).__name__}")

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
                    self._inbox.put(decode(read_message(stream)))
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
