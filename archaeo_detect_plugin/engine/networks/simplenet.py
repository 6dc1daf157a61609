"""SimpleNet (Karamitrou et al. 2022, doi 10.1088/2051-672X/ac9492)."""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional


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

    def forward(self, channels: Tensor) -> Tensor:
        """The same function as the layers in turn, in a third of the work."""
        weight, bias = self._folded()
        outputs, (rows, columns) = len(bias) // 4, channels.shape[2:]
        # A CPU fills eight outputs at a time, and is slow on a remainder.
        spare = -len(bias) % 8
        weight, bias = functional.pad(weight, (0,) * 7 + (spare,)), functional.pad(bias, (0, spare))
        logits = channels.new_empty((len(channels), outputs, rows, columns))
        # On a CPU, the first layer's output for more cells outgrows the cache.
        count = max(1, 256**2 // (rows * columns)) if channels.device.type == "cpu" else len(channels)
        for first in range(0, len(channels), count):
            part = slice(first, first + count)
            features = functional.conv2d(self._pooled(channels[part]), weight, bias, padding=1)
            cells = features[:, : 4 * outputs].unflatten(1, (outputs, 2, 2))
            for down, right in product((0, 1), repeat=2):
                logits[part, :, down::2, right::2] = cells[
                    :, :, 1 - down, 1 - right, down : down + rows // 2, right : right + columns // 2
                ]
        return logits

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
