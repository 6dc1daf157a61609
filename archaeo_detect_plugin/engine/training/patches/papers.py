"""The fixed sets of patches that the papers train on."""

import numpy as np
from scipy import ndimage

from ....core.card import ModelCard
from ....core.training_tiles import BACKGROUND, IGNORE
from ..dataset import Dataset
from .hard_negatives import Place
from .labelled import Places
from .source import Patch

_PATCHES_AN_OBJECT = 4
_LEAST_PATCHES, _MOST_PATCHES = 32, 16_000


class FixedPatches:
    """One set of patches, as they are, in a new order each epoch."""

    def __init__(
        self, dataset: Dataset, card: ModelCard, places: list[Place], rng: np.random.Generator
    ) -> None:
        self._dataset, self._size, self._places, self._rng = dataset, card.patch_size, places, rng
        self._left: list[int] = []

    def draw(self) -> Patch:
        if not self._left:
            self._left = self._rng.permutation(len(self._places)).tolist()
        place = self._places[self._left.pop()]
        return Patch(*self._dataset.around(place, self._size), place)

    def false_alarm(self, place: Place) -> None:
        """The set never changes."""


def random_places(dataset: Dataset, count: int, rng: np.random.Generator) -> list[Place]:
    places = Places(dataset, rng)
    return [places.anywhere() for _ in range(count)]


def object_places(dataset: Dataset, card: ModelCard, rng: np.random.Generator) -> list[Place]:
    """Patches that each hold at least a quarter of an object, a few for every object."""
    objects = []
    for tile, cells in dataset.training.items():
        if cells[1:].any():
            labels = dataset.store.read_labels(tile)
            parts, count = ndimage.label((labels != BACKGROUND) & (labels != IGNORE))
            # The deepest cell lies inside the object, which its centre may not.
            inside = ndimage.maximum_position(
                ndimage.distance_transform_cdt(parts), parts, range(1, count + 1)
            )
            objects += [
                Place(tile.scene, tile.window.top + row, tile.window.left + column) for row, column in inside
            ]
    count = int(np.clip(_PATCHES_AN_OBJECT * len(objects), _LEAST_PATCHES, _MOST_PATCHES))
    order = np.resize(rng.permutation(len(objects)), count)
    return [_showing_a_quarter(dataset, objects[index], card.patch_size, rng) for index in order]


def _showing_a_quarter(dataset: Dataset, centre: Place, size: int, rng: np.random.Generator) -> Place:
    _, labels = dataset.around(centre, 2 * size)
    parts, _ = ndimage.label(labels == labels[size, size])
    cells = parts == parts[size, size]
    for _ in range(20):
        place = centre.jittered(size // 2, rng)
        if 4 * cells[place.square(size).within(centre.square(2 * size))].sum() >= cells.sum():
            return place
    return centre
