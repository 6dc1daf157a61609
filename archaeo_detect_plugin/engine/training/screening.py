"""Keeping possible sites in unlabelled ground from being taught as background."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from ...core.grid import Window
from ...core.training_tiles import BACKGROUND, IGNORE, span
from ..device import laid_out
from ..inference.objects import find_objects
from ..inference.predictor import Predictor
from ..model_file import load_model
from ..networks.folding import folded
from .dataset import Dataset
from .validation.samples import Sample, predict

_BLOCK_CELLS, _CONTEXT, _CLEARANCE = 1024, 64, 8


def set_candidates_aside(dataset: Dataset, model: Path, threshold: float, device: torch.device) -> int:
    """Label as IGNORE whatever the model reports in the training ground, and return how many that is.

    A network that meets the same real mound as background again and again learns it by heart.
    """
    network, card = load_model(model)
    predictor = Predictor(laid_out(folded(network), device), card, device)
    store, blocks, count = dataset.store, defaultdict(list), 0
    for tile in dataset.training:
        blocks[tile.block(_BLOCK_CELLS // store.side)].append(tile)
    for block, tiles in blocks.items():
        window = span(tiles).grown(_CONTEXT)
        values, labels = store.read(block.scene, window, dataset.everything)
        probabilities = predict(predictor, card, Sample(values, labels, window))
        objects, aside = (
            find_objects(probabilities, np.isfinite(values[0]), card, threshold),
            np.zeros(labels.shape, bool),
        )
        rejected = {
            objects.labels[place.row - window.top, place.column - window.left]
            for place in dataset.lookalikes
            if place.scene == block.scene and window.holds(place.row, place.column)
        }
        for number, (rows, columns) in enumerate(objects.boxes, 1):
            cells = objects.labels[rows, columns] == number
            if number not in rejected and objects.strength[rows, columns][cells].mean() >= threshold:
                aside[rows, columns] |= cells
                count += Window(0, 0, *labels.shape).grown(-_CONTEXT).holds(rows.start, columns.start)
        aside = (
            ndimage.maximum_filter(aside, 2 * _CLEARANCE + 1) & (labels == BACKGROUND)
            if aside.any()
            else aside
        )
        for tile in tiles:
            # A tile keeps some background, since patches are drawn from it.
            if (part := aside[tile.window.within(window)]).any() and part.sum() < dataset.training[tile][
                BACKGROUND
            ]:
                own_values, own_labels = store.read_tile(tile)
                store.write(tile, own_values, np.where(part, np.uint8(IGNORE), own_labels))
    return count
