"""From raster values to descriptions: vectors that point the same way where the raster looks the same.

Stored models depend on these formulas.
"""

import copy
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core.card import ModelCard
from ...core.grid import Window, bounding_window
from ...core.patches import Block
from ...core.requests.similar import Chip
from ..device import has_bfloat16, laid_out, on_device
from ..relief.filters import local_relief
from ..workers import spread
from .network import COARSEST_STRIDE, STRIDE, SimilarityNetwork

# In cells: how far beyond a block's core it is described, so that sites on its edge are seen whole,
# and how much further the network looks.
_HALO, _CONTEXT = 32, 48
_SITE_VIEW_CELLS, _SITE_TURNS = 193, 8
# In cells: so much of a sample's edge is left out, since the network saw nothing beyond it.
_SAMPLE_EDGE = 32
_LEAST_RELIEF_SCALE_M = 0.01


class DescribedBlock(NamedTuple):
    """`vectors` is (rows, columns, COMPONENTS) and zero on nodata. It and `first_band` cover `window`."""

    core: Window
    window: Window
    vectors: Tensor
    first_band: np.ndarray


class Describer:
    def __init__(self, network: SimilarityNetwork, card: ModelCard, device: torch.device) -> None:
        self.network, self.card, self._device = network, card, device
        self._precision = torch.bfloat16 if has_bfloat16(device) else torch.float32
        self._encoder = laid_out(copy.deepcopy(network.encoder).to(self._precision), device)

    @torch.inference_mode()
    def measure(self, samples: Sequence[np.ndarray]) -> None:
        """Fit the network's statistics to this raster."""
        network = self.network
        if self.card.input.is_terrain:
            relief = torch.cat([local_relief(torch.from_numpy(values)[None]).flatten() for values in samples])
            # Water and fill have none, and would make everything else look mountainous.
            sizes = relief.abs()[relief.abs() > 1e-4]
            network.relief_scale = (3 * sizes.nanmedian()).nan_to_num().clamp(min=_LEAST_RELIEF_SCALE_M)

        def sampled(values: np.ndarray) -> list[Tensor]:
            whole = Window(0, 0, *values.shape[1:])
            cut = _for_network(whole).within(whole)
            channels, valid = self._channels(values)[(..., *cut)], np.isfinite(values[0][cut])
            inner = np.pad(valid[_SAMPLE_EDGE:-_SAMPLE_EDGE, _SAMPLE_EDGE:-_SAMPLE_EDGE], _SAMPLE_EDGE)
            # A thin strip of data may have nothing else.
            wanted = inner if inner.mean() > valid.mean() / 4 else valid
            features = _averaged([self._raw(channels, turn) for turn in self._turns])
            return [
                scale[0][torch.from_numpy(wanted[::step, ::step])]
                for scale, step in zip(features, (STRIDE, 2 * STRIDE), strict=True)
            ]

        fine, coarse = zip(*spread(sampled, samples, self._device), strict=True)
        network.fine.fit(torch.cat(fine))
        network.coarse.fit(torch.cat(coarse))

    @torch.inference_mode()
    def block(self, values: np.ndarray, block: Block) -> DescribedBlock:
        """`values` covers the block's source, whose corner has the same phase on the map in every block."""
        source = Window(0, 0, *block.source.shape)
        core = block.core.shifted(-block.source.top, -block.source.left)
        wanted = core.grown(_HALO).clipped(bounding_window(np.isfinite(values[0])))
        seen = _for_network(wanted.grown(_CONTEXT).snapped(COARSEST_STRIDE).clipped(source))
        # Relief needs whole squares, and a little context of its own.
        read = seen.grown(2 * STRIDE).snapped(STRIDE).clipped(source)
        channels = self._channels(values[(..., *read.within(source))])[(..., *seen.within(read))]
        turns = spread(lambda turn: self._raw(channels, turn), self._turns, self._device)
        fine, coarse = _averaged(list(turns))
        coarse = self.network.coarse(coarse).permute(0, 3, 1, 2)
        coarse = functional.interpolate(coarse, fine.shape[1:3], mode="bilinear", align_corners=True)
        vectors = _joined(self.network.fine(fine), coarse.permute(0, 2, 3, 1))[0]
        first_band = values[0][seen.within(source)]
        vectors[torch.from_numpy(np.isnan(first_band[::STRIDE, ::STRIDE]))] = 0
        window = seen.shifted(block.source.top, block.source.left)
        return DescribedBlock(block.core, window, vectors.half(), first_band)

    @torch.inference_mode()
    def sites(self, chips: Sequence[Chip], from_all_sides: bool) -> Tensor:
        count = _SITE_TURNS if from_all_sides and not self.card.input.lit else len(self._turns)

        def described(chip: Chip) -> Tensor:
            channels = self._channels(chip.values)
            views = torch.cat([_turned_view(channels, chip, math.tau * n / count) for n in range(count)])
            fine, coarse = (_middle(scale).float().mean(0).cpu() for scale in self._raw(views, 0))
            return _joined(self.network.fine(fine), self.network.coarse(coarse))

        return torch.stack(list(spread(described, chips, self._device)))

    @property
    def _turns(self) -> tuple[int, ...]:
        """In quarters. Turned round, a shaded mound would be a pit."""
        return (0,) if self.card.input.lit else (0, 2)

    def _channels(self, values: np.ndarray) -> Tensor:
        """(1, channels, rows, columns), with 0 for nodata."""
        cells, recipe = on_device(np.ascontiguousarray(values), self._device)[None], self.card.input
        if recipe.is_terrain:
            return local_relief(cells).div_(float(self.network.relief_scale)).asinh_().nan_to_num_()
        count = self.network.encoder.conv1.in_channels
        mean = cells.new_tensor(recipe.mean[:count]).view(1, -1, 1, 1)
        return (cells[:, :count] - mean).div_(2 * float(np.mean(recipe.std[:count]))).nan_to_num_()

    def _raw(self, channels: Tensor, turn: int) -> list[Tensor]:
        """Fine and coarse, each (N, rows, columns, features), from a view after so many quarter turns."""
        turned = laid_out(channels.to(self._precision).rot90(turn, (2, 3)), self._device)
        return [scale.permute(0, 2, 3, 1).rot90(-turn, (1, 2)) for scale in self._encoder(turned)]


