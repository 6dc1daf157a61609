"""Making a trained network cheaper to run, with the same result."""

from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


def folded(network: nn.Module) -> nn.Module:
    """Merge each batch norm into the convolution before it, in place. For inference only.

    All our networks declare their layers in the order in which they run.
    """
    leaves = [(name, module) for name, module in network.named_modules() if not list(module.children())]
    for (first_name, first), (second_name, second) in pairwise(leaves):
        if isinstance(first, nn.Conv2d) and type(second) is nn.BatchNorm2d:
            network.set_submodule(first_name, fuse_conv_bn_eval(first, second))
            network.set_submodule(second_name, nn.Identity())
    return network
