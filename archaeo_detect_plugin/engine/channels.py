"""From raster values to what a network sees. Training and detection both come through here.

Stored models depend on these formulas: a change needs a new input kind in the model card.
"""

import torch
from torch import Tensor
from torch.nn import functional

from ..core.card import InputRecipe, ModelCard
from ..core.relief.arrays import has_gaps
from .relief.filters import high_pass, local_relief, slope

_TERRAIN_CHANNELS = 3
_FINE_CONTEXT = 16


def channel_count(recipe: InputRecipe) -> int:
    return _TERRAIN_CHANNELS if recipe.is_terrain else recipe.bands


def input_channels(values: Tensor, card: ModelCard, margin: int = 0) -> Tensor:
    """(N, bands, H, W) with NaN for nodata becomes (N, channels, H, W), all finite.

    The values may come with a `margin` of context, which is cut off.
    """
    if not card.input.is_terrain:
        mean, std = (values.new_tensor(row).view(1, -1, 1, 1) for row in (card.input.mean, card.input.std))
        standard = (values - mean).div_(std)
        return _inside(_gaps_filled(standard) if card.input.window > 1 else standard, margin).nan_to_num_(
            0, 0, 0
        )
    near = min(margin, _FINE_CONTEXT)
    broad = _inside(local_relief(values), margin - near)
    fine = high_pass(broad, sigma=4)
    steepness = slope(_inside(values, margin - near), card.cell_size_m)
    channels = torch.cat([_inside(plane, near) for plane in (broad, fine, steepness)], 1)
    # No real slope is negative, so -1 tells the network where there is no ground.
    for plane, scale, nodata in zip(channels.unbind(1), (0.15, 0.05, 0.1), (0, 0, -1), strict=True):
        _compress(plane.div_(scale)).nan_to_num_(nodata, 0, 0)
    return channels


def _gaps_filled(values: Tensor) -> Tensor:
    """Nodata takes the mean of its neighbours, so that a window on an edge looks like the rest."""
    if not has_gaps(values):
        return values
    missing = values.isnan()
    total, count = (
        functional.avg_pool2d(part, 3, 1, 1) for part in (values.nan_to_num(), (~missing[:, :1]).float())
    )
    return torch.where(missing, total / count, values)


def _inside(values: Tensor, margin: int) -> Tensor:
    return values[..., margin : values.shape[-2] - margin, margin : values.shape[-1] - margin]


def _compress(values: Tensor) -> Tensor:
    """asinh keeps a 20 cm mound and a 5 m one in range. This form of it is vectorised on CPUs."""
    size = values.square().add_(1).sqrt_().add_(values.abs()).log_()
    return torch.copysign(size, values, out=values)
