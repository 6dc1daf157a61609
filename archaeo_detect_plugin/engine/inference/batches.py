"""Running a network over patches as fast as the device allows."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

import torch
from torch import Tensor, nn

from ...core.card import ModelCard
from ...core.system.memory import is_out_of_memory
from ..device import cuda_generation, laid_out
from ..workers import spread

# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
_CPU_CELLS, _MPS_CELLS, _MOST_CUDA_CELLS = 2 * 256**2, 8 * 256**2, 128 * 256**2
_CUDA_BYTES_A_CELL = 2000  # SegNet's, the most of any network
_CHECK_HALF_EVERY = 50
_MOST_HALF_ERROR = 0.02


class Batches:
    def __init__(self, network: nn.Module, card: ModelCard, device: torch.device) -> None:
        self._network, self._device = network, device
        self._classes = len(card.classes)
        self.size = max(1, _batch_cells(device) // card.patch_size**2)
        if device.type == "cpu":
            self.size *= card.network.cpu_batch_factor
        self.half = cuda_generation(device) >= 7
        self._count = 0

    def predict_all(self, patches: Sequence[Tensor]) -> Iterator[Tensor]:
        size = self.size
        batches = (patches[index : index + size] for index in range(0, len(patches), size))
        if self._device.type == "cpu":
            # The last is filled up, since the size of a batch changes the last bits of its results.
            batches = ([*batch] + [batch[0]] * (size - len(batch)) for batch in batches)
        yield from islice(chain.from_iterable(spread(self.predict, batches, self._device)), len(patches))

    def predict(self, patches: Sequence[Tensor]) -> Tensor:
        """From (rows, columns, channels) each, to (patches, classes, rows, columns) without background."""
        try:
            return self._probabilities(laid_out(torch.stack(list(patches)).permute(0, 3, 1, 2), self._device))
        except RuntimeError as error:
            # Only CUDA has an exception of its own for this.
            if len(patches) == 1 or not is_out_of_memory(error):
                raise
        # Outside the handler, whose traceback holds the failed batch's memory.
        self.size = half = len(patches) // 2
        return torch.cat([self.predict(patches[:half]), self.predict(patches[half:])])

    def _probabilities(self, batch: Tensor) -> Tensor:
        """In float16 for as long as that gives what float32 gives."""
        if not self.half:
            return self._softmax(self._network(batch))
        with torch.autocast(self._device.type, torch.float16):
            quick = self._softmax(self._network(batch).float())
        if self._count % _CHECK_HALF_EVERY == 0:
            error = (quick - self._softmax(self._network(batch))).abs().max()
            self.half = bool(error <= _MOST_HALF_ERROR)  # not if an overflow has left NaN
        else:
            self.half = bool(quick.sum().isfinite())
        self._count += 1
        return quick if self.half else self._probabilities(batch)

    def _softmax(self, logits: Tensor) -> Tensor:
        return logits.contiguous().softmax(1)[:, -self._classes :]


def _batch_cells(device: torch.device) -> int:
    if device.type == "cuda":
        return min(_MOST_CUDA_CELLS, torch.cuda.mem_get_info(device)[0] // 2 // _CUDA_BYTES_A_CELL)
    return _MPS_CELLS if device.type == "mps" else _CPU_CELLS
