"""The connected parts of a mask."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
from scipy import ndimage

from ...core.grid import occupied_windows

Box = tuple[slice, slice]


def components(mask: np.ndarray, least_cells: float = 0) -> Iterator[tuple[Box, np.ndarray]]:
    """Each part's box, and its cells within the box. Cells join side to side.

    Small parts are left out, unless they may go on beyond the edge.
    """
    for window in occupied_windows(mask):
        cells = mask[window.top : window.bottom, window.left : window.right]
        labels, count = ndimage.label(cells)
        boxes = ndimage.find_objects(labels, count)
        kept = np.bincount(labels[cells]) >= least_cells
        on_edge = window.top == 0, window.bottom == len(mask), window.left == 0, window.right == mask.shape[1]
        for edge in compress((labels[0], labels[-1], labels[:, 0], labels[:, -1]), on_edge):
            kept[edge] = True
        for number in np.flatnonzero(kept[1:]).tolist():
            rows, columns = boxes[number]
            box = np.s_[
                window.top + rows.start : window.top + rows.stop,
                window.left + columns.start : window.left + columns.stop,
            ]
            yield box, labels[rows, columns] == number + 1
