"""The patches from which a review is learned."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.training import ReviewedPlace
from ....core.training_tiles import BACKGROUND, IGNORE, UNJUDGED
from ...inference.four_views import SMALL_SIDE
from ...simulation.landscape import relief_of_sites
from ..dataset import Dataset
from .hard_negatives import Place
from .simulated import SimulatedPatches
from .source import Patch, randomly_turned

# The label of a simulated site. Its class is whatever the first model makes of it.
SIMULATED = UNJUDGED - 1
# Around a verdict, the first model's answer is part of what is being corrected.
CLEARANCE_CELLS = 6
_SHARES = {"judged": 0.35, "unjudged": 0.3, "anywhere": 0.1, "simulated": 0.15}
_FULL_SIZE_SHARE = 0.25
_UNTOUCHED_SHARE = 0.1
_AS_DETECTED_SHARE = 0.6
# A network answers alike only in patches that lie a multiple of this apart.
_NETWORK_STRIDE = 16
_STRESS, _MOST_STRESS = 3, 20


class ReviewPatches:
    def __init__(
        self, dataset: Dataset, card: ModelCard, simulated: Mapping[str, str], rng: np.random.Generator
    ) -> None:
        self._dataset, self._card, self._rng = dataset, card, rng
        self._judged = [place for place in dataset.reviewed if place.value != UNJUDGED]
        self._unjudged = [place for place in dataset.reviewed if place.value == UNJUDGED]
        self._stress = np.ones(len(self._judged))
        self._tiles = list(dataset.training)
        self._simulated = None
        shares = dict(_SHARES)
        if not self._unjudged:
            del shares["unjudged"]
        if simulated:
            self._simulated = SimulatedPatches(_WithoutVerdicts(**vars(dataset)), card, simulated, rng)
        else:
            del shares["simulated"]
        self._kinds, self._chances = list(shares), np.array(list(shares.values())) / sum(shares.values())

    def batch(self, count: int) -> list[Patch]:
        """As many cells as `count` full patches.

        Most are as small as those in which detection looks again at a candidate, which is quicker.
        """
        full = self._card.patch_size
        side = full if self._rng.random() < _FULL_SIZE_SHARE else min(full, SMALL_SIDE)
        kinds = self._rng.choice(self._kinds, count * (full // side) ** 2, p=self._chances)
        return [self._draw(kind, side) for kind in kinds]

    def stress(self, not_followed: Collection[ReviewedPlace]) -> None:
        """Show these verdicts more often, and ease off on the others."""
        factors = [_STRESS if place in not_followed else 0.8 for place in self._judged]
        self._stress = (self._stress * factors).clip(1, _MOST_STRESS)

    def _draw(self, kind: str, side: int) -> Patch:
        rng = self._rng
        if kind == "simulated" and self._simulated:
            values, labels, place = self._simulated.draw(side)
            marks = np.select([labels == BACKGROUND, labels == IGNORE], [UNJUDGED, IGNORE], SIMULATED)
            return Patch(values, marks.astype(np.uint8), place)
        chosen = self._candidate(kind)
        place = self._placed(chosen, side)
        values, labels = self._dataset.around(place, side)
        if self._simulated and rng.random() >= _UNTOUCHED_SHARE:
            # Without simulated sites, the network would learn only that land like this has none.
            relief, is_site = relief_of_sites(values[0], _is_taken(labels), self._card.cell_size_m, rng)
            values, labels = values + relief, np.where(is_site, np.uint8(SIMULATED), labels)
        # A rejected object is not rotated: rejecting it from every side would also drop more real sites.
        if chosen.value == BACKGROUND:
            return Patch(values, labels, place)
        return randomly_turned(Patch(values, labels, place), self._card, rng)

    def _placed(self, chosen: ReviewedPlace, side: int) -> Place:
        """The middle of a patch. A rejected object is mostly shown as detection will meet it again."""
        rng, size = self._rng, self._card.patch_size
        place = Place(chosen.scene, chosen.row, chosen.column)
        place = place.jittered(max(int(0.45 * side), chosen.radius), rng)
        if chosen.value != BACKGROUND or rng.random() >= _AS_DETECTED_SHARE:
            return place
        cell = Window(chosen.row, chosen.column, chosen.row + 1, chosen.column + 1)
        patches = chosen.lattice(size).covering(cell)
        if side == size:
            top = rng.choice([patches.top, patches.bottom - size])
            left = rng.choice([patches.left, patches.right - size])
        else:
            square = place.square(side)
            top = patches.top + _NETWORK_STRIDE * round((square.top - patches.top) / _NETWORK_STRIDE)
            left = patches.left + _NETWORK_STRIDE * round((square.left - patches.left) / _NETWORK_STRIDE)
        return Place(chosen.scene, int(top) + side // 2, int(left) + side // 2)

    def _candidate(self, kind: str) -> ReviewedPlace:
        rng = self._rng
        if kind == "judged":
            return self._judged[rng.choice(len(self._judged), p=self._stress / self._stress.sum())]
        if kind == "unjudged":
            return self._unjudged[rng.integers(len(self._unjudged))]
        tile = self._tiles[rng.integers(len(self._tiles))]
        half = tile.side // 2
        return ReviewedPlace(tile.scene, tile.window.top + half, tile.window.left + half, half, UNJUDGED)


@dataclass(frozen=True)
class _WithoutVerdicts(Dataset):
    """Ground for simulated landscapes: all that was searched, except where a verdict stands."""

    def around(self, place: Place, side: int) -> tuple[np.ndarray, np.ndarray]:
        values, labels = super().around(place, side)
        return values, np.where(_is_taken(labels), np.uint8(IGNORE), np.uint8(BACKGROUND))


def _is_taken(labels: np.ndarray) -> np.ndarray:
    taken = labels != UNJUDGED
    return ndimage.maximum_filter(taken, 2 * CLEARANCE_CELLS + 1) if taken.any() else taken
