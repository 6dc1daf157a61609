"""The network of a search by example. Model files store its layers' and buffers' names."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights

from ...core.similarity import COMPONENTS

# A feature cell (i, j) is centred on the raster's cell (8i, 8j), in a window whose sides are 32n + 1.
STRIDE, COARSEST_STRIDE = 8, 32
_COMPONENTS_A_SCALE = COMPONENTS // 2
_SHRINKAGE = 0.03
# Of the usual length of a whitened vector. Much shorter ones stay short, so bare ground is like nothing.
_FAINT_SHARE = 0.4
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

    def forward(self, channels: Tensor) -> tuple[Tensor, Tensor]:
        """Fine features of a site's shape, and coarse ones that take in its surroundings.

        The coarse ones come from the raster at half its resolution, so they lie twice as far apart.
        """
        weights = channels.new_tensor([0.25, 0.5, 0.25])
        blur = torch.outer(weights, weights).expand(channels.shape[1], 1, 3, 3)
        halved = functional.conv2d(channels, blur, stride=2, padding=1, groups=channels.shape[1])
        first, second = self._two_stages(halved)
        third = functional.interpolate(
            self.layer3(second), second.shape[2:], mode="bilinear", align_corners=True
        )
        return torch.cat(self._two_stages(channels), 1), torch.cat([first, second, third], 1)

    def _two_stages(self, channels: Tensor) -> tuple[Tensor, Tensor]:
        first = self.layer1(functional.max_pool2d(self.conv1(channels), 3, 2, 1).relu_())
        return functional.avg_pool2d(first, 3, 2, 1, count_include_pad=False), self.layer2(first)

    def load_imagenet(self, weights: Mapping[str, Tensor]) -> None:
        folded: dict[str, Tensor] = {}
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


class Whitening(nn.Module):
    """Makes what is common in a raster count for little."""

    mean: Tensor
    projection: Tensor
    faint_length: Tensor

    def __init__(self, features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("projection", torch.zeros(features, _COMPONENTS_A_SCALE))
        self.register_buffer("faint_length", torch.ones(()))

    def fit(self, sample: Tensor) -> None:
        """To the principal components of these rows."""
        self.mean = sample.mean(0)
        deviation = sample.std(0, correction=0)
        deviation += 0.1 * deviation.mean() + 1e-6
        standard = (sample - self.mean) / deviation
        variances, axes = torch.linalg.eigh(standard.T @ standard / len(standard))
        variances = variances.clamp(min=0) + _SHRINKAGE * variances.mean() + 1e-6
        self.projection = (axes / variances.sqrt() / deviation[:, None])[
            :, -_COMPONENTS_A_SCALE:
        ].contiguous()
        lengths = ((sample - self.mean) @ self.projection).norm(dim=1)
        self.faint_length = _FAINT_SHARE * lengths.median().clamp(min=1)

    def forward(self, features: Tensor) -> Tensor:
        """Along the last axis, to a length under 1: strong contrast should gain little."""
        vectors = (features - self.mean) @ self.projection
        return vectors / (vectors.square().sum(-1, keepdim=True) + self.faint_length**2).sqrt()


class SimilarityNetwork(nn.Module):
    """A filter is one direction among the whitened features. It holds no picture of any example."""

    relief_scale: Tensor  # in metres
    filters: Tensor
    radii: Tensor  # of each class, in cells
    anchors: Tensor  # of each class: the scores of background and of sure finds

    def __init__(self, bands: int, classes: int) -> None:
        super().__init__()
        self.encoder = Encoder(3 if bands >= 3 else 1)
        self.register_buffer("relief_scale", torch.ones(()))
        self.fine, self.coarse = Whitening(64 + 128), Whitening(64 + 128 + 256)
        self.register_buffer("filters", torch.zeros(classes, COMPONENTS))
        self.register_buffer("radii", torch.zeros(classes))
        self.register_buffer("anchors", torch.zeros(classes, 2))
