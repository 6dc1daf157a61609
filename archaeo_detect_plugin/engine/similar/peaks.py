"""The places in a described block that are most like the examples."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...core.grid import Window
from ...core.similarity import SITE_CELLS
from .features import DescribedBlock
from .network import STRIDE

# The cosine below which nothing is a candidate.
LEAST_SCORE = 0.1


class Peaks(NamedTuple):
    """One entry for each peak. Rows and columns are fractional, on the search's grid."""

    rows: np.ndarray
    columns: np.ndarray
    scores: np.ndarray
    classes: np.ndarray
    vectors: np.ndarray

    def where(self, wanted: np.ndarray) -> "Peaks":
        return Peaks(*(column[wanted] for column in self))

    def are_inside(self, window: Window) -> np.ndarray:
        in_rows = (window.top <= self.rows) & (self.rows < window.bottom)
        return in_rows & (window.left <= self.columns) & (self.columns < window.right)

    def best(self, count: int) -> "Peaks":
        return self.where(np.argsort(-self.scores, kind="stable")[:count])


def find_peaks(block: DescribedBlock, filters: Tensor, radii: Tensor) -> Peaks:
    """A place has one class, and is a peak if nothing within about its radius scores higher."""
    scores, classes = (block.vectors.float() @ filters.T).max(-1)
    is_peak = torch.zeros_like(scores, dtype=torch.bool)
    for index, radius in enumerate(radii.tolist()):
        reach = max(1, round(2 * radius / SITE_CELLS))
        is_peak |= (classes == index) & (scores == _highest_around(scores, reach))
    rows, columns = (is_peak & (scores > LEAST_SCORE)).nonzero().T
    padded, top = functional.pad(scores[None], (1, 1, 1, 1), "replicate")[0], scores[rows, columns]
    down = _summit(padded[rows, columns + 1], top, padded[rows + 2, columns + 1])
    across = _summit(padded[rows + 1, columns], top, padded[rows + 1, columns + 2])
    return Peaks(
        block.window.top + 0.5 + STRIDE * (rows + down).double().numpy(),
        block.window.left + 0.5 + STRIDE * (columns + across).double().numpy(),
        top.numpy(),
        classes[rows, columns].numpy(),
        block.vectors[rows, columns].numpy(),
    )


def _highest_around(scores: Tensor, reach: int) -> Tensor:
    # torch's own pooling is several times slower on a single channel.
    padded = functional.pad(scores, (reach,) * 4, value=-1)
    return padded.unfold(0, 2 * reach + 1, 1).amax(-1).unfold(1, 2 * reach + 1, 1).amax(-1)


def _summit(before: Tensor, top: Tensor, after: Tensor) -> Tensor:
    """Where a parabola through three neighbouring scores is highest, in steps from the middle one."""
    return ((before - after) / (2 * (before + after - 2 * top)).clamp(max=-1e-6)).clamp(-0.5, 0.5)
