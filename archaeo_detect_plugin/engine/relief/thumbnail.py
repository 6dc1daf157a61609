"""Pictures and measurements of the ground around one object."""

import numpy as np
import torch
from scipy import ndimage

from ...core.grid import Window
from ...core.requests.base import Notify
from ...core.requests.relief import DrawThumbnail, ThumbnailDrawn
from ..inference.prominence import peak, rise_above_ground
from .visualisations import draw


@DrawThumbnail.handler
def draw_thumbnail(request: DrawThumbnail, notify: Notify) -> ThumbnailDrawn:
    """`heights` come with `margin` cells all round, and `inside` marks the object."""
    heights, margin = request.heights, request.margin
    whole, looks = Window(0, 0, *heights.shape), request.looks
    arrays = {
        look.name: draw(torch.from_numpy(heights[whole.grown(look.context - margin).within(whole)]), look)[
            0
        ].numpy()
        for look in looks
    }
    labels = request.inside & np.isfinite(heights)
    if not (boxes := ndimage.find_objects(labels.astype(np.uint8))):
        return ThumbnailDrawn(arrays)
    cell = looks[0].cell_size_m
    rise = rise_above_ground(heights, labels, 1, boxes[0], cell)
    if not rise.size:
        return ThumbnailDrawn(arrays)
    return ThumbnailDrawn(arrays, peak(rise), float(rise.sum() * cell**2))
