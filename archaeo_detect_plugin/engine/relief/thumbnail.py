"""Pictures and measurements of the ground around one object."""

import numpy as np
import torch
from scipy import ndimage

from ...core.grid import Window
from ...core.messages import Message
from ...core.visualisations import Look
from ..inference.prominence import peak, rise_above_ground
from .visualisations import draw


def draw_thumbnail(request: Message) -> Message:
    """`heights` come with `margin` cells all round, and `inside` marks the object."""
    heights, margin = request.arrays["heights"], request.fields["margin"]
    whole, looks = Window(0, 0, *heights.shape), [Look(*look) for look in request.fields["looks"]]
    arrays = {
        look.name: draw(torch.from_numpy(heights[whole.grown(look.context - margin).within(whole)]), look)[
            0
        ].numpy()
        for look in looks
    }
    labels = request.arrays["inside"] & np.isfinite(heights)
    if not (boxes := ndimage.find_objects(labels.astype(np.uint8))):
        return Message("thumbnail", arrays=arrays)
    cell = looks[0].cell_size_m
    rise = rise_above_ground(heights, labels, 1, boxes[0], cell)
    return Message(
        "thumbnail",
        {"height_m": peak(rise), "volume_m3": float(rise.sum() * cell**2)} if rise.size else {},
        arrays,
    )
