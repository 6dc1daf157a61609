"""Real mounds and hollows, lifted out of a terrain model and set into other ground.

A network that always meets its few sites in the same surroundings learns the surroundings.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...core.grid import Window
from ...core.tiles import BACKGROUND, IGNORE
from ..simulation.ground import log_uniform, step
from .augment import side_needed, warped
from .dataset import Dataset
from .hard_negatives import Place
from .labelled import Places
from .patches import Patch, PatchSource

# In a site's radii: it is kept whole, it fades out, and the ground's trend is fitted up to the last.
_WHOLE, _FADED, _RING = 1.2, 1.9, 2.1
_MOST_RADIUS_CELLS = 40
_TRIES_A_CELL = 8 / 256**2
_BLANK_SHARE = 0.3


class Site(NamedTuple):
    centre: Place
    radius: float  # in cells


def sites_of(dataset: Dataset) -> Iterator[Site]:
    """Every labelled object on the training ground."""
    for tile, amounts in dataset.training.items():
        if amounts[1:].any():
            window = tile.window.grown(2 * _MOST_RADIUS_CELLS)
            labels = dataset.store.read(tile.scene, window, dataset.training)[1]
            for rows, columns in ndimage.find_objects(ndimage.label(_on_site(labels))[0]):
                box = Window(rows.start, columns.start, rows.stop, columns.stop).shifted(
                    window.top, window.left
                )
                row, column = (box.top + box.bottom) // 2, (box.left + box.right) // 2
                if tile.window.holds(row, column):
                    # The doubtful rim of a buffered point is part of it.
                    yield Site(Place(tile.scene, row, column), max(4, 0.625 * max(box.shape)))


@dataclass
class TransplantedPatches:
    """Bare ground is moved too, so that a seam tells nothing."""

    patches: PatchSource
    dataset: Dataset
    sites: Sequence[Site]
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._places = Places(self.dataset, self.rng)

    def draw(self) -> Patch:
        rng, (values, labels, place) = self.rng, self.patches.draw()
        values, labels = values.copy(), labels.copy()
        for _ in range(rng.poisson(_TRIES_A_CELL * labels.size)):
            centre, radius = self.sites[rng.integers(len(self.sites))]
            zoom = log_uniform(rng, 0.8, 1.3)
            side = 2 * math.ceil(_RING * radius / zoom)
            if radius <= _MOST_RADIUS_CELLS and side <= len(labels):
                top, left = rng.integers(len(labels) - side + 1, size=2)
                into = np.s_[top : top + side, left : left + side]
                if not labels[into].any():
                    self._move(centre, zoom, values[0][into], labels[into])
        return Patch(values, labels, place)

    def false_alarm(self, place: Place) -> None:
        self.patches.false_alarm(place)

    def _move(self, centre: Place, zoom: float, heights: np.ndarray, labels: np.ndarray) -> None:
        """In place, or not at all."""
        rng, side = self.rng, len(labels)
        angle, blank = rng.uniform(0, math.tau), rng.random() < _BLANK_SHARE
        around = self.dataset.around(
            self._places.anywhere() if blank else centre, side_needed(side, zoom, angle)
        )
        (moved,), marks = warped(*around, side, zoom, angle)
        if rng.random() < 0.5:
            moved, marks = moved.T, marks.T
        radii = _disc(side)[0]
        site = _on_site(marks) & (radii < _WHOLE)
        if np.isnan(moved + heights).any() or (marks.any() if blank else not site.any()):
            return
        relief, own = _above_trend(moved) * log_uniform(rng, 0.7, 1.4), _above_trend(heights)
        # A terrace neither rises nor sinks as a whole, and would make no sense away from its slope.
        if blank or abs(relief[site].mean()) >= relief[site].std() / 2:
            heights += step(radii, _WHOLE, _FADED) * (relief - rng.uniform(0.3, 1) * own)
            labels[(marks != BACKGROUND) & (radii < _FADED)] = IGNORE
            labels[site] = marks[site]


def _on_site(labels: np.ndarray) -> np.ndarray:
    return (labels != BACKGROUND) & (labels != IGNORE)


def _above_trend(heights: np.ndarray) -> np.ndarray:
    """Above a quadratic surface through the ring around the middle."""
    _, ring, terms, fit = _disc(len(heights))
    heights = heights - heights[0, 0]
    return heights - terms @ (fit @ heights[ring])


@lru_cache(32)
def _disc(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's distance in radii, the ring, the surface's terms, and their fit to the ring."""
    y, x = ((np.mgrid[:side, :side] + 0.5 - side / 2) * (2 * _RING / side)).astype(np.float32)
    radii, terms = np.hypot(y, x), np.stack([np.ones_like(y), y, x, y * y, x * x, x * y], -1)
    ring = (radii > _WHOLE + 0.1) & (radii < _RING)
    return radii, ring, terms, np.linalg.pinv(terms[ring])
