"""The outline of a find: a contour of its rise or hollow where it has a clear one, and otherwise a circle."""

import math

import numpy as np
from scipy import ndimage

from ...core.card import ModelCard
from ...core.grid import Window
from .features import DescribedBlock

# In radii of the examples: the middle of a find, and the ring of ground around it.
_MIDDLE, _RING = 0.6, (1.3, 1.8)
# The contour lies at this share of the find's height.
_FOOT = 0.25
# A contour that differs more from the examples' circle, in area or in place, belongs to something else.
_AREA_RATIOS, _MOST_OFFSET = (0.35, 2), 0.3
_SPARE_CELLS = 4


def outline(
    block: DescribedBlock, card: ModelCard, row: float, column: float, radius: float
) -> tuple[Window, np.ndarray]:
    """A window of the block with room around the find, and the find's cells in it."""
    cell = Window(math.floor(row), math.floor(column), math.floor(row) + 1, math.floor(column) + 1)
    window = cell.grown(math.ceil(_RING[1] * radius) + _SPARE_CELLS).clipped(block.window)
    rows, columns = np.indices(window.shape)
    down, across = (rows + window.top + 0.5 - row) / radius, (columns + window.left + 0.5 - column) / radius
    distance = np.hypot(down, across)
    circle = distance <= max(1, 1 / radius)
    # In a photograph, a map or a hillshade, brightness does not follow a site's shape.
    if card.input.bands > 1 or card.input.lit:
        return window, circle
    cells = _contour(block.first_band[window.within(block.window)], down, across, distance)
    fits = _AREA_RATIOS[0] <= cells.sum() / circle.sum() <= _AREA_RATIOS[1]
    if fits and math.hypot(down[cells].mean(), across[cells].mean()) <= _MOST_OFFSET:
        return window, cells
    return window, circle


def _contour(values: np.ndarray, down: np.ndarray, across: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """Empty where there is no closed one."""
    valid, nothing = np.isfinite(values), np.zeros(values.shape, bool)
    ring, middle = valid & (_RING[0] <= distance) & (distance <= _RING[1]), valid & (distance <= _MIDDLE)
    if ring.sum() < 6 or not middle.any():
        return nothing
    terms = np.stack([np.ones(values.shape), down, across], -1)
    rise = np.nan_to_num(values - terms @ np.linalg.lstsq(terms[ring], values[ring].astype(float))[0])
    rise = ndimage.gaussian_filter(rise, 1) * np.sign(rise[middle].mean())
    parts, count = ndimage.label((rise > _FOOT * np.percentile(rise[middle], 90)) & (distance <= _RING[1]))
    if not count:
        return nothing
    cells = ndimage.binary_fill_holes(parts == 1 + np.bincount(parts[middle], minlength=2)[1:].argmax())
    runs_on = distance[cells].max() > _RING[1] - 0.1
    return nothing if runs_on else cells
