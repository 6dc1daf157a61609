"""A DeepLabv3+ (Chen et al. 2018) shaped for a laptop's CPU.

Dense convolutions run several times faster there than separable ones, and large feature maps cost
more in memory traffic than in sums. So it strides down at once, and spends its work at 1/8 and 1/16.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core.networks import NetworkSpec

_FINE, _MIDDLE, _COARSE = 32, 48, 96
_ATROUS_RATES = (1, 2, 4)
_BRANCH = 24


def _layer(before: int, after: int, size: int = 3, stride: int = 1, rate: int = 1) -> nn.Sequential:
    padding = rate * ((size - 1) // 2)
    return nn.Sequential(
        nn.Conv2d(before, after, size, stride, padding, rate, bias=False),
        nn.BatchNorm2d(after),
        nn.ReLU(inplace=True),
    )


class _Residual(nn.Sequential):
    def __init__(self, width: int, rate: int = 1) -> None:
        super().__init__(*_layer(width, width), *_layer(width, width, rate=rate)[:2])

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features).add_(features).relu_()


class _Pyramid(nn.Module):
    """Atrous spatial pyramid pooling."""

    def __init__(self) -> None:
        super().__init__()
        self.branches = nn.ModuleList(_layer(_COARSE, _BRANCH, rate=rate) for rate in _ATROUS_RATES)
        # No batch norm here: a batch gives it only a few numbers to go by.
        self.pooled = nn.Linear(_COARSE, _BRANCH)
        self.project = _layer(_COARSE + _BRANCH * (len(_ATROUS_RATES) + 1), _MIDDLE, 1)

    def forward(self, features: Tensor) -> Tensor:
        branches = [branch(features) for branch in self.branches]
        whole_patch = (
            torch.zeros_like(branches[0]) + self.pooled(features.mean((2, 3))).relu()[..., None, None]
        )
        return self.project(torch.cat([features, *branches, whole_patch], 1))


class SlimDeepLab(nn.Module):
    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        # Even kernels keep each feature centred on its cells, so a flipped patch lines up.
        self.encoder = nn.ModuleList(
            [
                nn.Sequential(_layer(channels, 16, 4, 2), _layer(16, _FINE, 4, 2)),
                nn.Sequential(_layer(_FINE, _MIDDLE, 4, 2), _Residual(_MIDDLE)),
                nn.Sequential(_layer(_MIDDLE, _COARSE, 4, 2), _Residual(_COARSE, rate=2)),
            ]
        )
        self.pyramid = _Pyramid()
        self.middle = _layer(_MIDDLE, _FINE)
        self.fine = _layer(_FINE, 16)
        self.head = nn.Conv2d(16, outputs, 1)
        self.up = nn.Upsample(scale_factor=4, mode="bilinear")

    def forward(self, features: Tensor) -> Tensor:
        fine = self.encoder[0](features)
        middle = self.encoder[1](fine)
        features = self.pyramid(self.encoder[2](middle))
        features = self.middle(_doubled(features).add_(middle))
        features = self.fine(_doubled(features).add_(fine))
        return self.up(self.head(features).contiguous())


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2, mode="bilinear")


def build(spec: NetworkSpec, channels: int, outputs: int) -> nn.Module:
    return SlimDeepLab(channels, outputs)
