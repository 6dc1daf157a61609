"""SimpleNet (Karamitrou et al. 2022, doi 10.1088/2051-672X/ac9492)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...core.networks import NetworkSpec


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

    @property
    def encoder(self) -> nn.Module:
        return self[0]

    def forward(self, channels: Tensor) -> Tensor:
        """The same function as the layers in turn, in a third of the work."""
        weight, bias = self._folded()
        # On a CPU, the first layer's output for more cells outgrows the cache.
        count = max(1, 256**2 // channels[0, 0].numel()) if channels.device.type == "cpu" else len(channels)
        features = torch.cat(
            [functional.conv2d(self._pooled(part), weight, bias, padding=1) for part in channels.split(count)]
        )
        return functional.pixel_shuffle(features.contiguous(), 2)[..., 1:-1, 1:-1]

    def _pooled(self, channels: Tensor) -> Tensor:
        features = self[0](channels)
        if features.requires_grad:
            return self[2](features).relu()
        # torch's pooling also works out where each maximum was, which only training needs.
        features = torch.maximum(features[..., ::2, :], features[..., 1::2, :])
        return torch.maximum(features[..., ::2], features[..., 1::2]).relu_()

    def _folded(self) -> tuple[Tensor, Tensor]:
        """The last two layers are linear, so one 2 × 2 convolution gives the logits of four cells at once."""
        up_weight, up_bias, head_weight, head_bias = (*self[3].parameters(), *self[4].parameters())
        mixing = head_weight.flatten(1)
        # A tap of the 4 × 4 kernel is twice the step back to its feature, plus the cell's parity.
        taps = torch.einsum("imyx,om->oiyx", up_weight, mixing).unflatten(3, (2, 2)).unflatten(2, (2, 2))
        weight = taps.flip(2, 4).permute(0, 3, 5, 1, 2, 4).flatten(0, 2)
        return weight, (mixing @ up_bias + head_bias).repeat_interleave(4)


def build(spec: NetworkSpec, channels: int, outputs: int) -> nn.Module:
    return SimpleNet(channels, outputs)
