"""Relief from heights. Tensors are (N, 1, H, W) in metres, with NaN for nodata.

Nothing here depends on altitude, and a tilted plane has no relief right up to nodata and edges.
A cell's value is the same to the last bit in any window that holds its context, with or without gaps
elsewhere. Blocks share patches, so a survey that is resumed or spread over machines depends on that.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ...core.patches import TREND_CELLS
from ...core.relief.arrays import has_gaps
from ...core.relief.gradient import gradient
from .tensors import TORCH, restore_nodata

_TREND_SIGMA = 2.0  # in squares of TREND_CELLS


def local_relief(heights: Tensor) -> Tensor:
    """Height above the trend of the ground around. Sides must be multiples of TREND_CELLS.

    The trend is a plane fitted around each place with Gaussian weights. A weighted mean would do
    on open ground, but beside nodata it turns every slope into a false bank or ditch.
    """
    return heights - _enlarged(_fitted_planes(heights).float().to(heights.device), TREND_CELLS)


def _square_sums(heights: Tensor) -> Tensor:
    """For each square: its valid cells, the sums of their x and y from its centre, and of their heights.

    In float64, since float32 loses centimetres in a fit at mountain altitudes.
    """
    side, gaps = TREND_CELLS, has_gaps(heights)
    total = _summed_across(
        TORCH.as_float64(_summed_down(heights.nan_to_num() if gaps else heights, side)), side
    )
    if not gaps:
        zeros = torch.zeros_like(total)
        return torch.cat([torch.full_like(total, side**2), zeros, zeros, total], 1)
    weight = heights.isnan().logical_not_().to(heights.dtype)
    offsets = (torch.arange(side, device=heights.device) + 0.5) / side - 0.5
    by_column = weight.unflatten(2, (-1, side)).sum(3).unflatten(3, (-1, side))
    by_row = weight.unflatten(3, (-1, side)).sum(4).unflatten(2, (-1, side)).transpose(3, 4)
    counts = torch.cat([by_column.sum(4), by_column @ offsets, by_row @ offsets], 1)
    return torch.cat([TORCH.as_float64(counts), total], 1)


def _fitted_planes(heights: Tensor) -> Tensor:
    """The trend at the centre of each square, with one more square on every side."""
    w, wx, wy, wz = functional.pad(_square_sums(heights), (1, 1, 1, 1)).split(1, 1)
    x, y = wx / w.clamp(min=1), wy / w.clamp(min=1)

    # Each square counts as one point at the centroid of its valid cells. Moments are taken about
    # the square being fitted.
    def moment(values: Tensor, x_power: int = 0, y_power: int = 0) -> Tensor:
        return _gaussian(values, _TREND_SIGMA, x_power, y_power)

    mass = moment(w).clamp(min=1e-6)
    mean_x = (moment(wx) + moment(w, 1)) / mass
    mean_y = (moment(wy) + moment(w, 0, 1)) / mass
    mean_z = moment(wz) / mass
    ridge = 1e-3  # a single row of squares says nothing about the slope across it
    xx = (moment(wx * x) + 2 * moment(wx, 1) + moment(w, 2)) / mass - mean_x**2 + ridge
    yy = (moment(wy * y) + 2 * moment(wy, 0, 1) + moment(w, 0, 2)) / mass - mean_y**2 + ridge
    xy = (moment(wx * y) + moment(wx, 0, 1) + moment(wy, 1) + moment(w, 1, 1)) / mass - mean_x * mean_y
    xz = (moment(wz * x) + moment(wz, 1)) / mass - mean_x * mean_z
    yz = (moment(wz * y) + moment(wz, 0, 1)) / mass - mean_y * mean_z
    determinant = (xx * yy - xy**2).clamp(min=ridge**2)
    return mean_z - ((yy * xz - xy * yz) * mean_x + (xx * yz - xy * xz) * mean_y) / determinant


def high_pass(relief: Tensor, sigma: float) -> Tensor:
    """What is left of local relief after taking away its Gaussian mean; `sigma` is in cells."""
    # The mean is smooth, so half the resolution serves, at an eighth of the work.
    if has_gaps(relief):
        parts = relief.nan_to_num(), relief.isnan().logical_not_().to(relief.dtype)
        total, weight = (_gaussian(_summed(part, 2), sigma / 2) for part in parts)
    else:
        total = _gaussian(_summed(relief, 2), sigma / 2)
        weight = _full_weight(total, sigma / 2)
    mean = functional.pad(total.div_(weight.clamp_(min=1e-6)), (1, 1, 1, 1), "replicate")
    return _enlarged(mean, 2).neg_().add_(relief)


def _full_weight(like: Tensor, sigma: float) -> Tensor:
    """The Gaussian sum of squares that are all valid. It varies only near the edges."""
    reach, (rows, columns) = _reach(sigma), like.shape[2:]
    few = _gaussian(like.new_full((min(rows, 2 * reach + 1), columns), 4), sigma)
    if rows == len(few):
        return few
    return torch.cat([few[:reach], few[reach].expand(rows - 2 * reach, -1), few[reach + 1 :]])


def slope(heights: Tensor, cell_size: float) -> Tensor:
    """Rise over run."""
    east, south = gradient(heights, TORCH)
    rise = east.square_().addcmul_(south, south).sqrt_()
    return restore_nodata(rise.div_(cell_size), heights)


def _summed(values: Tensor, side: int) -> Tensor:
    """Over squares. torch's pooling is several times slower on a single channel, as is its interpolation."""
    return _summed_across(_summed_down(values, side), side)


def _summed_down(values: Tensor, side: int) -> Tensor:
    return sum((values[..., row::side, :] for row in range(1, side)), values[..., ::side, :])


def _summed_across(values: Tensor, side: int) -> Tensor:
    return sum((values[..., column::side] for column in range(1, side)), values[..., ::side])


def _enlarged(values: Tensor, factor: int) -> Tensor:
    """Bilinear, from values that have one more cell on every side than the result covers."""
    shares = (torch.arange(factor, device=values.device) + 0.5) / factor
    crop = slice(factor // 2, -factor // 2)
    wide = values.new_empty((*values.shape[:-1], values.shape[-1] - 1, factor))
    for phase in range(factor):
        wide[..., phase] = torch.lerp(values[..., :-1], values[..., 1:], (phase + 0.5) / factor)
    wide = wide.flatten(-2)[..., None, crop]
    rows = torch.addcmul(wide[..., :-1, :, :], wide.diff(dim=-3), shares[:, None])
    return rows.flatten(-3, -2)[..., crop, :]


def _reach(sigma: float) -> int:
    return math.ceil(2.5 * sigma)


def _gaussian(values: Tensor, sigma: float, x_power: int = 0, y_power: int = 0) -> Tensor:
    """Gaussian-weighted sums, with each weight times the offset along x and y to these powers."""
    reach = _reach(sigma)
    rows, columns = values.shape[-2:]
    taps = [(offset, math.exp(-0.5 * (offset / sigma) ** 2)) for offset in range(-reach, reach + 1)]
    # Shifted sums: torch's convolutions are several times slower on a single channel.
    padded = functional.pad(values, (reach,) * 4)
    across = torch.zeros_like(padded[..., :columns])
    for offset, weight in taps:
        across.add_(padded.narrow(-1, reach + offset, columns), alpha=weight * offset**x_power)
    result = torch.zeros_like(values)
    for offset, weight in taps:
        result.add_(across.narrow(-2, reach + offset, rows), alpha=weight * offset**y_power)
    return result
