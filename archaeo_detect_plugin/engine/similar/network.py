"""The network of a search by example. Model files store its layers' and buffers' names."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

# A feature cell (i, j) is centred on the raster's cell (8i, 8j), in a window whose sides are 16n + 1.
STRIDE, COARSEST_STRIDE = 8, 16
RAW_FEATURES, COMPONENTS = 64 + 128 + 256, 96
_BATCH_NORM_EPSILON = 1e-5


class _Residual(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1)
        self.downsample = nn.Sequential(nn.Conv2d(before, after, 1, stride) if stride > 1 else nn.Identity())

    def forward(self, features: Tensor) -> Tensor:
        return self.conv2(self.conv1(features).relu_()).add_(self.downsample(features)).relu_()


class Encoder(nn.Module):
    """The first three stages of ResNet-18 (He et al. 2016), with each batch norm folded into its convolution.

    Importing a library's ResNet would take longer than a whole second search.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, 64, 7, 2, 3)
        self.layer1 = nn.Sequential(_Residual(64, 64), _Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128), _Residual(128, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256), _Residual(256, 256))

    def forward(self, channels: Tensor) -> Tensor:
        """All three stages side by side: (N, RAW_FEATURES, rows, columns)."""
        fine = self.layer1(functional.max_pool2d(self.conv1(channels), 3, 2, 1).relu_())
        middle = self.layer2(fine)
        coarse = self.layer3(middle)
        fine = functional.avg_pool2d(fine, 3, 2, 1, count_include_pad=False)
        coarse = functional.interpolate(coarse, middle.shape[2:], mode="bilinear", align_corners=True)
        return torch.cat([fine, middle, coarse], 1)

    def load_imagenet(self, weights: Mapping[str, Tensor]) -> None:
        folded = {}
        for name, layer in self.named_modules():
            if not isinstance(layer, nn.Conv2d):
                continue
            norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
            mean, variance, scale, shift = (
                weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias")
            )
            folded[f"{name}.weight"], folded[f"{name}.bias"] = fuse_conv_bn_weights(
                weights[f"{name}.weight"], None, mean, variance, _BATCH_NORM_EPSILON, scale, shift
            )
        if self.conv1.in_channels == 1:
            # As if the one band were given as red, green and blue.
            folded["conv1.weight"] = folded["conv1.weight"].sum(1, keepdim=True)
        self.load_state_dict(folded)


class SimilarityNetwork(nn.Module):
    """A filter is one direction among the whitened features: no picture can be made of it."""

    relief_scale: Tensor  # in metres
    mean: Tensor
    whitening: Tensor
    usual_length: Tensor
    filters: Tensor
    radii: Tensor  # of each class, in cells
    anchors: Tensor  # of each class: the scores of background and of sure finds

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(3 if bands >= 3 else 1)
        self.register_buffer("relief_scale", torch.ones(()))
        self.register_buffer("mean", torch.zeros(RAW_FEATURES))
        self.register_buffer("whitening", torch.zeros(RAW_FEATURES, COMPONENTS))
        self.register_buffer("usual_length", torch.ones(()))
        self.register_buffer("filters", torch.zeros(classes, COMPONENTS))
        self.register_buffer("radii", torch.zeros(classes))
        self.register_buffer("anchors", torch.zeros(classes, 2))
