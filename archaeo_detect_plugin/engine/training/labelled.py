"""Training patches from real ground."""

import math

import numpy as np

from ...core.card import ModelCard
from ...core.tiles import IGNORE, Tile
from ..simulation.ground import log_uniform
from .augment import side_needed, turned, vary_imagery, vary_land_cover, vary_terrain, warped
from .dataset import Dataset
from .hard_negatives import HardNegatives, Place
from .patches import Patch

_MOST_LOOKALIKE_SHARE = 0.4


class Places:
    """Draws cells of the training ground."""

    def __init__(self, dataset: Dataset, rng: np.random.Generator) -> None:
        self._dataset, self._rng = dataset, rng
        self._tiles: list[Tile] = list(dataset.training)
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
            zoom, angle = log_uniform(rng, 1 / widest, widest), rng.uniform(0, math.pi / 2)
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
        turn = int(rng.integers(8))
        return Patch(turned(values, turn), turned(labels, turn), place)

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
    """Any ground, turned any way."""

    def __init__(self, dataset: Dataset, card: ModelCard, rng: np.random.Generator) -> None:
        self._dataset, self._size, self._rng = dataset, card.patch_size, rng
        self._places = Places(dataset, rng)

    def draw(self) -> Patch:
        place, turn = self._places.anywhere(), int(self._rng.integers(8))
        values, labels = self._dataset.around(place, self._size)
        return Patch(turned(values, turn), turned(labels, turn), place)

    def false_alarm(self, place: Place) -> None:
        """There are no classes."""
