"""The cells that a run learns from: stored as tiles, with some held out for validation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...core.card import ModelCard
from ...core.errors import UserError
from ...core.patches import Lattice
from ...core.training import ReviewedPlace, TrainingPlan
from ...core.training_tiles import UNJUDGED, TileStore, TrainingTile
from ...core.validation_split import Split, split_by_blocks
from .tiling import Scene, choose_tiles, labelled_tiles, store_tiles

_LABELLED_SHARE, _UNLABELLED_SHARE = 0.15, 0.1
_BACKGROUND_CELLS = 2**27
_FEW_TILES = 24
_REVIEW_BACKGROUND_TILES = 256


@dataclass(frozen=True)
class TrainingSet:
    store: TileStore
    amounts: Mapping[TrainingTile, np.ndarray]
    split: Split
    complete: bool  # or a sample of the rasters
    lookalikes: list[tuple[int, int, int]]  # scene, row and column
    reviewed: list[ReviewedPlace]

    def cells(self, held_out: bool) -> np.ndarray:
        """By class, background first."""
        training = sum(self.amounts[tile] for tile in self.split.training)
        return np.asarray(sum(self.amounts.values()) - training if held_out else training)

    def record(self) -> dict[str, Any]:
        return {
            "training_cells": self.cells(held_out=False).tolist(),
            "validation_cells": self.cells(held_out=True).tolist(),
            "validation_blocks": len(self.split.validation),
            "all_ground_used": self.complete,
        }


def store_training_set(
    card: ModelCard, scenes: Sequence[Scene], plan: TrainingPlan, folder: Path
) -> TrainingSet:
    if plan.review_threshold:
        return _reviewed_set(card, scenes, plan, folder)
    from_labels = not (plan.simulate or plan.objective)
    # Small rasters, and labels that lie close together, need small tiles to be split at all.
    if from_labels:
        plenty = len(labelled_tiles(scenes, 256))
    else:
        plenty = sum(window.cells for scene in scenes for window in scene.labels.surveyed_windows) // 256**2
    store = TileStore(folder, card.input.bands, 256 if plenty >= _FEW_TILES else 64)
    # With simulated sites, look-alikes are all that the ground has to teach, and they are rare.
    background = _BACKGROUND_CELLS * (2 if plan.simulate else 1)
    tiles, complete = choose_tiles(scenes, store, min(8000, background // store.side**2), plan.seed)
    amounts = store_tiles(store, scenes, tiles, len(card.classes) + 1)
    _check_classes(card, plan, sum(amounts.values(), np.zeros(len(card.classes) + 1)))
    split = (_labelled_split if from_labels else _unlabelled_split)(card, amounts, store.side, plan)
    lookalikes = [
        (number, *place) for number, scene in enumerate(scenes) for place in scene.labels.lookalikes
    ]
    return TrainingSet(store, amounts, split, complete, lookalikes, [])


def _reviewed_set(card: ModelCard, scenes: Sequence[Scene], plan: TrainingPlan, folder: Path) -> TrainingSet:
    """Nothing is held out, since a rejected candidate that training never saw would come back."""
    store = TileStore(folder, card.input.bands, 256)
    tiles, complete = choose_tiles(scenes, store, _REVIEW_BACKGROUND_TILES, plan.seed)
    amounts = store_tiles(store, scenes, tiles, len(card.classes) + 1)
    reviewed = []
    for number, scene in enumerate(scenes):
        lattice = Lattice.on_map(card.patch_size, scene.reader.grid).extent
        reviewed += [
            ReviewedPlace(number, row, column, radius, value, lattice.top, lattice.left)
            for row, column, radius, value in scene.labels.reviewed
            if TrainingTile(number, row // store.side, column // store.side, store.side) in amounts
        ]
    if all(place.value == UNJUDGED for place in reviewed):
        raise UserError(
            "None of the accepted or rejected candidates lies on the raster. Choose the one in which they "
            "were found."
        )
    return TrainingSet(store, amounts, Split(list(amounts), []), complete, [], reviewed)


def _check_classes(card: ModelCard, plan: TrainingPlan, totals: np.ndarray) -> None:
    for site_class, cells in zip(card.classes, totals[1:], strict=True):
        if not cells and site_class.name not in plan.simulate.values():
            raise UserError(
                f"The labels of {site_class.name} cover no cell with data: they lie on nodata, or are "
                "smaller than a cell. Correct or remove them."
            )
    if not totals[0] and (len(card.classes) <= 1 or plan.simulate):
        raise UserError(
            "There is no background to learn from. Check that the rasters hold data, and that the surveyed "
            "area reaches beyond the labels."
        )


def _labelled_split(
    card: ModelCard, amounts: Mapping[TrainingTile, np.ndarray], side: int, plan: TrainingPlan
) -> Split:
    most = card.network.effort.validation_squares * (1 if side == 256 else 6)
    for tiles in (2, 1):
        split = split_by_blocks(amounts, tiles, _LABELLED_SHARE, most, plan.seed)
        if any(amounts[tile][1:].any() for tile in amounts.keys() - set(split.training)):
            return split
    raise UserError(
        f"The labels all lie within about {side * card.cell_size_m:.3g} m, so none can be set aside to "
        "check the model. Add labels from other parts of the raster."
    )


def _unlabelled_split(
    card: ModelCard, amounts: Mapping[TrainingTile, np.ndarray], side: int, plan: TrainingPlan
) -> Split:
    """The largest blocks of which there are enough."""
    least = 256 if plan.simulate else 64
    sizes = [cells // side for cells in (1024, 512, 256, 64) if cells >= max(side, least)]
    tiles = next((size for size in sizes if len({tile.block(size) for tile in amounts}) >= 40), sizes[-1])
    most = max(1, 2 * card.network.effort.validation_squares // 3)
    split = split_by_blocks(amounts, tiles, _UNLABELLED_SHARE, most, plan.seed)
    held = sum(amounts[tile].sum() for tile in amounts.keys() - set(split.training))
    if 4 * held < least**2:
        metres = 2 * least * card.cell_size_m
        raise UserError(
            "The area is too small to train on one part and check the model on another. Give at least "
            f"{metres:.3g} × {metres:.3g} m, and far more if you can."
        )
    return split
