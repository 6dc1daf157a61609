"""The requests of a detection run: load a model, then turn blocks into pieces of objects."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from ...core.card import ModelCard
from ...core.grid import Window
from ...core.messages import Message
from ...core.patches import Block
from ..channels import channel_count
from ..device import choose_device, describe_device, laid_out
from ..model_file import load_model
from ..networks.folding import folded, tuned_for_cpu
from ..spectral.classifying import SpectralPredictor
from .objects import Objects, find_objects, likeliest_class, strength_of
from .predictor import Predictor
from .prominence import prominence


class Detector:
    def load(self, request: Message) -> Message:
        device = choose_device(request.fields["device"])
        network, self._card = load_model(Path(request.fields["model"]))
        self._predictor = _predictor(network, self._card, device)
        return Message("log", {"text": f"Running on {describe_device(device)}."})

    def detect(self, request: Message) -> Callable[[], Message]:
        """The network runs now. The rest can run beside the next block's."""
        block = Block(**{name: Window(**edges) for name, edges in request.fields["block"].items()})
        values = request.arrays["values"]
        if alone := request.fields.get("alone"):
            self._predictor.forget()
        probabilities = self._predictor.probabilities(values, block)
        if alone:
            self._predictor.forget()
        in_view = values[0][block.view.within(block.source)]
        return partial(_outline, self._card, probabilities, in_view, block, request.fields)


def _predictor(network: nn.Module, card: ModelCard, device: torch.device) -> Predictor | SpectralPredictor:
    if card.input.is_spectral:
        return SpectralPredictor(network, card, device)
    network = laid_out(folded(network), device)
    if device.type == "cpu" and card.network.has_wide_layers:
        network = tuned_for_cpu(network, torch.zeros(1, channel_count(card.input), *[card.patch_size] * 2))
    return Predictor(network, card, device, in_rows=True)


def _outline(
    card: ModelCard, probabilities: np.ndarray, in_view: np.ndarray, block: Block, fields: dict[str, Any]
) -> Message:
    arrays, in_core = {}, probabilities[(..., *block.core.within(block.view))]
    if fields["pieces"]:
        objects = find_objects(
            probabilities, np.isfinite(in_view), card, fields["threshold"], fields["least_cells"]
        )
        arrays = _pieces(card, objects, in_view, block) if objects.boxes else {}
    if fields["class_map"]:
        arrays["class_map"] = (likeliest_class(in_core) + 1) * (
            strength_of(in_core, card) >= fields["threshold"]
        )
    if fields["probabilities"]:
        arrays["probabilities"] = in_core
    return Message("detected", arrays=arrays)


def _pieces(card: ModelCard, objects: Objects, heights: np.ndarray, block: Block) -> dict[str, np.ndarray]:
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
    right, below = objects.labels[rows, columns.stop :][:, :1], objects.labels[rows.stop :, columns][:1]
    return {
        "pieces": pieces,
        "classes": classes.astype(np.int32),
        "confidence": confidence,
        "relief": reliefs,
        "joins_right": (labels[:, -1:] == right).any(1) & (labels[:, -1] > 0),
        "joins_below": (labels[-1:] == below).any(0) & (labels[-1] > 0),
    }
