"""The objective of archaeo:pretrain: rebuild a patch's channels, which needs no labels."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.requests.training import Examples, RebuiltExample
from ....core.training_tiles import IGNORE
from ..dataset import Dataset
from ..patches.hard_negatives import Place
from ..patches.source import Patch, PatchSource, as_batch, outputs_of
from ..validation.examples import picture

# Squares about half as wide as a barrow: what is left of a shape says how it goes on.
_MASK_CELLS = 8
_MASKED_SHARE = 0.5
_VALIDATION_CELLS = 2**20
_SHOWN = 8


@dataclass
class Reconstruction:
    """With `masked`, half of the input is hidden, and only that half is scored."""

    dataset: Dataset
    card: ModelCard
    device: torch.device
    patches: PatchSource
    batch_size: int
    masked: bool
    rng: np.random.Generator

    def loss(self, network: nn.Module) -> Tensor:
        channels, given, scored = self._task([self.patches.draw() for _ in range(self.batch_size)], self.rng)
        errors = (outputs_of(network, given) - channels).square().mean(1)
        return (errors * scored).sum() / scored.sum().clamp(min=1)

    @torch.no_grad()
    def validate(self, network: nn.Module) -> dict[str, Any]:
        """`explained` is the share of the channels' variance that is rebuilt."""
        sums = torch.zeros(3, 1, dtype=torch.float64)
        cells = 0
        for channels, given, scored in self._held_out():
            truth, guess = (part.movedim(1, 0)[:, scored].cpu() for part in (channels, network(given)))
            sums = sums + torch.stack([(guess - truth).square().sum(1), truth.square().sum(1), truth.sum(1)])
            cells += truth.shape[1]
        errors, squares, means = sums / max(1, cells)
        loss, variance = float(errors.mean()), float((squares - means**2).mean())
        return {"loss": loss, "rank": -loss, "explained": 1 - loss / max(variance, 1e-6)}

    @torch.no_grad()
    def examples(self, network: nn.Module, threshold: float) -> Examples:
        """The patches with most to show."""
        kept: list[tuple[Tensor, ...]] = []
        for channels, given, scored in self._held_out():
            kept += zip(channels, given, torch.where(scored[:, None], network(given), given), strict=True)
            kept = sorted(kept, key=lambda entry: -float(entry[0][0].std()))[: 8 * _SHOWN]
        shown = kept[:: max(1, len(kept) // _SHOWN)][:_SHOWN]
        pictures = ([picture(part.cpu().numpy(), self.card) for part in parts] for parts in shown)
        return Examples(rebuilt=[RebuiltExample(*three) for three in pictures])

    def _task(self, patches: list[Patch], rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor]:
        """The channels, what the network is given of them, and the cells that count."""
        channels, labels = as_batch(patches, self.card, self.device)
        if not self.masked:
            return channels, channels, labels != IGNORE
        across = self.card.patch_size // _MASK_CELLS
        squares = rng.random((len(patches), across, across)) < _MASKED_SHARE
        hidden = torch.from_numpy(squares.repeat(_MASK_CELLS, 1).repeat(_MASK_CELLS, 2)).to(self.device)
        return channels, channels * ~hidden[:, None], hidden & (labels != IGNORE)

    def _held_out(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """The same batches each time."""
        rng, size, dataset = np.random.default_rng(0), self.card.patch_size, self.dataset
        windows = [
            (scene, Window(part.top, part.left, part.top + size, part.left + size))
            for scene, *edges in dataset.validation.tolist()
            for part in Window(*edges).split(size, size)
        ]
        held_out = dataset.everything - dataset.training.keys()
        chosen = [windows[index] for index in rng.permutation(len(windows))[: _VALIDATION_CELLS // size**2]]
        patches = (
            Patch(*dataset.store.read(scene, window, held_out), Place(0, 0, 0)) for scene, window in chosen
        )
        while batch := list(islice(patches, self.batch_size)):
            yield self._task(batch, rng)
