"""The segmentation networks. Each maps (N, channels, H, W) to class logits of the same size."""

from torch import nn

from .deeplab import deeplabv3plus
from .segnet import SegNet
from .simplenet import SimpleNet
from .slim import SlimDeepLab


def build_network(architecture: str, encoder: str | None, channels: int, outputs: int) -> nn.Module:
    """A network with random weights. Nothing is downloaded."""
    if architecture == "simplenet":
        return SimpleNet(channels, outputs)
    if architecture == "segnet":
        return SegNet(channels, outputs)
    if encoder in (None, "slim"):
        return SlimDeepLab(channels, outputs)
    return deeplabv3plus(str(encoder), channels, outputs)


def encoder_of(network: nn.Module) -> nn.Module:
    return network[0] if isinstance(network, SimpleNet) else network.get_submodule("encoder")


def head_of(network: nn.Module) -> tuple[str, nn.Conv2d]:
    """The last convolution, with its name."""
    return [(name, part) for name, part in network.named_modules() if isinstance(part, nn.Conv2d)][-1]
