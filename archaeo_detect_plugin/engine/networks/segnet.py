"""SegNet as Karamitrou et al. (2022) use it: VGG-16's 13 convolutions, and their mirror."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from ...core.networks import NetworkSpec

_VGG16_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))  # width, convolutions


class SegNet(nn.Module):
    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        stages = []
        for width, count in _VGG16_STAGES:
            stages.append([channels] + [width] * count)
            channels = width
        self.encoder = nn.ModuleList(_convolutions(widths) for widths in stages)
        # The mirror of the very first convolution is the head, which gives the logits.
        stages[0] = stages[0][1:]
        self.decoder = nn.ModuleList(_convolutions(widths[::-1]) for widths in reversed(stages))
        self.head = nn.Conv2d(stages[0][0], outputs, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        pooled_from = []
        for stage in self.encoder:
            features, indices = functional.max_pool2d(stage(features), 2, return_indices=True)
            pooled_from.append(indices)
        for stage in self.decoder:
            features = stage(functional.max_unpool2d(features, pooled_from.pop(), (2, 2)))
        return self.head(features)


def _convolutions(widths: list[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in pairwise(widths):
        layers += [
            nn.Conv2d(before, after, 3, padding=1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(inplace=True),
        ]
    return nn.Sequential(*layers)


def build(spec: NetworkSpec, channels: int, outputs: int) -> nn.Module:
    return SegNet(channels, outputs)
