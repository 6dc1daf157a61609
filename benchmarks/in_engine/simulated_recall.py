"""`simulated_recall TILES.npy` prints the bundled model's recall on sites simulated in those 0.5 m tiles."""

import sys

import numpy as np
import torch

from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.engine.model_file import load_model
from archaeo_detect_plugin.engine.predictor import Predictor
from archaeo_detect_plugin.engine.simulation.landscape import simulate
from archaeo_detect_plugin.engine.training.samples import Sample
from archaeo_detect_plugin.engine.training.validation import Scores
from benchmarks.in_engine.throughput import BUNDLED

network, card = load_model(BUNDLED)
classes = {entry.name: value for value, entry in enumerate(card.classes, 1)}
square, tiles = Window(0, 0, 672, 672), np.load(sys.argv[1])
whole = Window(0, 0, *tiles.shape[1:])
pieces = [tile[part.within(whole)] for tile in tiles for part in whole.split(*square.shape)]


def recalls(only_plain: bool) -> str:
    rng, blank = np.random.default_rng(1), np.zeros(square.shape, np.uint8)
    grounds = (
        simulate(heights, blank, 0.5, classes, 1 + index % 2, rng, only_plain)
        for index, heights in enumerate(pieces)
    )
    samples = (
        Sample(heights[None], labels, square.grown(-24), simulated=True) for heights, labels in grounds
    )
    scores = Scores(Predictor(network, card, torch.device("cpu")), card, samples).summary(card.threshold)
    return ", ".join(
        f"{name} {entry['simulated_hits'] / entry['simulated']:.3f} of {entry['simulated']}"
        for name, entry in scores["objects"].items()
    )


print(f"simulated in lowland/test (target: 0.90): {recalls(False)}; the plain ones: {recalls(True)}")
