"""Asking a model what it takes the user's labelled sites for."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from ...core.grid import Window
from ...core.patches import Lattice
from ...core.requests.detection import DetectInBlock, LoadModel
from ...geo.raster.reader import GridReader
from ...geo.vector.labels import CELLS, Label, footprint, inner_cell
from ...geo.vector.shapes import Shapes
from ...runtime.client import Engine
from .starting_model import Model

_MOST_LABELS = 24
_REACH_CELLS = 24
_LEAST_PROBABILITY = 0.2


def likeness(
    engine: Engine,
    model: Model,
    device: str,
    readers: Sequence[GridReader],
    labels: Sequence[Sequence[Label]],
    keys: Sequence[str],
) -> Mapping[str, str]:
    """For each of these classes, the model's class that finds most of it, if any does.

    So a `Grabhügel` is recognised as a barrow in any language. The labels lie on the readers' grids.
    """
    engine.send(LoadModel(model.path, device))
    alike = {}
    for key in keys:
        members = [
            (reader, label)
            for reader, found in zip(readers, labels, strict=True)
            for label in found
            if label.key == key
        ]
        sample = members[:: len(members) // _MOST_LABELS + 1]
        seen = [_probabilities(engine, model, *member) for member in sample]
        means = [cells.mean(1) for cells in seen if cells.size]
        if means and np.mean(means, 0).max() >= _LEAST_PROBABILITY:
            alike[key] = model.card.classes[int(np.mean(means, 0).argmax())].name
    return alike


def _probabilities(engine: Engine, model: Model, reader: GridReader, label: Label) -> np.ndarray:
    """(classes, cells), for the cells with data in the middle of a label."""
    row, column = inner_cell(label.shape)
    core = Window(row, column, row, column).grown(_REACH_CELLS)
    block = Lattice(model.card.patch_size, core.grown(2 * _REACH_CELLS)).block(core)
    values, inside = reader.read(block.source), np.zeros(core.shape, np.uint8)
    Shapes([(footprint(label, reader.cell_size_m), 1)]).burn(inside, CELLS, core)
    request = DetectInBlock(block, values, model.card.threshold, wants_probabilities=True, stands_alone=True)
    probabilities = cast(np.ndarray, engine.ask(request).probabilities)
    has_data = np.isfinite(values[0][core.within(block.source)])
    return probabilities[:, (inside > 0) & has_data]
