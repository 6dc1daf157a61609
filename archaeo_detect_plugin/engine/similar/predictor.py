"""A search by example as Detect and Survey run it."""

import numpy as np
from scipy import ndimage

from ...core.patches import Block
from .features import Describer
from .filters import confidences
from .outlines import outline
from .peaks import find_peaks

# Finds whose middle lies further outside a block's core do not reach into it.
_REACH_RADII = 2
# Fainter finds are countless, and as good as background.
_LEAST_CONFIDENCE = 0.03


class SimilarityPredictor:
    def __init__(self, describer: Describer) -> None:
        self._describer = describer

    def forget(self) -> None:
        """Blocks share nothing."""

    def probabilities(self, values: np.ndarray, block: Block) -> np.ndarray:
        """(classes, rows, columns) over `block.view`: each find's confidence inside its outline."""
        network, card = self._describer.network, self._describer.card
        described, radii = self._describer.block(values, block), network.radii.tolist()
        peaks = find_peaks(described, network.filters, network.radii)
        peaks = peaks.where(peaks.are_inside(block.core.grown(int(_REACH_RADII * max(radii)))))
        confidence = confidences(peaks, network.anchors)
        drawn = np.flatnonzero(confidence >= _LEAST_CONFIDENCE)
        planes = np.zeros((len(card.classes), *block.view.shape), np.float32)
        # The surer find is drawn last, with a gap around it that keeps it a separate object.
        for index in drawn[np.argsort(confidence[drawn], kind="stable")]:
            kind = peaks.classes[index]
            window, cells = outline(described, card, peaks.rows[index], peaks.columns[index], radii[kind])
            shown = window.clipped(block.view)
            part, cells = planes[(..., *shown.within(block.view))], cells[shown.within(window)]
            part[:, ndimage.binary_dilation(cells)] = 0
            part[kind, cells] = confidence[index]
        return planes
