"""DeepLabv3+ on a ResNet, from segmentation-models-pytorch."""

from torch import nn


def deeplabv3plus(encoder: str, channels: int, outputs: int) -> nn.Module:
    # Imported late: it takes 1.5 s, which the other networks need not pay.
    import segmentation_models_pytorch as smp

    network: nn.Module = smp.DeepLabV3Plus(
        encoder, encoder_weights=None, in_channels=channels, classes=outputs
    )
    for module in network.modules():
        if isinstance(module, nn.Upsample):
            # Aligned corners stretch the features, so an outline would depend on its place in the patch.
            module.align_corners = False
    return network
