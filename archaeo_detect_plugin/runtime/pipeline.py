"""Keeping the engine busy: the next piece is read, and the last one written, while it works."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

from ..core.requests.base import Reply, Request
from .client import Engine

Tag = TypeVar("Tag")


def answers(
    engine: Engine, requests: Iterable[tuple[Tag, Request[Reply] | None]], ahead: int = 1
) -> Iterator[tuple[Tag, Reply | None]]:
    """Each tag with its reply, in order. A tag without a request gets None."""
    waiting: deque[tuple[Tag, type[Reply] | None]] = deque()

    def oldest() -> tuple[Tag, Reply | None]:
        tag, reply_type = waiting.popleft()
        return tag, engine.receive(reply_type) if reply_type else None

    for tag, request in requests:
        if request:
            engine.send(request)
        waiting.append((tag, request.reply_type() if request else None))
        del request  # so that its arrays are freed as soon as they are sent
        if len(waiting) > ahead:
            yield oldest()
    while waiting:
        yield oldest()
