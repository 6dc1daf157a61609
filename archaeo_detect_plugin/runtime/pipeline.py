"""Keeping the engine busy: the next piece is read, and the last one written, while it works."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from ..core.messages import Message
from .client import Engine

Tag = TypeVar("Tag")


def answers(
    engine: Engine, requests: Iterable[tuple[Tag, Message | None]], ahead: int = 1
) -> Iterator[tuple[Tag, dict[str, np.ndarray]]]:
    """Each tag with the arrays of its reply, in order. A tag without a request gets none."""
    waiting: deque[tuple[Tag, bool]] = deque()

    def oldest() -> tuple[Tag, dict[str, np.ndarray]]:
        tag, sent = waiting.popleft()
        return tag, engine.receive().arrays if sent else {}

    for tag, request in requests:
        if request:
            engine.send(request)
        waiting.append((tag, request is not None))
        del request
        if len(waiting) > ahead:
            yield oldest()
    while waiting:
        yield oldest()
