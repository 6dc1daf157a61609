"""Relief from heights. Tensors are (N, 1, H, W) in metres, with NaN for nodata.

Nothing here depends on altitude, and a tilted plane has no relief right up to nodata and edges.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..core.patches import TREND_CELLS

_TREND_SIGMA = 2.0  # in squares of TREND_CELLS


def local_relief(heights: Tensor) -> Tensor:
    """Height above the trend of the ground around. Sides must be multiples of TREND_CELLS.

    The trend is a plane fitted around each place with Gaussian weights. A weighted mean would do
    on open ground, but beside nodata it turns every slope into a false bank or ditch.
    """
    valid = heights.isfinite()
    weight = valid.to(heights.dtype)
    # float32 sums lose millimetres at mountain altitudes, so work from a nearby datum.
    datum = heights[..., ::3, ::3].nanmean((2, 3), keepdim=True).nan_to_num().round()
    heights = heights - datum
    trend = _fitted_planes(torch.where(valid, heights, 0), weight)
    return (
        heights
        - functional.interpolate(trend, scale_factor=TREND_CELLS, mode="bilinear")[
            ..., TREND_CELLS:-TREND_CELLS, TREND_CELLS:-TREND_CELLS
        ]
    )


def _fitted_planes(heights: Tensor, weight: Tensor) -> Tensor:
    """The trend at the centre of each square, with one more square on every side."""
    side = TREND_CELLS
    offsets = (torch.arange(side, device=heights.device) + 0.5) / side - 0.5
    by_column = weight.unflatten(2, (-1, side)).sum(3).unflatten(3, (-1, side))
    by_row = weight.unflatten(3, (-1, side)).sum(4).unflatten(2, (-1, side)).transpose(3, 4)
    total = functional.avg_pool2d(heights, side, divisor_override=1)
    sums = torch.cat([by_column.sum(4), by_column @ offsets, by_row @ offsets, total], 1)
    w, wx, wy, wz = functional.pad(sums, (1, 1, 1, 1)).split(1, 1)
    x, y = wx / w.clamp(min=1), wy / w.clamp(min=1)

    # Each square counts as one point at the centroid of its valid cells. Moments are taken about
    # the square being fitted, which keeps them small enough for float32.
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
    valid = relief.isfinite()
    # The mean is smooth, so half the resolution serves, at an eighth of the work.
    total, weight = (
        _gaussian(functional.avg_pool2d(part, 2), sigma / 2)
        for part in (torch.where(valid, relief, 0), valid.to(relief.dtype))
    )
    return relief - functional.interpolate(total / weight.clamp(min=1e-6), scale_factor=2, mode="bilinear")


def slope(heights: Tensor, cell_size: float) -> Tensor:
    """Rise over run, by central differences, and by one-sided ones beside nodata."""
    padded = functional.pad(heights, (1, 1, 1, 1), value=math.nan)
    east = padded[..., 1:-1, 1:] - padded[..., 1:-1, :-1]
    south = padded[..., 1:, 1:-1] - padded[..., :-1, 1:-1]
    run = torch.hypot(
        _mean_of_valid(east[..., 1:], east[..., :-1]), _mean_of_valid(south[..., 1:, :], south[..., :-1, :])
    )
    return run.div_(cell_size).add_(heights, alpha=0)  # adding zero times NaN restores nodata


def _mean_of_valid(first: Tensor, second: Tensor) -> Tensor:
    mean = (first + second).mul_(0.5)
    return torch.where(mean.isnan(), first.nan_to_num() + second.nan_to_num(), mean)


def _gaussian(values: Tensor, sigma: float, x_power: int = 0, y_power: int = 0) -> Tensor:
    """Gaussian-weighted sums, with each weight times the offset along x and y to these powers."""
    reach = math.ceil(2.5 * sigma)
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
