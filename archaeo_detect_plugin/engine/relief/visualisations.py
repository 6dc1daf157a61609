"""From heights to a visualisation."""

import math
from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from ...core.grid import Window
from ...core.requests.base import Notify
from ...core.requests.relief import Visualise, Visualised
from ...core.visualisations import VISUALISATIONS, Look
from ..device import choose_device, on_device
from ..workers import spread
from .filters import has_gaps, restore_nodata
from .horizons import local_dominance, sky_and_openness
from .surroundings import Surroundings

# Hundreds of passes go over each piece, so it should stay in the processor's cache.
_CPU_PIECE_CELLS, _CPU_PIECE_ROWS = 2**17, 128
_MULTIPLE_SUNS = (0, 67.5, 135)  # degrees on from the azimuth


@Visualise.handler
def visualise(request: Visualise, notify: Notify) -> Visualised:
    look, device = request.look, choose_device(request.device)
    heights = on_device(request.heights, device)
    whole = Window(0, 0, *heights.shape)
    core = whole.grown(-look.context)
    result = np.full((VISUALISATIONS[look.name].bands, *core.shape), np.nan, np.float32)

    def draw_piece(piece: Window) -> None:
        if not heights[piece.within(whole)].isnan().all():
            result[(..., *piece.within(core))] = draw(
                heights[piece.grown(look.context).within(whole)], look
            ).cpu()

    list(spread(draw_piece, _pieces(core, heights) if device.type == "cpu" else [core], device))
    return Visualised(result)


def _pieces(core: Window, heights: Tensor) -> Iterator[Window]:
    """A raster's edge gets thin pieces of its own, since ground near nodata takes longer."""
    rim = core.top
    inner = core.grown(-rim) if has_gaps(heights) and min(core.shape) > 4 * rim else core
    for rows, columns in product(
        pairwise((core.top, inner.top, inner.bottom, core.bottom)),
        pairwise((core.left, inner.left, inner.right, core.right)),
    ):
        if (part := Window(rows[0], columns[0], rows[1], columns[1])).cells:
            width = min(part.width, _CPU_PIECE_CELLS // min(part.height, _CPU_PIECE_ROWS))
            yield from part.split(_CPU_PIECE_CELLS // width, width)


def draw(heights: Tensor, look: Look) -> Tensor:
    """From (rows, columns) with `look.context` cells all round, to (bands, rows, columns) without."""
    # float32 loses millimetres at mountain altitudes, so work from a nearby datum.
    heights = heights - heights[::3, ::3].nanmean().nan_to_num().round()
    ground = Surroundings(-heights if look.name == "negativeopenness" else heights, look.radius_cells)
    return restore_nodata(torch.stack(_planes(ground, look)), ground.centre)


def _planes(ground: Surroundings, look: Look) -> list[Tensor]:
    cell = look.cell_size_m
    if look.name == "skyview":
        return [sky_and_openness(ground, cell, look.directions, openness=False)[0]]
    if look.name in ("openness", "negativeopenness"):
        return [sky_and_openness(ground, cell, look.directions, sky=False)[1]]
    if look.name == "dominance":
        return [local_dominance(ground)]
    if look.name == "localrelief":
        return [ground.above_mean()]
    east, south = (rise / cell for rise in ground.gradient())
    if look.name in ("hillshade", "multihillshade"):
        turns = _MULTIPLE_SUNS[: VISUALISATIONS[look.name].bands]
        return [_hillshade(east, south, look.azimuth + turn, look.elevation) for turn in turns]
    slope = torch.hypot(east, south).atan_().rad2deg_()
    if look.name == "slope":
        return [slope]
    shade = _hillshade(east, south, look.azimuth, look.elevation)
    return [_vat(shade, slope, *sky_and_openness(ground, cell, look.directions))]


def _hillshade(east: Tensor, south: Tensor, azimuth: float, elevation: float) -> Tensor:
    azimuth, elevation = math.radians(azimuth), math.radians(elevation)
    towards_sun = south * math.cos(azimuth) - east * math.sin(azimuth)
    light = math.sin(elevation) + math.cos(elevation) * towards_sun
    return light.mul_((1 + east**2 + south**2).rsqrt_()).clamp_(min=0)


def _vat(shade: Tensor, slope: Tensor, sky: Tensor, openness: Tensor) -> Tensor:
    """Slope at half over the hillshade, openness as an overlay, and sky-view multiplied in at a quarter."""
    base, openness = (shade + _stretched(slope, "slope")) / 2, _stretched(openness, "openness")
    overlaid = torch.where(base > 0.5, 1 - 2 * (1 - base) * (1 - openness), 2 * base * openness)
    return overlaid * (0.75 + 0.25 * _stretched(sky, "skyview"))


def _stretched(values: Tensor, name: str) -> Tensor:
    black, white = VISUALISATIONS[name].stretch
    return ((values - black) / (white - black)).clamp_(0, 1)
