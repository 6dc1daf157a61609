"""The tiles of one training run, split into training and validation ground."""

from dataclasses import astuple, dataclass

import numpy as np

from ...core.requests.training import TrainModel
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
    def from_request(cls, request: TrainModel) -> "Dataset":
        side = request.tiles[0].side
        cells_by_class = dict(zip(request.tiles, request.cells_by_class, strict=True))
        training = {tile: cells_by_class[tile] for tile in sorted(request.split.training)}
        validation = [(scene, *astuple(window)) for scene, window in request.split.validation]

        def is_on_training_ground(place: Place) -> bool:
            return tiles_touching(place.scene, place.square(2), side)[0] in training

        lookalikes = (Place(*place) for place in request.lookalikes)
        return cls(
            store=TileStore(request.tile_folder, request.card.input.bands, side),
            training=training,
            validation=np.array(validation, np.int64),
            everything=frozenset(request.tiles),
            lookalikes=tuple(filter(is_on_training_ground, lookalikes)),
            reviewed=tuple(request.reviewed),
        )
