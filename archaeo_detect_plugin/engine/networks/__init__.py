"""The segmentation networks, which `core.networks` lists.

Each one's module has `build(spec, channels, outputs)`, and `load_imagenet(network, weights, channels)` if
there are such weights for it. A network maps (N, channels, H, W) to class logits of the same size. It has
an `encoder`, and declares its layers in the order in which they run. Model files store the layers' names.
"""

from importlib import import_module
from types import ModuleType

from torch import nn

from ...core.networks import NetworkSpec


def module_of(spec: NetworkSpec) -> ModuleType:
    return import_module(f".{spec.module}", __package__)


def build_network(spec: NetworkSpec, channels: int, outputs: int) -> nn.Module:
    """A network with random weights. Nothing is downloaded."""
    network: nn.Module = module_of(spec).build(spec, channels, outputs)
    return network


def encoder_of(network: nn.Module) -> nn.Module:
    return network.get_submodule("encoder")


def head_of(network: nn.Module) -> tuple[str, nn.Conv2d]:
    """The last convolution, with its name."""
    return [(name, part) for name, part in network.named_modules() if isinstance(part, nn.Conv2d)][-1]
