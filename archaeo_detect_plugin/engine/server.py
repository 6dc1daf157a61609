"""Answering the parent's requests, in order, until the parent goes."""

import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import IO, Any

import torch

from ..core.errors import UserError
from ..core.messages import Message, read_message, write_message

# A handler may leave the end of its work for later, so that the next request can start meanwhile.
Reply = Message | Callable[[], Message]


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_flush_denormal(True)
    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    outbox: queue.SimpleQueue[Reply] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    threading.Thread(target=_answer, args=(outbox, replies), daemon=True).start()
    detector = cache(lambda: _module("detection").Detector())
    handlers: dict[str, Callable[[Message], Reply]] = {
        "load": lambda request: detector().load(request),
        "detect": lambda request: detector().detect(request),
        "train": lambda request: _module("training.job").train(request, outbox.put),
        "visualise": lambda request: _module("visualisations.drawing").visualise(request),
        "portray": lambda request: _module("visualisations.portrait").portray(request),
        "map": lambda request: _module("spectral.clustering").make_map(request),
        "assign": lambda request: _module("spectral.clustering").assign(request),
        "fit": lambda request: _module("spectral.fitting").fit(request, outbox.put),
        "check": lambda request: _module("self_check").check(request),
    }
    while True:
        request = inbox.get()
        outbox.put(_refusing(handlers[request.kind], request))
        del request


def _module(name: str) -> Any:
    """Imported when first needed, so that no job waits for another's libraries."""
    return import_module(f".{name}", __package__)


def _refusing(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except UserError as error:
        return Message("refused", {"text": str(error)})
    except (MemoryError, torch.OutOfMemoryError):
        text = "The engine ran out of memory. Close other programs, or set the device to cpu."
        return Message("refused", {"text": text})


def _answer(outbox: "queue.SimpleQueue[Reply]", replies: IO[bytes]) -> None:
    try:
        while True:
            reply = outbox.get()
            write_message(replies, reply if isinstance(reply, Message) else _refusing(reply))
            del reply
    finally:
        traceback.print_exc()
        os._exit(1)


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Message]") -> None:
    try:
        while True:
            inbox.put(read_message(requests))
    finally:
        # The pipe closes when the parent ends, however it ends. Work in hand has no one to go to.
        os._exit(0)
