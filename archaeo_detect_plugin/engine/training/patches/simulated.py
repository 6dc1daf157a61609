"""Training patches and validation ground with simulated sites."""

from collections.abc import Iterator, Mapping

import numpy as np

from ....core.card import ModelCard
from ....core.grid import Window
from ....core.training_tiles import BACKGROUND, IGNORE
from ...simulation.landscape import simulate
from ...simulation.survey import gaps
from ..dataset import Dataset
from ..validation.samples import Sample
from .augment import turned
from .hard_negatives import HardNegatives, Place
from .source import Patch

_SIMULATED_SIDE = 256
_WAITING = 64
_VALIDATION_SIDE = 672
_VALIDATION_SAMPLES = 40
_EDGE = 24
# A prime, so that stepping by it visits every validation block, in a scattered order.
_BLOCK_STRIDE = 7919


class SimulatedPatches:
    """Simulating is a large part of a training step, so each patch serves twice, turned another way."""

    def __init__(
        self, dataset: Dataset, card: ModelCard, simulated: Mapping[str, str], rng: np.random.Generator
    ) -> None:
        self._dataset, self._card, self._simulated, self._rng = dataset, card, simulated, rng
        self._tiles = sorted(dataset.training)
        weights = np.array(
            [_interest(*dataset.store.read_tile(tile), card.cell_size_m) for tile in self._tiles]
        )
        self._cumulative = np.cumsum(weights)
        self._hard = HardNegatives(rng)
        self._waiting: list[Patch] = []

    def draw(self, side: int | None = None) -> Patch:
        rng, size = self._rng, side or self._card.patch_size
        if len(self._waiting) >= _WAITING:
            patch = self._waiting.pop(rng.integers(_WAITING))
        else:
            patch = self._simulate()
            uses = 2 * (_SIMULATED_SIDE // size) ** 2
            self._waiting += [patch] * (uses - 1)
        turn = int(rng.integers(8))
        top, left = rng.integers(_SIMULATED_SIDE - size + 1, size=2)
        values, labels = (
            turned(array[..., top : top + size, left : left + size], turn) for array in patch[:2]
        )
        return Patch(values, labels, patch.place)

    def false_alarm(self, place: Place) -> None:
        self._hard.add(place)

    def _simulate(self) -> Patch:
        rng = self._rng
        place = self._hard.draw(jitter=24) or self._random_place()
        zoom = place.zoom
        values, labels = self._dataset.around(place, zoom * _SIMULATED_SIDE)
        heights = values[0, ::zoom, ::zoom] * (rng.uniform(0.7, 1.4) / zoom)
        # Shrunk terrain stands in for fine surveys, of which little is open; the rest is mostly 1 m.
        coarsening = int(rng.choice([1, 2, 4], p=[0.8, 0.2, 0] if zoom > 1 else [0.3, 0.64, 0.06]))
        # A real site that has been shrunk is no example of its class.
        labels = np.where((labels != BACKGROUND) & (zoom > 1), np.uint8(IGNORE), labels)[::zoom, ::zoom]
        heights, labels = _with_sites(heights, labels, self._card, self._simulated, coarsening, rng)
        # Validation has no such gaps: they would break each site into several to be found.
        if rng.random() < 0.2:
            missing = gaps(heights.shape, rng)
            heights[missing], labels[missing] = np.nan, IGNORE
        return Patch(heights[None], labels, place)

    def _random_place(self) -> Place:
        rng = self._rng
        tile = self._tiles[np.searchsorted(self._cumulative, rng.random() * self._cumulative[-1])]
        down, right = rng.integers(tile.side, size=2).tolist()
        return Place(
            tile.scene, tile.window.top + down, tile.window.left + right, zoom=2 if rng.random() < 0.3 else 1
        )


def simulated_samples(
    dataset: Dataset, card: ModelCard, simulated: Mapping[str, str], most: int = _VALIDATION_SAMPLES
) -> Iterator[Sample]:
    """The same simulated sites on validation ground, each time.

    Only those that stand out count: a threshold low enough for the rest would report every natural bump.
    """
    if not simulated:
        return
    rng = np.random.default_rng(0)
    for index, (scene, window) in enumerate(_validation_windows(dataset)[:most]):
        values, labels = dataset.store.read(scene, window, dataset.everything)
        # Real sites are scored on the untouched ground.
        labels[labels != BACKGROUND] = IGNORE
        heights, labels = _with_sites(values[0], labels, card, simulated, 1 + index % 2, rng, only_plain=True)
        # Those on the edge are cut, and could not fairly be found.
        yield Sample(heights[None], labels, Window(0, 0, *labels.shape).grown(-_EDGE), simulated=True)


def simulated_cells(dataset: Dataset) -> int:
    return sum(window.cells for _, window in _validation_windows(dataset))


def _validation_windows(dataset: Dataset) -> list[tuple[int, Window]]:
    blocks, windows = dataset.validation.tolist(), []
    for index in range(min(_VALIDATION_SAMPLES, 6 * len(blocks))):
        scene, top, left, bottom, right = blocks[index * _BLOCK_STRIDE % len(blocks)]
        side = min(_VALIDATION_SIDE, bottom - top, right - left)
        windows.append((scene, Window(top, left, top + side, left + side)))
    return windows


def _with_sites(
    heights: np.ndarray,
    labels: np.ndarray,
    card: ModelCard,
    simulated: Mapping[str, str],
    coarsening: int,
    rng: np.random.Generator,
    only_plain: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    names = [entry.name for entry in card.classes]
    values = {kind: names.index(name) + 1 for kind, name in simulated.items()}
    return simulate(heights, labels, card.cell_size_m, values, coarsening, rng, only_plain)


def _interest(values: np.ndarray, labels: np.ndarray, cell: float) -> float:
    """Broken ground holds more look-alikes than a flat field, so it is drawn more often."""
    rises = np.abs(np.diff(values[0, ::8, ::8]))
    rises = rises[np.isfinite(rises)]
    steepness = min(0.2, rises.mean() / (8 * cell)) if rises.size else 0
    return float(np.mean(labels != IGNORE) * np.sqrt(0.005 + steepness))
