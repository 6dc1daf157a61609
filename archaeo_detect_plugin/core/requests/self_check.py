"""The request that proves an installed engine."""

from dataclasses import dataclass

from .base import Request


@dataclass(frozen=True)
class EngineChecked:
    torch: str  # its version
    build: str  # as in the name of its package index: "cpu", or "cu" and the version of CUDA
    device: str  # in words, for the user


@dataclass(frozen=True)
class CheckEngine(Request[EngineChecked]):
    handled_in = "self_check"

    device: str = "auto"
