"""Classifiers of a pixel's spectrum, or of a small window's.

They have no output for background, and give logits only for pixels whose window is whole.
"""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional


class Perceptron(nn.Sequential):
    def __init__(self, bands: int, window: int, units: int, classes: int) -> None:
        super().__init__(nn.Conv2d(bands, units, window), nn.Tanh(), nn.Conv2d(units, classes, 1))

    def forward(self, channels: Tensor) -> Tensor:
        """The same function through tanh(x) = 2 sigmoid(2x) - 1, which is several times quicker."""
        weight, bias, mixing, offset = self.parameters()
        hidden = functional.conv2d(channels, 2 * weight, 2 * bias).sigmoid_()
        return functional.conv2d(hidden, 2 * mixing, offset - mixing.sum((1, 2, 3)))


class RankedPerceptron(Perceptron):
    """It sees how varied a 3 × 3 window is, but not which neighbour is which."""

    def __init__(self, bands: int, units: int, classes: int) -> None:
        super().__init__(10 * bands, 1, units, classes)

    def forward(self, channels: Tensor) -> Tensor:
        return super().forward(ranked(channels))


def ranked(channels: Tensor) -> Tensor:
    """Each pixel's bands, and then those of its 3 × 3 window from the least value to the greatest."""
    rows, columns = (side - 2 for side in channels.shape[2:])
    cells = [
        channels[..., top : top + rows, left : left + columns] for top, left in product(range(3), repeat=2)
    ]
    centre = cells[4]
    # An insertion sort of whole planes. torch.sort takes one pixel at a time.
    for last in range(1, len(cells)):
        for upper in range(last, 0, -1):
            pair = cells[upper - 1 : upper + 1]
            cells[upper - 1 : upper + 1] = torch.minimum(*pair), torch.maximum(*pair)
    return torch.cat([centre, *cells], 1)


class Likelihood(nn.Module):
    """Gaussian maximum likelihood with equal priors. Each logit is a class's log density."""

    def __init__(self, bands: int, window: int, classes: int) -> None:
        super().__init__()
        self.whitenings = nn.ModuleList(nn.Conv2d(bands, bands * window**2, window) for _ in range(classes))
        self.offsets = nn.Parameter(torch.zeros(classes))

    def set_class(self, index: int, whitening: Tensor, mean: Tensor) -> None:
        """`whitening` is triangular, and turns the class's covariance into the identity."""
        weight, bias = self.whitenings[index].parameters()
        weight.copy_(whitening.view(weight.shape))
        bias.copy_(-whitening @ mean)
        self.offsets[index] = float(whitening.diagonal().log().sum())

    def forward(self, channels: Tensor) -> Tensor:
        distances = torch.stack([whitening(channels).square_().sum(1) for whitening in self.whitenings], 1)
        return self.offsets[:, None, None] - distances / 2
