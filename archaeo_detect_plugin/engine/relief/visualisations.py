"""Drawing a visualisation of a block, piece by piece."""

from collections.abc import Iterator
from itertools import pairwise, product

import numpy as np
from torch import Tensor

from ...core.grid import Window
from ...core.relief.arrays import has_gaps
from ...core.relief.drawing import draw
from ...core.requests.base import Notify
from ...core.requests.relief import Visualise, Visualised
from ...core.visualisations import VISUALISATIONS
from ..device import choose_device, on_device
from ..workers import spread
from .tensors import TORCH

# Hundreds of passes go over each piece, so it should stay in the processor's cache.
_CPU_PIECE_CELLS, _CPU_PIECE_ROWS = 2**17, 128


@Visualise.handler
def visualise(request: Visualise, notify: Notify) -> Visualised:
    parameters, device = request.parameters, choose_device(request.device)
    heights = on_device(request.heights, device)
    whole = Window(0, 0, *heights.shape)
    core = whole.grown(-parameters.context)
    result = np.full((VISUALISATIONS[parameters.name].bands, *core.shape), np.nan, np.float32)

    def draw_piece(piece: Window) -> None:
        if not heights[piece.within(whole)].isnan().all():
            with_context = heights[piece.grown(parameters.context).within(whole)]
            result[(..., *piece.within(core))] = draw(with_context, parameters, TORCH).cpu()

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
