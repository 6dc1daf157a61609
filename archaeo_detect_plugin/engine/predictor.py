"""Class probabilities for a block, from overlapping patches."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from ..core.card import ModelCard
from ..core.grid import Window
from ..core.patches import CONTEXT, Block, Lattice
from .channels import channel_count, input_channels
from .second_look import blend_in, from_four_sides, looks

# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
_BATCH_CELLS = {"cpu": 2 * 256**2, "cuda": 16 * 256**2, "mps": 8 * 256**2}
_STRIP_ROWS = 304
# Each worker holds a batch, so this bounds the memory on a computer with many cores.
_MOST_WORKERS = 4


class Predictor:
    def __init__(self, network: nn.Module, card: ModelCard, device: torch.device) -> None:
        self._network = network
        self._card = card
        self._device = device
        self._batch = _BATCH_CELLS[device.type] // card.patch_size**2
        self._map = _cpu_workers().map if device.type == "cpu" else map

    @torch.inference_mode()
    def probabilities(self, values: np.ndarray, block: Block) -> np.ndarray:
        """From the values of `block.source` to (classes, rows, columns) over `block.view`.

        Background is left out. Nodata has probability 0 for every class.
        """
        valid = np.isfinite(values[0])
        channels = self._block_channels(values, block.patches)
        in_patches = valid[block.patches.within(block.source)]
        total = self._blended(channels, in_patches)
        if self._card.input.is_terrain:
            self._look_again(total, channels, in_patches)
        result = total[(..., *block.view.within(block.patches))].clamp_(max=1).cpu().numpy()
        result *= valid[block.view.within(block.source)]
        return result

    def _block_channels(self, values: np.ndarray, patches: Window) -> Tensor:
        channels = torch.empty((*patches.shape, channel_count(self._card.input)), device=self._device)
        tops = range(0, patches.height, _STRIP_ROWS)
        strips = (values[:, top : top + _STRIP_ROWS + 2 * CONTEXT] for top in tops)
        for top, strip in zip(tops, self._map(self._channels, strips), strict=True):
            channels[top : top + _STRIP_ROWS] = strip
        return channels

    def _blended(self, channels: Tensor, valid: np.ndarray) -> Tensor:
        rows, columns = valid.shape
        lattice = Lattice(self._card.patch_size, Window(0, 0, rows, columns))
        places = [
            place
            for top, left in product(lattice.starts(rows), lattice.starts(columns))
            if valid[place := np.s_[top : top + lattice.size, left : left + lattice.size]].any()
        ]
        batches = (
            [channels[place] for place in places[index : index + self._batch]]
            for index in range(0, len(places), self._batch)
        )
        predicted = (patch for batch in self._map(self._predict, batches) for patch in batch)
        ramp = self._ramp(lattice)
        window = ramp[:, None] * ramp
        total = torch.zeros((len(self._card.classes), rows, columns), device=self._device)
        for place, patch in zip(places, predicted, strict=True):
            total[(..., *place)].addcmul_(patch, window)
        total /= self._ramp_sums(lattice, ramp, rows)[:, None]
        total /= self._ramp_sums(lattice, ramp, columns)
        return total

    def _look_again(self, total: Tensor, channels: Tensor, valid: np.ndarray) -> None:
        strength = torch.zeros_like(total[0])
        for plane, site_class in zip(total, self._card.classes, strict=True):
            if site_class.compact:
                strength += plane
        planned = list(looks(strength.cpu().numpy() * valid, self._card.patch_size))
        whole = Window(0, 0, *valid.shape)
        patches = (channels[look.seen.within(whole)] for look in planned)
        for look, again in zip(
            planned, self._map(partial(from_four_sides, predict=self._predict), patches), strict=True
        ):
            blend_in(total, look, again)

    @torch.inference_mode()
    def _channels(self, values: np.ndarray) -> Tensor:
        """(rows, columns, channels), without the context around the values."""
        channels = input_channels(torch.from_numpy(values).to(self._device)[None], self._card)[0]
        whole = Window(0, 0, *values.shape[1:])
        return channels.permute(1, 2, 0)[whole.grown(-CONTEXT).within(whole)]

    @torch.inference_mode()
    def _predict(self, patches: list[Tensor]) -> Tensor:
        logits: Tensor = self._network(torch.stack(patches).permute(0, 3, 1, 2))
        return logits.contiguous().softmax(1)[:, 1:]

    def _ramp(self, lattice: Lattice) -> Tensor:
        """A patch's weight along one side, fading out across the overlap."""
        centres = torch.arange(lattice.size, device=self._device) + 0.5
        from_edge = torch.minimum(centres, lattice.size - centres)
        return torch.sin((from_edge / lattice.overlap).clamp(max=1) * torch.pi / 2) ** 2

    def _ramp_sums(self, lattice: Lattice, ramp: Tensor, length: int) -> Tensor:
        sums = ramp.new_zeros(length)
        for start in lattice.starts(length):
            sums[start : start + lattice.size] += ramp
        return sums


@cache
def _cpu_workers() -> ThreadPoolExecutor:
    """A batch for each core is half as fast again as all cores on one, and stays so on a busy computer."""
    cores = torch.get_num_threads()
    workers = min(cores, _MOST_WORKERS)

    def start() -> None:
        # A thread takes the process's setting when it first asks, which would undo its own.
        torch.get_num_threads()
        torch.set_num_threads(cores // workers)
        torch.set_flush_denormal(True)

    return ThreadPoolExecutor(workers, initializer=start)
