"""DeepLabv3+ from segmentation-models-pytorch."""

from typing import Any

from torch import nn

# 0.3 M weights in narrow dense convolutions, which a CPU runs far faster than MobileNet's.
_SLIM: dict[str, Any] = {
    "encoder_name": "tu-resnet10t",
    "channels": (24, 48, 64, 96),
    "stem_width": 16,
    "decoder_channels": 48,
    "decoder_atrous_rates": (1, 2, 3),
    "decoder_aspp_dropout": 0.0,
}


def deeplabv3plus(encoder: str, channels: int, outputs: int) -> nn.Module:
    # Imported late: it takes 1.5 s, which the other networks need not pay.
    import segmentation_models_pytorch as smp

    options = _SLIM if encoder == "slim" else {"encoder_name": encoder}
    network: nn.Module = smp.DeepLabV3Plus(
        encoder_weights=None, in_channels=channels, classes=outputs, **options
    )
    for module in network.modules():
        if isinstance(module, nn.Upsample):
            # Aligned corners stretch the features, so an outline would depend on its place in the patch.
            module.align_corners = False
    return network
