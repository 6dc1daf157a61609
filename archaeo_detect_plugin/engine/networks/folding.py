"""Making a trained network cheaper to run, with the same result."""

import math
from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from ...core.grid import Window

_WIDE = 128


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


def tuned_for_cpu(network: nn.Module, example: Tensor) -> nn.Module:
    """Rewrite the convolutions that run slowly on one thread, in place. For inputs of this size, or half."""
    sides: dict[nn.Module, int] = {}
    convolutions = {name: module for name, module in network.named_modules() if type(module) is nn.Conv2d}
    hooks = [
        module.register_forward_pre_hook(
            lambda layer, inputs: sides.update({layer: max(inputs[0].shape[2:])})
        )
        for module in convolutions.values()
    ]
    with torch.inference_mode():
        network(example)
    for hook in hooks:
        hook.remove()
    for name, layer in convolutions.items():
        if layer.kernel_size == (1, 1) and layer.in_channels >= _WIDE:
            # It changes nothing in a single cell, but makes torch take oneDNN's quicker routine.
            layer.dilation = 2, 2
        elif layer.groups == layer.out_channels > 1 and 2 * layer.dilation[0] >= sides.get(layer, math.inf):
            network.set_submodule(name, _FarTaps(layer))
    return network


class _FarTaps(nn.Module):
    """A 3 × 3 depthwise convolution whose taps lie so far apart that most fall on padding."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self._step, self._bias = layer.dilation[0], layer.bias
        self._taps = layer.weight.detach()[:, 0].permute(1, 2, 0).contiguous()[..., None, None]

    def forward(self, features: Tensor) -> Tensor:
        result, (rows, columns) = features * self._taps[1, 1], features.shape[2:]
        whole = Window(0, 0, rows, columns)
        for down, right in product((-1, 0, 1), repeat=2):
            shift = down * self._step, right * self._step
            if any(shift) and (part := whole.shifted(*shift).clipped(whole)).cells:
                target = part.shifted(-shift[0], -shift[1]).within(whole)
                result[(..., *target)].addcmul_(
                    features[(..., *part.within(whole))], self._taps[down + 1, right + 1]
                )
        return result if self._bias is None else result.add_(self._bias[:, None, None])
