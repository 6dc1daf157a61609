"""Class probabilities for a block of spectra. A pixel needs only its neighbours, so there are no patches."""

import numpy as np
import torch
from torch import nn

from ...core.card import ModelCard
from ...core.grid import Window
from ...core.patches import Block
from ..channels import input_channels
from ..device import on_device
from ..relief.tensors import restore_nodata
from ..workers import spread

# The hidden units of this many pixels stay in a CPU's cache.
_CPU_VALUES, _GPU_VALUES = 2**20, 2**26


class SpectralPredictor:
    def __init__(self, network: nn.Module, card: ModelCard, device: torch.device) -> None:
        self._network, self._card, self._device = network.to(device), card, device

    def forget(self) -> None:
        """Blocks share nothing."""

    def probabilities(self, values: np.ndarray, block: Block) -> np.ndarray:
        """From the values of `block.source` to (classes, rows, columns) over `block.view`, 0 for nodata."""
        card, view, source = self._card, block.view, on_device(values, self._device)
        result, reach = torch.empty(len(card.classes), *view.shape), card.input.window // 2

        def classify(strip: Window) -> None:
            cells = source[(None, ..., *strip.grown(2 * reach).within(block.source))]
            shares = self._network(input_channels(cells, card, margin=reach))[0].softmax(0)
            first_band = source[(0, *strip.within(block.source))]
            result[(..., *strip.within(view))] = restore_nodata(shares, first_band).nan_to_num_()

        planes = max(card.hidden_units, 16)
        if card.input.ranked or card.architecture == "likelihood":  # these unfold each window
            planes = max(planes, card.input.bands * card.input.window**2)
        rows = max(4, (_CPU_VALUES if self._device.type == "cpu" else _GPU_VALUES) // planes // view.width)
        list(spread(classify, view.split(rows, view.width), self._device))
        return result.numpy()
