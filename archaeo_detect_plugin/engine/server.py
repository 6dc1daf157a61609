"""Answering the parent's requests, in order, until the parent goes."""

import os
import queue
import signal
import threading
import traceback
from collections.abc import Callable
from importlib import import_module
from typing import IO, Any, cast

import torch

from ..core.errors import UserError
from ..core.messages import read_message, write_message
from ..core.requests.base import HANDLERS, Notify, Refusal, Request
from ..core.requests.encoding import decode, encode
from ..core.system.memory import OUT_OF_MEMORY, is_out_of_memory, require_headroom

_GPU_NAMES = ("CUDA", "CUDNN", "MPS")


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_flush_denormal(True)
    inbox: queue.SimpleQueue[Request[Any]] = queue.SimpleQueue()
    # Notices, replies, and functions that finish a reply.
    outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    threading.Thread(target=_answer, args=(outbox, replies), daemon=True).start()
    while True:
        reply = _refusing(_handle, inbox.get(), outbox.put)
        if reply is not None:
            outbox.put(reply)
        del reply  # or its arrays would stay in memory while the engine waits


def _handle(request: Request[Any], notify: Notify) -> object:
    if type(request) not in HANDLERS:
        require_headroom()
        import_module(f".{request.handled_in}", __package__)
    return HANDLERS[type(request)](request, notify)


def _refusing(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except Exception as error:
        if is_out_of_memory(error):
            return Refusal(_memory_advice(error))
        if isinstance(error, UserError):
            return Refusal(str(error))
        # oneDNN, for one, says only that it "could not create a primitive". This names the cause.
        require_headroom()
        raise


def _memory_advice(error: BaseException) -> str:
    if error.__cause__ is not None:
        return _memory_advice(error.__cause__)
    if isinstance(error, torch.OutOfMemoryError) or any(name in str(error) for name in _GPU_NAMES):
        return "The graphics card ran out of memory. Close other programs, or set the device to cpu."
    return OUT_OF_MEMORY


def _answer(outbox: "queue.SimpleQueue[object]", replies: IO[bytes]) -> None:
    try:
        while True:
            reply = outbox.get()
            write_message(replies, encode(_refusing(reply) if callable(reply) else reply))
            del reply
    except BaseException:
        _die()


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Request[Any]]") -> None:
    try:
        while True:
            inbox.put(cast(Request[Any], decode(read_message(requests))))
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
