"""The requests of a detection run: load a model, then turn blocks into pieces of objects."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from ...core.card import ModelCard
from ...core.grid import Window
from ...core.patches import Block
from ...core.relief.prominence import prominence
from ...core.requests.base import LogLine, Notify
from ...core.requests.detection import BlockDetections, DetectInBlock, LoadModel, ObjectPieces
from ..channels import channel_count
from ..device import choose_device, describe_device, laid_out
from ..model_file import load_model
from ..networks.folding import folded, tuned_for_cpu
from ..similar.features import Describer
from ..similar.network import SimilarityNetwork
from ..similar.predictor import SimilarityPredictor
from ..spectral.classifying import SpectralPredictor
from .objects import Objects, find_objects, likeliest_class, strength_of
from .predictor import Predictor


class Detector:
    """The model that was loaded last."""

    def load(self, model: Path, device: torch.device) -> None:
        network, self._card = load_model(model)
        self._predictor = _predictor(network, self._card, device)

    def detect(self, request: DetectInBlock) -> Callable[[], BlockDetections]:
        """The network runs now. The rest can run beside the next block's."""
        if request.stands_alone:
            self._predictor.forget()
        probabilities = self._predictor.probabilities(request.values, request.block)
        if request.stands_alone:
            self._predictor.forget()
        return partial(_detected, request, self._card, probabilities)


_DETECTOR = Detector()


@LoadModel.handler
def load(request: LoadModel, notify: Notify) -> None:
    device = choose_device(request.device)
    _DETECTOR.load(request.model, device)
    notify(LogLine(f"Running on {describe_device(device)}."))


@DetectInBlock.handler
def detect(request: DetectInBlock, notify: Notify) -> Callable[[], BlockDetections]:
    return _DETECTOR.detect(request)


def _predictor(
    network: nn.Module, card: ModelCard, device: torch.device
) -> Predictor | SpectralPredictor | SimilarityPredictor:
    if isinstance(network, SimilarityNetwork):
        return SimilarityPredictor(Describer(network, card, device))
    if card.input.is_spectral:
        return SpectralPredictor(network, card, device)
    network = laid_out(folded(network), device)
    if device.type == "cpu" and card.network.is_tuned_for_cpu:
        network = tuned_for_cpu(
            network, torch.zeros(1, channel_count(card.input), card.patch_size, card.patch_size)
        )
    return Predictor(network, card, device, in_rows=True)


def _detected(request: DetectInBlock, card: ModelCard, probabilities: np.ndarray) -> BlockDetections:
    block = request.block
    in_core = probabilities[(..., *block.core.within(block.view))]
    pieces = class_map = None
    if request.wants_pieces:
        first_band = request.values[0][block.view.within(block.source)]
        valid = np.isfinite(first_band)
        objects = find_objects(probabilities, valid, card, request.threshold, request.least_cells)
        if objects.boxes:
            pieces = _pieces(card, objects, first_band, block)
    if request.wants_class_map:
        class_map = likeliest_class(in_core) + 1
        class_map[strength_of(in_core, card) < request.threshold] = 0
    return BlockDetections(pieces, class_map, in_core if request.wants_probabilities else None)


def _pieces(card: ModelCard, objects: Objects, heights: np.ndarray, block: Block) -> ObjectPieces:
    """The connected parts of objects inside the core, and where they run on into the next blocks."""
    rows, columns = core = block.core.within(block.view)
    inside = block.core.shifted(-block.view.top, -block.view.left)
    pieces = np.zeros(block.core.shape, np.int32)
    found: list[tuple[float, float, float]] = []
    for number, box in enumerate(objects.boxes, 1):
        whole = Window(box[0].start, box[1].start, box[0].stop, box[1].stop)
        if not (part := whole.clipped(inside)).cells:
            continue
        cut = np.s_[part.top : part.bottom, part.left : part.right]
        cells = objects.labels[cut] == number
        parts, count = (cells, 1) if part == whole else ndimage.label(cells)
        relief = np.nan
        if count and card.input.is_terrain:
            relief = prominence(heights, objects.labels, number, box, card.cell_size_m)
        owners = parts[cells].astype(np.int32) - 1
        pieces[part.within(inside)][cells] = len(found) + 1 + owners
        means = np.bincount(owners, objects.strength[cut][cells]) / np.bincount(owners)
        found += [(objects.classes[number - 1], mean, relief) for mean in means]
    classes, confidence, reliefs = np.reshape(found, (-1, 3)).T
    labels = objects.labels[core]
    # The column and the row beyond the core. Each is empty where the view ends with the core.
    right = objects.labels[rows, columns.stop : columns.stop + 1]
    below = objects.labels[rows.stop : rows.stop + 1, columns]
    return ObjectPieces(
        numbers=pieces,
        classes=classes.astype(np.int32),
        confidence=confidence,
        relief_m=reliefs,
        joins_right=(labels[:, -1:] == right).any(1) & (labels[:, -1] > 0),
        joins_below=(labels[-1:] == below).any(0) & (labels[-1] > 0),
    )
