"""DeepLabv3+ on a ResNet, from segmentation-models-pytorch."""

from collections.abc import Mapping

import segmentation_models_pytorch as smp
from timm.models import adapt_input_conv
from torch import Tensor, nn

from ...core.networks import NetworkSpec


def build(spec: NetworkSpec, channels: int, outputs: int) -> nn.Module:
    network: nn.Module = smp.DeepLabV3Plus(
        spec.encoder, encoder_weights=None, in_channels=channels, classes=outputs
    )
    for module in network.modules():
        if isinstance(module, nn.Upsample):
            # Aligned corners stretch the features, so an outline would depend on its place in the patch.
            module.align_corners = False
    return network


def load_imagenet(network: nn.Module, weights: Mapping[str, Tensor], channels: int) -> None:
    """Without ImageNet's classifier, and with the first layer fitted to the number of channels."""
    kept = {name: tensor for name, tensor in weights.items() if not name.startswith("fc.")}
    kept["conv1.weight"] = adapt_input_conv(channels, kept["conv1.weight"])
    network.get_submodule("encoder").load_state_dict(kept)
