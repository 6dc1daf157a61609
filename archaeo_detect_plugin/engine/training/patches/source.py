"""What every source of training patches offers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ....core.card import ModelCard
from ...channels import input_channels
from ...device import has_bfloat16, laid_out, on_device
from .augment import turned
from .hard_negatives import Place


class Patch(NamedTuple):
    values: np.ndarray  # (bands, size, size), NaN for nodata
    labels: np.ndarray
    place: Place


class PatchSource(Protocol):
    def draw(self) -> Patch: ...

    def false_alarm(self, place: Place) -> None:
        """The network saw a site in the background of the patch from this place."""


@dataclass
class MixedPatches:
    real: PatchSource
    simulated: PatchSource
    real_share: float
    rng: np.random.Generator

    def draw(self) -> Patch:
        return (self.real if self.rng.random() < self.real_share else self.simulated).draw()

    def false_alarm(self, place: Place) -> None:
        self.simulated.false_alarm(place)


def randomly_turned(patch: Patch, card: ModelCard, rng: np.random.Generator) -> Patch:
    """Unless its light comes from one side: turned round, a shaded mound is a pit."""
    turn = 0 if card.input.lit else int(rng.integers(8))
    return Patch(turned(patch.values, turn), turned(patch.labels, turn), patch.place)


def as_batch(patches: Sequence[Patch], card: ModelCard, device: torch.device) -> tuple[Tensor, Tensor]:
    """Channels and labels."""
    values = on_device(np.stack([patch.values for patch in patches]), device)
    labels = on_device(np.stack([patch.labels for patch in patches]), device).long()
    return laid_out(input_channels(values, card), device), labels


def outputs_of(network: nn.Module, channels: Tensor) -> Tensor:
    """In float32. A recent processor computes them in bfloat16, which has the range that gradients need."""
    if not has_bfloat16(channels.device):
        return network(channels)
    with torch.autocast(channels.device.type, torch.bfloat16):
        return network(channels).float()
