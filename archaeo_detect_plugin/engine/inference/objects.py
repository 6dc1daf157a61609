"""From class probabilities to separate objects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage import morphology, segmentation

from ...core.card import ModelCard
from ...core.reporting import outline_probability
from .components import Box, components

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

    def cells(self, index: int) -> np.ndarray:
        """Which cells of `boxes[index]` belong to the object."""
        return self.labels[self.boxes[index]] == index + 1

    def confidence(self, index: int) -> float:
        return float(self.strength[self.boxes[index]][self.cells(index)].mean())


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
    labels = np.zeros(strength.shape, np.int32)
    classes: list[int] = []
    boxes: list[Box] = []

    def add(box: Box, cells: np.ndarray, class_index: int) -> None:
        classes.append(class_index)
        boxes.append(box)
        labels[box][cells] = len(classes)

    # All compact classes share one mask, so a mound that looks half like a kiln stays one object.
    in_compact = strength >= outline_probability(threshold, compact=True)
    if not compact.all():
        likeliest = likeliest_class(probabilities)
        if compact.any():
            in_compact &= compact[likeliest]
        in_area = strength >= outline_probability(threshold, compact=False)
        for index in np.flatnonzero(~compact).tolist():
            least = least_cells[index] if least_cells else 0
            for box, cells in components((likeliest == index) & in_area, least):
                add(box, cells, index)
    if compact.any():
        for box, cells in components(in_compact):
            unclaimed = valid[box] & (labels[box] == 0) & ~in_compact[box]
            for part in _separate(_without_holes(cells, unclaimed)):
                votes = probabilities[(..., *box)][:, part].sum(1)
                add(box, part, int(np.argmax(np.where(compact, votes, 0))))
    return Objects(labels, boxes, np.array(classes, np.int32), strength)


def strength_of(probabilities: np.ndarray, card: ModelCard) -> np.ndarray:
    """What the threshold applies to: not being background or, where there is none, the likeliest class."""
    return probabilities.max(0) if card.input.is_spectral else probabilities.sum(0)


def likeliest_class(probabilities: np.ndarray) -> np.ndarray:
    # Plane by plane, and by arithmetic: argmax along the first axis is several times slower.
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
        if depth[place] >= _LEAST_LOBE_CELLS:
            markers[place] = number
    if np.count_nonzero(markers) < 2:
        return [cells]
    lobes = segmentation.watershed(-depth, markers, mask=cells)
    return [lobes == number for number in np.unique(markers)[1:]]
