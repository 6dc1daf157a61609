"""The tiles of one training run, split into training and validation ground."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.messages import Message
from ...core.training import ReviewedPlace
from ...core.training_tiles import TileStore, TrainingTile, tiles_touching
from .patches.hard_negatives import Place


@dataclass(frozen=True)
class Dataset:
    store: TileStore
    # Each training tile's cells by class, background first.
    training: dict[TrainingTile, np.ndarray]
    # Rows of scene, top, left, bottom, right, in cells.
    validation: np.ndarray
    everything: frozenset[TrainingTile]
    # Small things on the training ground that are labelled as background.
    lookalikes: tuple[Place, ...] = ()
    reviewed: tuple[ReviewedPlace, ...] = ()

    def around(self, place: Place, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Values and labels of a square of training ground."""
        return self.store.read(place.scene, place.square(side), self.training)

    @classmethod
    def from_request(cls, request: Message, bands: int) -> "Dataset":
        arrays = request.arrays
        tiles = [TrainingTile(*row) for row in arrays["tiles"].tolist()]
        rows = sorted(
            zip(tiles, arrays["amounts"], arrays["is_training"], strict=True), key=lambda row: row[0]
        )
        training = {tile: amounts for tile, amounts, is_training in rows if is_training}
        side, places = tiles[0].side, [Place(*row) for row in arrays.get("lookalikes", np.empty(0)).tolist()]
        return cls(
            TileStore(Path(request.fields["tiles"]), bands, side),
            training,
            arrays["validation"],
            frozenset(tiles),
            tuple(
                place for place in places if tiles_touching(place.scene, place.square(2), side)[0] in training
            ),
            tuple(ReviewedPlace(*row) for row in arrays.get("reviewed", np.empty(0)).tolist()),
        )
