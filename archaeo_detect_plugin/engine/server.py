"""Answering the parent's requests, in order, until the parent goes."""

import os
import queue
import signal
import threading
from typing import IO

import torch

from ..core.errors import UserError
from ..core.messages import Message, read_message, write_message
from .detection import Detector
from .self_check import check


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    # Ctrl-C reaches the whole process group, and it is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    torch.set_flush_denormal(True)
    inbox: queue.SimpleQueue[Message] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    detector = Detector()

    def send(message: Message) -> None:
        write_message(replies, message)

    def train(request: Message) -> Message:
        # Imported late, to keep the start of a detection short.
        from .training.job import train

        return train(request, send)

    handlers = {"load": detector.load, "detect": detector.detect, "train": train, "check": check}
    while True:
        request = inbox.get()
        try:
            send(handlers[request.kind](request))
        except UserError as error:
            send(Message("refused", {"text": str(error)}))
        except (MemoryError, torch.OutOfMemoryError):
            send(
                Message(
                    "refused",
                    {"text": "The engine ran out of memory. Close other programs, or set the device to cpu."},
                )
            )


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[Message]") -> None:
    try:
        while True:
            inbox.put(read_message(requests))
    finally:
        # The pipe closes when the parent ends, however it ends. Work in hand has no one to go to.
        os._exit(0)
