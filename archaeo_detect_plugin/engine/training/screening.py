"""Keeping possible sites in unlabelled ground from being taught as background."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage

from ...core.grid import Window
from ...core.reporting import ReportingRule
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
    rule = ReportingRule.of(card, threshold)
    store, blocks, count = dataset.store, defaultdict(list), 0
    for tile in dataset.training:
        blocks[tile.block(_BLOCK_CELLS // store.side)].append(tile)
    for block, tiles in blocks.items():
        window = span(tiles).grown(_CONTEXT)
        values, labels = store.read(block.scene, window, dataset.everything)
        probabilities = predict(predictor, card, Sample(values, labels, window))
        objects = find_objects(probabilities, np.isfinite(values[0]), card, threshold)
        rejected = {
            objects.labels[place.row - window.top, place.column - window.left]
            for place in dataset.lookalikes
            if place.scene == block.scene and window.holds(place.row, place.column)
        }
        aside = np.zeros(labels.shape, bool)
        without_context = Window(0, 0, *labels.shape).grown(-_CONTEXT)
        for index, (rows, columns) in enumerate(objects.boxes):
            # Whatever its area: an object that is too small to report may still be a site.
            if index + 1 not in rejected and rule.is_confident(objects.confidence(index)):
                aside[rows, columns] |= objects.cells(index)
                if without_context.holds(rows.start, columns.start):
                    count += 1
        if aside.any():
            aside = ndimage.maximum_filter(aside, 2 * _CLEARANCE + 1) & (labels == BACKGROUND)
        for tile in tiles:
            part = aside[tile.window.within(window)]
            # A tile keeps some background, since patches are drawn from it.
            if 0 < part.sum() < dataset.training[tile][BACKGROUND]:
                own_values, own_labels = store.read_tile(tile)
                store.write(tile, own_values, np.where(part, np.uint8(IGNORE), own_labels))
    return count
