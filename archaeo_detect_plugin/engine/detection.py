"""The requests of a detection run: load a model, then turn blocks into pieces of objects."""

from pathlib import Path

import numpy as np
import torch
from skimage import measure

from ..core.grid import Window
from ..core.messages import Message
from ..core.patches import Block
from .device import choose_device, describe_device
from .model_file import load_model
from .networks.folding import fold_batch_norms
from .objects import Objects, find_objects
from .predictor import Predictor
from .prominence import prominence


class Detector:
    def load(self, request: Message) -> Message:
        device = choose_device(request.fields["device"])
        network, self._card = load_model(Path(request.fields["model"]))
        network = fold_batch_norms(network).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._predictor = Predictor(network, self._card, device)
        return Message("loaded", {"device": describe_device(device)})

    def detect(self, request: Message) -> Message:
        block = Block(**{name: Window(**edges) for name, edges in request.fields["block"].items()})
        values = request.arrays["values"]
        probabilities = self._predictor.probabilities(values, block)
        in_view = values[0][block.view.within(block.source)]
        objects = find_objects(probabilities, np.isfinite(in_view), self._card, request.fields["threshold"])
        arrays = self._pieces(objects, in_view, block) if objects.boxes else {}
        if request.fields["probabilities"]:
            arrays["probabilities"] = probabilities[(..., *block.core.within(block.view))]
        return Message("detected", arrays=arrays)

    def _pieces(self, objects: Objects, heights: np.ndarray, block: Block) -> dict[str, np.ndarray]:
        """The connected parts of objects inside the core, and where they run on into the next blocks."""
        rows, columns = core = block.core.within(block.view)
        labels = objects.labels[core]
        pieces, count = measure.label(labels, connectivity=1, return_num=True)
        cells = np.nonzero(pieces)
        piece_of_cell = pieces[cells] - 1
        owners = np.zeros(count, np.int32)
        owners[piece_of_cell] = labels[cells] - 1
        sizes = np.bincount(piece_of_cell, minlength=count)
        confidence = np.bincount(piece_of_cell, objects.strength[core][cells], count) / sizes
        relief = np.full(count, np.nan)
        if self._card.input.is_terrain:
            cell = self._card.cell_size_m
            by_owner = {
                owner: prominence(heights, objects.labels, owner + 1, objects.boxes[owner], cell)
                for owner in set(owners.tolist())
            }
            relief[:] = [by_owner[owner] for owner in owners.tolist()]
        right, below = objects.labels[rows, columns.stop :][:, :1], objects.labels[rows.stop :, columns][:1]
        return {
            "pieces": pieces.astype(np.int32, copy=False),
            "classes": objects.classes[owners],
            "confidence": confidence,
            "relief": relief,
            "joins_right": (labels[:, -1:] == right).any(1) & (labels[:, -1] > 0),
            "joins_below": (labels[-1:] == below).any(0) & (labels[-1] > 0),
        }
