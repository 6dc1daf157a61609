"""Test-time augmentation: each candidate is predicted again, centred and in four views.

One prediction depends on where the object falls in its patch and how the grid is turned. On terrain,
the mean of four halves the change in confidence when a raster is rotated.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ...core.grid import Window
from ...core.reporting import OUTLINE_PROBABILITY
from .components import components

# Fainter candidates are many, and four views do not lift them near any useful threshold.
_LEAST_PEAK = 0.9
_MARGIN = 8
# Half a patch serves as well as a whole one for an object that fits in it, at a quarter of the cost.
SMALL_SIDE = 128


class CandidateWindows(NamedTuple):
    patch: Window  # what the network is shown
    replaced: Window  # where the mean of the views takes the place of the first prediction


def candidates(strength: np.ndarray, core: Window, patch_size: int) -> Iterator[CandidateWindows]:
    """`strength` is each cell's probability of being in a compact class. Only those near `core` matter."""
    whole = Window(0, 0, *strength.shape)
    for (rows, columns), _ in components(strength >= OUTLINE_PROBABILITY):
        around = Window(rows.start, columns.start, rows.stop, columns.stop).grown(_MARGIN)
        is_small = max(around.shape) <= 0.7 * SMALL_SIDE
        side = min(patch_size, SMALL_SIDE) if is_small else patch_size
        matters = around.clipped(core.grown(_MARGIN)).cells
        if matters and max(around.shape) <= side and strength[rows, columns].max() >= _LEAST_PEAK:
            top, left = (around.top + around.bottom - side) // 2, (around.left + around.right - side) // 2
            yield CandidateWindows(Window(top, left, top + side, left + side), around.clipped(whole))


def mean_of_four_views(patch: Tensor, predict: Callable[[list[Tensor]], Tensor]) -> Tensor:
    """From (rows, columns, channels) to the mean probabilities, (classes, rows, columns)."""
    half_turn = patch.flip(0, 1)
    first, second, third, fourth = predict(
        [patch, half_turn, patch.transpose(0, 1), half_turn.transpose(0, 1)]
    )
    return (first + third.mT + (second + fourth.mT).flip(1, 2)) / 4


def blend_in(probabilities: Tensor, replaced: Window, mean: Tensor) -> None:
    """In place, fading out across the margin. `mean` covers `replaced`."""
    down, across = (_fade(length, probabilities.device) for length in replaced.shape)
    part = replaced.within(Window(0, 0, *probabilities.shape[1:]))
    probabilities[(..., *part)].lerp_(mean, down[:, None] * across)


def _fade(length: int, device: torch.device) -> Tensor:
    centres = torch.arange(length, device=device) + 0.5
    return (torch.minimum(centres, length - centres) / (_MARGIN / 2)).clamp(max=1)
