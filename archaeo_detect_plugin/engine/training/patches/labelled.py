"""Training patches from real ground."""

import math

import numpy as np

from ....core.card import ModelCard
from ....core.training_tiles import IGNORE, TrainingTile
from ...simulation.sampling import log_uniform
from ..dataset import Dataset
from .augment import side_needed, vary_imagery, vary_land_cover, vary_terrain, warped
from .hard_negatives import HardNegatives, Place
from .source import Patch, randomly_turned

_MOST_LOOKALIKE_SHARE = 0.4
# A picture that is lit from one side may turn only about as much as the light of two such pictures differs.
_LIT_ANGLE = math.radians(15)


class Places:
    """Draws cells of the training ground."""

    def __init__(self, dataset: Dataset, rng: np.random.Generator) -> None:
        self._dataset, self._rng = dataset, rng
        self._tiles: list[TrainingTile] = list(dataset.training)
        amounts = np.array(list(dataset.training.values()))
        self.classes = [value for value in range(1, amounts.shape[1]) if amounts[:, value].any()]
        self._anywhere = np.cumsum(amounts.sum(1))
        # The root keeps one large site from crowding out many small ones.
        self._by_class = np.cumsum(np.sqrt(amounts), 0)

    def anywhere(self) -> Place:
        return self._cell(self._anywhere, None)

    def on_class(self, value: int) -> Place:
        return self._cell(self._by_class[:, value], value)

    def _cell(self, cumulative: np.ndarray, value: int | None) -> Place:
        tile = self._tiles[np.searchsorted(cumulative, self._rng.random() * cumulative[-1], "right")]
        labels = self._dataset.store.read_labels(tile)
        cells = np.flatnonzero(labels != IGNORE if value is None else labels == value)
        down, right = divmod(int(cells[self._rng.integers(len(cells))]), tile.side)
        return Place(tile.scene, tile.window.top + down, tile.window.left + right)


class BalancedPatches:
    """Half show a site, with each class equally often. The rest are any ground, or past false alarms."""

    def __init__(self, dataset: Dataset, card: ModelCard, rng: np.random.Generator) -> None:
        self._dataset, self._card, self._rng = dataset, card, rng
        self._places = Places(dataset, rng)
        self._hard = HardNegatives(rng)
        self._has_objects = any(site_class.compact for site_class in card.classes)

    def draw(self) -> Patch:
        rng, card, size = self._rng, self._card, self._card.patch_size
        place = self._hard.draw(jitter=size // 8) or self._fresh_place()
        if rng.random() < 0.3:
            values, labels = self._dataset.around(place, size)
        else:
            # An object's size is part of what it is; the grain of a town or a wood is less so.
            widest = 1.2 if self._has_objects else 1.6
            angles = (-_LIT_ANGLE, _LIT_ANGLE) if card.input.lit else (0, math.pi / 2)
            zoom, angle = log_uniform(rng, 1 / widest, widest), rng.uniform(*angles)
            values, labels = warped(
                *self._dataset.around(place, side_needed(size, zoom, angle)), size, zoom, angle
            )
            labels[np.isnan(values[0])] = IGNORE
        if card.input.bands == 3 and not self._has_objects:
            values = vary_land_cover(values, card.input, rng)
        values = (
            vary_terrain(values, card.cell_size_m, rng)
            if card.input.is_terrain
            else vary_imagery(values, card.input, rng)
        )
        return randomly_turned(Patch(values, labels, place), card, rng)

    def false_alarm(self, place: Place) -> None:
        # Nearly every patch has some error along the edge of an area, which marks nothing special.
        if self._has_objects:
            self._hard.add(place)

    def _fresh_place(self) -> Place:
        rng, lookalikes = self._rng, self._dataset.lookalikes
        if lookalikes and rng.random() < min(_MOST_LOOKALIKE_SHARE, len(lookalikes) / 20):
            return lookalikes[rng.integers(len(lookalikes))].jittered(int(0.3 * self._card.patch_size), rng)
        if rng.random() < 0.5 or not self._places.classes:
            return self._places.anywhere()
        return self._places.on_class(int(rng.choice(self._places.classes))).jittered(
            int(0.4 * self._card.patch_size), rng
        )


class UnlabelledPatches:
    """Any ground."""

    def __init__(self, dataset: Dataset, card: ModelCard, rng: np.random.Generator) -> None:
        self._dataset, self._card, self._rng = dataset, card, rng
        self._places = Places(dataset, rng)

    def draw(self) -> Patch:
        place = self._places.anywhere()
        patch = Patch(*self._dataset.around(place, self._card.patch_size), place)
        return randomly_turned(patch, self._card, self._rng)

    def false_alarm(self, place: Place) -> None:
        """There are no classes."""
