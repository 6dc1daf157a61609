"""Spreading small pieces of work over the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")

# Each worker holds a batch, so this bounds the memory on a computer with many cores.
_MOST_WORKERS = 4


def spread(
    work: Callable[[Piece], Result], pieces: Iterable[Piece], device: torch.device
) -> Iterator[Result]:
    """The results in order. A piece for each core is half as fast again as all cores on one piece."""
    work = torch.inference_mode()(work)
    if device.type != "cpu":
        yield from map(work, pieces)
        return
    waiting: deque[Future[Result]] = deque()
    for piece in pieces:
        waiting.append(_pool().submit(work, piece))
        if len(waiting) > 2 * _MOST_WORKERS:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def use_threads(count: int) -> None:
    """For the calling thread."""
    # A thread takes the process's setting when it first asks, which would undo its own.
    torch.get_num_threads()
    torch.set_num_threads(count)
    torch.set_flush_denormal(True)


@cache
def _pool() -> ThreadPoolExecutor:
    cores = torch.get_num_threads()
    workers = min(cores, _MOST_WORKERS)
    return ThreadPoolExecutor(workers, initializer=use_threads, initargs=(cores // workers,))
