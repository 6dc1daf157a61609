"""Answering the parent's requests, in order, until the parent goes."""

import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from typing import IO, Any

import torch

from ..core.errors import UserError
from ..core.messages import Message, read_message, write_message
from ..core.system.memory import OUT_OF_MEMORY, is_out_of_memory, require_headroom
from .device import repeatable

# A handler may leave the end of its work for later, so that the next request can start meanwhile.
Reply = Message | Callable[[], Message]
_SEEDED = ("train", "map", "fit")
_GPU_NAMES = ("CUDA", "CUDNN", "MPS")


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_flush_denormal(True)
    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    outbox: queue.SimpleQueue[Reply] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    threading.Thread(target=_answer, args=(outbox, replies), daemon=True).start()
    detector = cache(lambda: _module("inference.detection").Detector())
    handlers: dict[str, Callable[[Message], Reply]] = {
        "load": lambda request: detector().load(request),
        "detect": lambda request: detector().detect(request),
        "train": lambda request: _module("training.job").train(request, outbox.put),
        "visualise": lambda request: _module("relief.visualisations").visualise(request),
        "thumbnail": lambda request: _module("relief.thumbnail").draw_thumbnail(request),
        "map": lambda request: _module("spectral.clustering").make_map(request),
        "assign": lambda request: _module("spectral.clustering").assign(request),
        "fit": lambda request: _module("spectral.fitting").fit(request, outbox.put),
        "check": lambda request: _module("self_check").check(request),
    }
    while True:
        request = inbox.get()
        with repeatable() if request.kind in _SEEDED else nullcontext():
            outbox.put(_refusing(handlers[request.kind], request))
        del request


@cache
def _module(name: str) -> Any:
    """Imported when first needed, so that no job waits for another's libraries."""
    require_headroom()
    return import_module(f".{name}", __package__)


def _refusing(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except Exception as error:
        if is_out_of_memory(error):
            return Message("refused", {"text": _memory_advice(error)})
        if isinstance(error, UserError):
            return Message("refused", {"text": str(error)})
        # oneDNN, for one, says only that it "could not create a primitive". This names the cause.
        require_headroom()
        raise


def _memory_advice(error: BaseException) -> str:
    if error.__cause__ is not None:
        return _memory_advice(error.__cause__)
    if isinstance(error, torch.OutOfMemoryError) or any(name in str(error) for name in _GPU_NAMES):
        return "The graphics card ran out of memory. Close other programs, or set the device to cpu."
    return OUT_OF_MEMORY


def _answer(outbox: "queue.SimpleQueue[Reply]", replies: IO[bytes]) -> None:
    try:
        while True:
            reply = outbox.get()
            write_message(replies, reply if isinstance(reply, Message) else _refusing(reply))
            del reply
    except BaseException:
        _die()


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Message]") -> None:
    try:
        while True:
            inbox.put(read_message(requests))
    except EOFError:
        # The pipe closes when the parent ends, however it ends. Work in hand has no one to go to.
        os._exit(0)
    except BaseException:
        _die()


def _die() -> None:
    """End the whole engine from a thread, so that the parent does not wait for a reply."""
    try:
        traceback.print_exc()
    finally:
        os._exit(1)
