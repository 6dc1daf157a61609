"""Class probabilities for a block, from overlapping patches."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn

from ..core.card import ModelCard
from ..core.grid import Window
from ..core.patches import CONTEXT, Block, Lattice
from .channels import input_channels

# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
_BATCH_CELLS = {"cpu": 3 * 256**2, "cuda": 16 * 256**2, "mps": 8 * 256**2}
_STRIP_ROWS = 448
# Each worker holds a batch, so this bounds the memory on a computer with many cores.
_MOST_WORKERS = 6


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
        lattice = Lattice(self._card.patch_size, block.patches)
        size, (rows, columns) = lattice.size, block.patches.shape
        valid = np.isfinite(values[0])
        corners = [
            (top, left)
            for top, left in product(lattice.starts(rows), lattice.starts(columns))
            if valid[CONTEXT + top :, CONTEXT + left :][:size, :size].any()
        ]
        step = _STRIP_ROWS // lattice.stride * lattice.stride
        starts = sorted({top - top % step for top, _ in corners})
        pieces = (values[:, start : start + step + lattice.overlap + 2 * CONTEXT] for start in starts)
        strips = dict(zip(starts, self._map(self._channels, pieces), strict=True))
        patches = [strips[top - top % step][top % step :, left:][:size, :size] for top, left in corners]
        batches = (patches[index : index + self._batch] for index in range(0, len(patches), self._batch))
        predicted = (patch for batch in self._map(self._predict, batches) for patch in batch)

        ramp = self._ramp(lattice)
        window = ramp[:, None] * ramp
        total = torch.zeros((len(self._card.classes), rows, columns), device=self._device)
        for (top, left), patch in zip(corners, predicted, strict=True):
            total[:, top : top + size, left : left + size].addcmul_(patch, window)
        total /= self._ramp_sums(lattice, ramp, rows)[:, None]
        total /= self._ramp_sums(lattice, ramp, columns)
        result = total[(..., *block.view.within(block.patches))].clamp_(max=1).cpu().numpy()
        result *= valid[block.view.within(block.source)]
        return result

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
