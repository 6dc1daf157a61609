"""Classifiers of a pixel's spectrum, or of a small window's. They have no output for background."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Perceptron(nn.Sequential):
    def __init__(self, bands: int, window: int, units: int, classes: int) -> None:
        super().__init__(
            nn.Conv2d(bands, units, window, padding=window // 2), nn.Tanh(), nn.Conv2d(units, classes, 1)
        )

    def forward(self, channels: Tensor) -> Tensor:
        """The same function through tanh(x) = 2 sigmoid(2x) - 1, which is several times quicker."""
        weight, bias, mixing, offset = self.parameters()
        hidden = functional.conv2d(channels, 2 * weight, 2 * bias, padding=weight.shape[-1] // 2).sigmoid_()
        return functional.conv2d(hidden, 2 * mixing, offset - mixing.sum((1, 2, 3)))


class Likelihood(nn.Module):
    """Gaussian maximum likelihood with equal priors. Each logit is a class's log density."""

    def __init__(self, bands: int, window: int, classes: int) -> None:
        super().__init__()
        self.whitenings = nn.ModuleList(
            nn.Conv2d(bands, bands * window**2, window, padding=window // 2) for _ in range(classes)
        )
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
