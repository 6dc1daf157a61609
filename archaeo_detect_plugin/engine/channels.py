"""From raster values to what a network sees. Training and detection both come through here.

Stored models depend on these formulas: a change needs a new input kind in the model card.
"""

import torch
from torch import Tensor

from ..core.card import InputRecipe, ModelCard
from .relief import high_pass, local_relief, slope

_TERRAIN_CHANNELS = 3


def channel_count(recipe: InputRecipe) -> int:
    return _TERRAIN_CHANNELS if recipe.is_terrain else recipe.bands


def input_channels(values: Tensor, card: ModelCard) -> Tensor:
    """(N, bands, H, W) with NaN for nodata becomes (N, channels, H, W), all finite."""
    if not card.input.is_terrain:
        mean, std = (values.new_tensor(row).view(1, -1, 1, 1) for row in (card.input.mean, card.input.std))
        return ((values - mean) / std).nan_to_num_(0, 0, 0)
    broad = local_relief(values)
    fine = high_pass(broad, sigma=4)
    steepness = slope(values, card.cell_size_m)
    # No real slope is negative, so -1 tells the network where there is no ground.
    channels = [_compressed(broad / 0.15, 0), _compressed(fine / 0.05, 0), _compressed(steepness / 0.1, -1)]
    return torch.stack(channels, -1).squeeze(1).permute(0, 3, 1, 2)


def _compressed(values: Tensor, nodata: float) -> Tensor:
    """asinh keeps a 20 cm mound and a 5 m one in range. This form of it is vectorised on CPUs."""
    size = values.abs()
    return size.add_(size.square().add_(1).sqrt_()).log_().copysign_(values).nan_to_num_(nodata, 0, 0)
