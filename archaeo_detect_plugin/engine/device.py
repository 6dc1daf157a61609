"""Choosing where the networks run, and moving arrays there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..core.errors import UserError
from ..core.system.devices import GPU_FAILED

NetworkOrBatch = TypeVar("NetworkOrBatch", nn.Module, Tensor)


def choose_device(name: str) -> torch.device:
    """`auto` takes CUDA, else Apple's MPS, else the CPU. It avoids a card that failed at installation."""
    if name == "cpu" or (name == "auto" and Path(sys.prefix, GPU_FAILED).exists()):
        return torch.device("cpu")
    present = {"cuda": _cuda_works(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, found in present.items() if found)
    elif not present[name]:
        raise UserError(
            f"PyTorch finds no usable {name.upper()} device on this computer. Set the device to auto or cpu."
        )
    return torch.device(name)


def _cuda_works() -> bool:
    """A card that is too old for this build of PyTorch, or for its cuDNN, is "available" and then fails."""
    if not torch.cuda.is_available():
        return False
    try:
        ones = torch.ones(1, 1, 3, 3, device="cuda")
        return functional.conv2d(ones, ones).item() == 9
    except RuntimeError:
        return False


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return "Apple MPS" if device.type == "mps" else f"CPU ({torch.get_num_threads()} threads)"


def cuda_generation(device: torch.device) -> int:
    """7 and later compute fast in float16, and 8 and later in bfloat16. 0 for any other device."""
    return torch.cuda.get_device_capability(device)[0] if device.type == "cuda" else 0


def has_bfloat16(device: torch.device) -> bool:
    """In hardware. Where it is emulated, it is several times slower than float32."""
    if device.type == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return cuda_generation(device) >= 8


def laid_out(item: NetworkOrBatch, device: torch.device) -> NetworkOrBatch:
    """A network or a batch on the device, in the order of memory that suits it.

    Channels-last is quicker on the CPU and on CUDA. On MPS, torch's batch norm and pooling have given
    wrong numbers with it.
    """
    layout = torch.contiguous_format if device.type == "mps" else torch.channels_last
    if isinstance(item, Tensor):
        return item.to(device).contiguous(memory_format=layout)
    return item.to(device, memory_format=layout)  # type: ignore[call-overload]


@contextmanager
def repeatable() -> Iterator[None]:
    """For work that has a seed. Left to itself, CUDA adds up in whatever order its threads finish."""
    if not torch.cuda.is_available():
        yield
        return
    # "error" would refuse the loss and SegNet's unpooling, although neither changes the weights by chance.
    torch.set_deterministic_debug_mode("warn")
    try:
        yield
    finally:
        # The repeatable routines are slower, and this engine may search a raster next.
        torch.set_deterministic_debug_mode("default")


def on_device(array: np.ndarray, device: torch.device) -> Tensor:
    """From pinned memory, a copy to an NVIDIA card does not hold up the caller."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def on_host(tensor: Tensor) -> np.ndarray:
    if tensor.device.type == "cuda":
        return torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True).copy_(tensor).numpy()
    return tensor.cpu().numpy()
