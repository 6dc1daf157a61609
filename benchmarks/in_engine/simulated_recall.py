"""`simulated_recall TILES.npy` prints the bundled model's recall on sites simulated in those 0.5 m tiles."""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch.nn import functional

from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.engine.inference.predictor import Predictor
from archaeo_detect_plugin.engine.model_file import load_model
from archaeo_detect_plugin.engine.networks.folding import folded
from archaeo_detect_plugin.engine.simulation.landscape import simulate
from archaeo_detect_plugin.engine.simulation.sites import SITES
from archaeo_detect_plugin.engine.simulation.terrain_patch import Spot, TerrainPatch
from archaeo_detect_plugin.engine.training.validation.samples import Sample
from archaeo_detect_plugin.engine.training.validation.scoring import Scores
from tests.engine.inputs import BUNDLED

_CELL = 0.5
_TRIES = 5

network, card = load_model(BUNDLED)
predictor = Predictor(folded(network), card, torch.device("cpu"))
classes = {entry.name: value for value, entry in enumerate(card.classes, 1)}
tiles = np.load(sys.argv[1])


def squares(side: int) -> list[np.ndarray]:
    whole = Window(0, 0, *tiles.shape[1:])
    return [tile[part.within(whole)] for tile in tiles for part in whole.split(side, side)]


def as_sample(heights: np.ndarray, labels: np.ndarray) -> Sample:
    return Sample(heights[None], labels, Window(0, 0, *labels.shape).grown(-24), simulated=True)


def in_metre_cells(relief: np.ndarray) -> np.ndarray:
    cells = functional.avg_pool2d(torch.from_numpy(relief)[None, None], 2)
    return functional.interpolate(cells, scale_factor=2, mode="bicubic")[0, 0].numpy()


def as_in_training() -> Iterator[Sample]:
    """Crowded, among look-alikes, crossed by walls and ditches, and under a worse survey."""
    rng = np.random.default_rng(1)
    for index, heights in enumerate(squares(672)):
        blank = np.zeros(heights.shape, np.uint8)
        yield as_sample(*simulate(heights, blank, _CELL, classes, 1 + index % 2, rng))


def alone(names: Iterable[str], diameter: float | None = None) -> Iterator[Sample]:
    """One site on ground that is otherwise as it is, in the 1 m cells of that survey."""
    rng = np.random.default_rng(1)
    for heights in squares(224):
        for name in names:
            ground = TerrainPatch(
                heights - np.nanmin(heights), np.zeros(heights.shape, np.uint8), _CELL, 0, rng
            )
            before, site = ground.heights.copy(), SITES[name]
            for _ in range(_TRIES):
                x, y = rng.uniform(0.3, 0.7, 2) * ground.side
                spot = Spot(ground, (x, y), (diameter or rng.triangular(*site.diameters)) / 2)
                if spot.radius >= 2 and (outline := site.shape(spot)) is not None:
                    spot.label(outline, classes[name])
                    yield as_sample(before + in_metre_cells(ground.heights - before), ground.labels)
                    break


def recalls(samples: Iterable[Sample]) -> str:
    return ", ".join(
        f"{name} {entry['simulated_hits'] / entry['simulated']:.3f} of {entry['simulated']}"
        for name, entry in Scores(predictor, card, samples).summary(card.threshold)["objects"].items()
        if entry["simulated"]
    )


results = {
    "as in training": as_in_training(),
    "alone": alone(classes),
    **{f"alone, {diameter} m wide": alone(["barrow"], diameter) for diameter in (7, 10, 15)},
}
summary = "; ".join(f"{title}: {recalls(samples)}" for title, samples in results.items())
print(f"simulated in lowland/test (target: 0.90), {summary}")