def _averaged(turns: Sequence[Sequence[Tensor]]) -> list[Tensor]:
    """For each scale, on the CPU."""
    return [sum(scale[1:], scale[0]).float().div_(len(scale)).cpu() for scale in zip(*turns, strict=True)]


def _joined(fine: Tensor, coarse: Tensor) -> Tensor:
    return torch.cat([fine, coarse], -1).div_(math.sqrt(2))


def _middle(features: Tensor) -> Tensor:
    return features[:, features.shape[1] // 2, features.shape[2] // 2]


def _for_network(window: Window) -> Window:
    """Cut to sides of 32n + 1 cells, on which the features lie in the same places after a half turn."""
    rows, columns = ((side - 1) // COARSEST_STRIDE * COARSEST_STRIDE + 1 for side in window.shape)
    return Window(window.top, window.left, window.top + rows, window.left + columns)


def _turned_view(channels: Tensor, chip: Chip, angle: float) -> Tensor:
    offsets = torch.arange(_SITE_VIEW_CELLS, device=channels.device) - _SITE_VIEW_CELLS // 2
    down, across = offsets[:, None], offsets[None]
    columns = chip.column + across * math.cos(angle) - down * math.sin(angle)
    rows = chip.row + across * math.sin(angle) + down * math.cos(angle)
    places = torch.stack([columns / channels.shape[3], rows / channels.shape[2]], -1) * 2 - 1
    return functional.grid_sample(channels, places[None], align_corners=False)
