"""Class probabilities for a block, from overlapping patches."""

from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from ...core.card import ModelCard
from ...core.grid import Window, bounding_window
from ...core.patches import CONTEXT, TREND_CELLS, Block, Lattice
from ..channels import channel_count, input_channels
from ..device import on_device, on_host
from ..workers import spread
from .batches import Batches
from .four_views import CandidateWindows, blend_in, candidates, mean_of_four_views

_STRIP_ROWS = 496
_MOST_SHARED_BYTES = 44 * 2**20


class Predictor:
    """With `in_rows`, blocks come row by row from one raster, and share the patches on their edges.

    A shared patch is the same to the last bit as one that is computed afresh.
    """

    def __init__(
        self, network: nn.Module, card: ModelCard, device: torch.device, in_rows: bool = False
    ) -> None:
        self._card, self._device = card, device
        self._batches = Batches(network, card, device)
        nothing = torch.full((1, card.input.bands, TREND_CELLS, TREND_CELLS), torch.nan, device=device)
        self._nodata = input_channels(nothing, card)[0, :, 0, 0]
        self._shared: dict[Window, Tensor] = {}
        patch_bytes = 4 * len(card.classes) * card.patch_size**2
        self._most_shared = _MOST_SHARED_BYTES // patch_bytes if in_rows else 0

    def forget(self) -> None:
        """The next block's values may differ from those that were seen around it."""
        self._shared = {}

    @torch.inference_mode()
    def probabilities(self, values: np.ndarray, block: Block) -> np.ndarray:
        """From the values of `block.source` to (classes, rows, columns) over `block.view`.

        Background is left out. Nodata has probability 0 for every class.
        """
        valid = np.isfinite(values[0][block.patches.within(block.source)])
        channels = self._block_channels(values, valid)
        total = self._blended(channels, valid, block)
        if not valid.all():
            total *= on_device(valid, self._device)
        if self._card.sees_any_way_up:
            self._refine_with_four_views(total, channels, valid, block)
        return on_host(total[(..., *block.view.within(block.patches))].clamp_(max=1))

    def _block_channels(self, values: np.ndarray, valid: np.ndarray) -> Tensor:
        """(rows, columns, channels), without the context around the values."""
        source, card = on_device(values, self._device), self._card
        channels = source.new_empty((*valid.shape, channel_count(card.input)))
        whole = Window(0, 0, *valid.shape)
        context = CONTEXT if card.input.is_terrain else 0

        def derive(strip: Window) -> None:
            part = _around_data(valid, strip)
            if part != strip:
                channels[strip.within(whole)] = self._nodata
            if part.cells:
                cells = source[(None, slice(None), *part.grown(context).within(whole.grown(CONTEXT)))]
                channels[part.within(whole)] = input_channels(cells, card, margin=context)[0].permute(1, 2, 0)

        rows = _STRIP_ROWS if self._device.type == "cpu" else whole.height
        list(spread(derive, whole.split(rows, whole.width), self._device))
        return channels

    def _blended(self, channels: Tensor, valid: np.ndarray, block: Block) -> Tensor:
        area = block.patches
        lattice = Lattice(self._card.patch_size, area)
        corners = product(lattice.starts(area.height), lattice.starts(area.width))
        first = Window(0, 0, lattice.size, lattice.size).shifted(area.top, area.left)
        every_place = (first.shifted(top, left) for top, left in corners)
        places = [place for place in every_place if valid[place.within(area)].any()]
        reused = {place: self._shared.pop(place) for place in places if place in self._shared}
        self._shared = {
            place: patch for place, patch in self._shared.items() if area.top < place.bottom <= area.bottom
        }
        fresh = self._batches.predict_all(
            [channels[place.within(area)] for place in places if place not in reused]
        )
        down, across = (self._weights(lattice, length) for length in area.shape)
        total = channels.new_zeros((len(self._card.classes), *area.shape))
        for place in places:
            patch = reused.pop(place) if place in reused else next(fresh)
            weights = down[place.top - area.top][:, None] * across[place.left - area.left]
            total[(..., *place.within(area))].addcmul_(patch, weights)
            self._share(place, patch, block.core.grown(-lattice.halo))
        return total

    def _share(self, place: Window, patch: Tensor, inner: Window) -> None:
        """Keep a patch that a later block needs. Only the next block's fit if the raster is very wide."""
        if place.right > inner.right:
            room = 1.5 * self._most_shared
        elif place.bottom > inner.bottom:
            room = self._most_shared
        else:
            return
        if len(self._shared) < room:
            self._shared[place] = patch.clone()

    def _weights(self, lattice: Lattice, length: int) -> dict[int, Tensor]:
        """Each patch's weights along one side, by where it starts. They fade out across the overlap."""
        centres = torch.arange(lattice.size, device=self._device) + 0.5
        from_edge = torch.minimum(centres, lattice.size - centres)
        ramp = torch.sin((from_edge / lattice.overlap).clamp(max=1) * torch.pi / 2) ** 2
        sums = ramp.new_zeros(length)
        for start in lattice.starts(length):
            sums[start : start + lattice.size] += ramp
        return {start: ramp / sums[start : start + lattice.size] for start in lattice.starts(length)}

    def _refine_with_four_views(
        self, total: Tensor, channels: Tensor, valid: np.ndarray, block: Block
    ) -> None:
        compact = [plane for plane, entry in zip(total, self._card.classes, strict=True) if entry.compact]
        if not compact:
            return
        whole = Window(0, 0, *valid.shape)
        core = block.core.shifted(-block.patches.top, -block.patches.left)
        planned = list(candidates(on_host(sum(compact[1:], compact[0])), core, self._card.patch_size))

        def predict_again(candidate: CandidateWindows) -> Tensor:
            window, inside = candidate.patch, candidate.patch.clipped(whole)
            patch = self._nodata.repeat(*window.shape, 1)
            patch[inside.within(window)] = channels[inside.within(whole)]
            return mean_of_four_views(patch, self._batches.predict)[(..., *candidate.replaced.within(window))]

        for candidate, mean in zip(planned, spread(predict_again, planned, self._device), strict=True):
            has_data = on_device(valid[candidate.replaced.within(whole)], self._device)
            blend_in(total, candidate.replaced, mean * has_data)


def _around_data(valid: np.ndarray, strip: Window) -> Window:
    """The part of a strip that holds its valid cells, in whole squares of the trend."""
    around = bounding_window(valid[strip.top : strip.bottom])
    return around.shifted(strip.top, 0).snapped(TREND_CELLS) if around.cells else around
