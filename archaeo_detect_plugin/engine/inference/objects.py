"""From class probabilities to separate objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import morphology, segmentation

from ...core.card import ModelCard
from .components import Box, components

# A strict threshold should drop doubtful mounds, not shrink the sure ones.
_COMPACT_OUTLINE = 0.5
# Two lobes are two objects when the neck between them is this much narrower than either.
_NECK = 0.8
_LEAST_LOBE_CELLS = 2.5
# A hole wider than this might not be seen whole by every block.
_LARGEST_COMPACT_CELLS = 512


@dataclass(frozen=True)
class Objects:
    """`labels` is `i + 1` on the cells of object `i`, which are joined side to side and lie in `boxes[i]`."""

    labels: np.ndarray
    boxes: list[Box]
    classes: np.ndarray
    strength: np.ndarray


def find_objects(
    probabilities: np.ndarray,
    valid: np.ndarray,
    card: ModelCard,
    threshold: float,
    least_cells: Sequence[float] = (),
) -> Objects:
    """Areas under their class's `least_cells` may be left out, which spares tracing a mass of specks."""
    strength = strength_of(probabilities, card)
    compact = np.array([site_class.compact for site_class in card.classes])
    outline = min(threshold, _COMPACT_OUTLINE)
    # All compact classes share one mask, so a mound that looks half like a kiln stays one object.
    masks: list[tuple[int | None, np.ndarray]] = []
    if compact.all():
        masks.append((None, strength >= outline))
    else:
        likeliest = likeliest_class(probabilities)
        masks += [
            (int(index), (likeliest == index) & (strength >= threshold)) for index in np.flatnonzero(~compact)
        ]
        if compact.any():
            masks.append((None, compact[likeliest] & (strength >= outline)))

    labels = np.zeros(strength.shape, np.int32)
    classes: list[int] = []
    boxes: list[Box] = []
    for index, mask in masks:
        for box, cells in components(mask, least_cells[index] if least_cells and index is not None else 0):
            parts = [cells]
            if index is None:
                parts = _separate(_without_holes(cells, valid[box] & (labels[box] == 0) & ~mask[box]))
            for part in parts:
                votes = probabilities[(..., *box)][:, part].sum(1) * compact if index is None else 0
                classes.append(int(np.argmax(votes)) if index is None else index)
                labels[box][part] = len(classes)
                boxes.append(box)
    return Objects(labels, boxes, np.array(classes, np.int32), strength)


def strength_of(probabilities: np.ndarray, card: ModelCard) -> np.ndarray:
    """What the threshold applies to: not being background or, where there is none, the likeliest class."""
    return probabilities.max(0) if card.input.is_spectral else probabilities.sum(0)


def likeliest_class(probabilities: np.ndarray) -> np.ndarray:
    # Plane by plane: argmax along the first axis is several times slower.
    best, likeliest = probabilities[0], np.zeros(probabilities.shape[1:], np.uint8)
    for index in range(1, len(probabilities)):
        np.maximum(likeliest, (probabilities[index] > best) * np.uint8(index), out=likeliest)
        best = np.maximum(best, probabilities[index])
    return likeliest


def _without_holes(cells: np.ndarray, room: np.ndarray) -> np.ndarray:
    """A robbed barrow is still a whole barrow."""
    if not 4 < max(cells.shape) <= _LARGEST_COMPACT_CELLS:
        return cells
    return ndimage.binary_propagation(cells, mask=cells | (ndimage.binary_fill_holes(cells) & room))


def _separate(cells: np.ndarray) -> list[np.ndarray]:
    """Cut an outline at its necks, by a watershed on the distance to its edge."""
    if cells.sum() < 2 * np.pi * _LEAST_LOBE_CELLS**2 or max(cells.shape) > _LARGEST_COMPACT_CELLS:
        return [cells]
    # Gaps in the data are no necks.
    depth = ndimage.distance_transform_edt(np.pad(ndimage.binary_fill_holes(cells), 1))[1:-1, 1:-1]
    sunk = np.maximum(0, np.minimum(_NECK * depth, depth - 1.5))
    tops = morphology.local_maxima(morphology.reconstruction(sunk, depth)) & (depth > 0)
    seeds, count = ndimage.label(tops & cells, np.ones((3, 3)))
    if count < 2:
        return [cells]
    markers = np.zeros(cells.shape, np.int32)
    for number, place in enumerate(ndimage.maximum_position(depth, seeds, range(1, count + 1)), 1):
        markers[place] = number * (depth[place] >= _LEAST_LOBE_CELLS)
    if np.count_nonzero(markers) < 2:
        return [cells]
    lobes = segmentation.watershed(-depth, markers, mask=cells)
    return [lobes == number for number in np.unique(markers)[1:]]
