"""SimpleNet (Karamitrou et al. 2022, doi 10.1088/2051-672X/ac9492)."""

from torch import nn


class SimpleNet(nn.Sequential):
    """The paper's last two layers, softmax and cross-entropy, are applied by the callers."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__(
            nn.Conv2d(channels, 32, 5, padding=2),
            nn.ReLU(inplace=True),
            nn.MaxPool2d(2, stride=2),
            nn.ConvTranspose2d(32, 32, 4, stride=2, padding=1),
            nn.Conv2d(32, outputs, 1),
        )
