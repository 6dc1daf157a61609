"""Described blocks on disk."""

from dataclasses import astuple
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from ...core.errors import UserError
from ...core.grid import Window
from ...core.system.files import replacing
from .features import DescribedBlock


def save_block(path: Path, block: DescribedBlock) -> None:
    tensors = {
        "windows": torch.tensor([astuple(block.core), astuple(block.window)]),
        "vectors": block.vectors.contiguous(),
        "first_band": torch.from_numpy(block.first_band).contiguous(),
    }
    try:
        with replacing(path) as draft:
            save_file(tensors, draft)
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"The search could not write to {path.parent}. Check that the disk has room."
        ) from error


def load_block(path: Path) -> DescribedBlock:
    """The file is mapped, so only the parts that are used are read."""
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        path.unlink(missing_ok=True)
        raise UserError(
            "A file from an earlier search was missing or damaged. Run the search again."
        ) from error
    core, window = (Window(*edges) for edges in tensors["windows"].tolist())
    return DescribedBlock(core, window, tensors["vectors"], tensors["first_band"].numpy())
