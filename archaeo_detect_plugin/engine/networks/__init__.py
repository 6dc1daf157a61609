"""The segmentation networks. Each maps (N, channels, H, W) to class logits of the same size."""

from torch import nn

from .deeplab import deeplabv3plus
from .segnet import SegNet
from .simplenet import SimpleNet


def build_network(architecture: str, encoder: str | None, channels: int, outputs: int) -> nn.Module:
    """A network with random weights. Nothing is downloaded."""
    if architecture == "simplenet":
        return SimpleNet(channels, outputs)
    if architecture == "segnet":
        return SegNet(channels, outputs)
    return deeplabv3plus(encoder or "slim", channels, outputs)
