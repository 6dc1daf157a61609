"""Choosing where the networks run."""

import torch

from ..core.errors import UserError


def choose_device(name: str) -> torch.device:
    """`auto` takes CUDA, else Apple's MPS, else the CPU."""
    if name == "cpu":
        return torch.device("cpu")
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, found in present.items() if found)
    elif not present[name]:
        raise UserError(
            f"PyTorch finds no {name.upper()} device on this computer. Set the device to auto or cpu."
        )
    return torch.device(name)


def describe_device(device: torch.device) -> str:
    if device.type == "cuda":
        return f"CUDA ({torch.cuda.get_device_name(device)})"
    return "Apple MPS" if device.type == "mps" else f"CPU ({torch.get_num_threads()} threads)"
