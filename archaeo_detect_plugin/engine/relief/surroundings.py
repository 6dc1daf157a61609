"""The ground around every cell of a piece of terrain."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from .filters import gradient, has_gaps


class Surroundings:
    """`heights` is (rows, columns) with `radius + 1` cells of context on every side.

    Where a line of sight leaves the data, the ground is taken to go on at the mean slope around. So
    a hillside looks the same beside a hole or an edge as anywhere else.
    """

    def __init__(self, heights: Tensor, radius: int) -> None:
        self._heights, self.radius = heights, radius
        self.gaps = has_gaps(heights)
        self.centre = self._at(heights, 0, 0)

    def filled(self, down: int, right: int) -> Tensor:
        """The heights at an offset from each cell."""
        if not self.gaps:
            return self._at(self._heights, down, right)
        (east, south), (known, missing) = self._mean_slope, self._known_and_missing
        guess = self.centre.add(east, alpha=right).add_(south, alpha=down)
        return torch.addcmul(self._at(known, down, right), guess, self._at(missing, down, right), out=guess)

    def _at(self, plane: Tensor, down: int, right: int) -> Tensor:
        margin = self.radius + 1
        return plane[
            margin + down : plane.shape[0] - margin + down, margin + right : plane.shape[1] - margin + right
        ]

    @cached_property
    def _known_and_missing(self) -> tuple[Tensor, Tensor]:
        """For choosing by arithmetic, which is several times as quick as `where`."""
        return self._heights.nan_to_num(), self._heights.isnan().float()

    def gradient(self) -> tuple[Tensor, Tensor]:
        """The rise over one cell, eastwards and southwards."""
        margin = slice(self.radius, -self.radius)
        east, south = gradient(self._heights[margin, margin])
        return east[1:-1, 1:-1], south[1:-1, 1:-1]

    def above_mean(self) -> Tensor:
        """Each height less the mean of the square around it."""
        mean = self._square_mean(self._heights)
        if self.gaps:
            # The cells with data lie off centre, and so uphill or downhill.
            rows, columns = (torch.arange(side, device=mean.device) for side in self._heights.shape)
            for rise, place in zip(self._mean_slope, (columns, rows[:, None]), strict=True):
                places = self._heights * 0 + place
                mean -= rise * (self._square_mean(places) - self._at(places, 0, 0))
        return self.centre - mean

    @cached_property
    def _mean_slope(self) -> tuple[Tensor, ...]:
        steps = (
            self._heights.diff(dim=axis, append=self._heights.narrow(axis, 0, 1) * torch.nan)
            for axis in (1, 0)
        )
        return tuple(self._square_mean(step).nan_to_num_() for step in steps)

    def _square_mean(self, values: Tensor) -> Tensor:
        values, side = values[1:-1, 1:-1], 2 * self.radius + 1
        counts = _square_sums(values.isnan().logical_not_(), side) if self.gaps else side**2
        return (_square_sums(values.nan_to_num(), side) / counts).to(values.device, torch.float32)


def _square_sums(values: Tensor, side: int) -> Tensor:
    # Running sums need float64, which Apple's GPUs lack.
    sums = values.cpu() if values.device.type == "mps" else values
    sums = functional.pad(sums.double(), (1, 0, 1, 0)).cumsum(1)
    sums = (sums[:, side:] - sums[:, :-side]).T.contiguous().cumsum(1)
    return (sums[:, side:] - sums[:, :-side]).T
