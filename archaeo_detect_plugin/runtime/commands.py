"""Running a set-up command where the user can watch and cancel it."""

import contextlib
import queue
import subprocess  # nosec B404
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from ..core.progress import Item, Progress
from .environment import start


class CommandFailed(Exception):
    """The message is the end of what the command printed."""


def run_command(
    command: Sequence[str],
    variables: Mapping[str, str],
    progress: Progress,
    on_line: Callable[[str], None] | None = None,
) -> None:
    try:
        process = start(
            command, variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except OSError as error:
        raise CommandFailed(f"{command[0]}: {error.strerror}") from error
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def listen() -> None:
        if process.stdout:
            with process.stdout as stream:
                for raw in stream:
                    lines.put(raw.decode(errors="replace").strip())
        lines.put(None)

    threading.Thread(target=listen, daemon=True).start()
    tail: deque[str] = deque(maxlen=40)
    try:
        while (line := next_item(lines, progress)) is not None:
            if line:
                tail.append(line)
                if on_line:
                    on_line(line)
        if process.wait():
            raise CommandFailed("\n".join(tail) or f"exit code {process.returncode}")
    finally:
        process.kill()
        process.wait()


def next_item(items: "queue.SimpleQueue[Item]", progress: Progress) -> Item:
    """Wait for an item, or for a cancel."""
    while True:
        progress.check()
        with contextlib.suppress(queue.Empty):
            return items.get(timeout=0.05)
