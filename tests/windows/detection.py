"""One detection from arrays. Run as a program, on Linux, it saves what Windows must agree with."""

import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np

from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.patches import Lattice
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.requests.detection import BlockDetections, DetectInBlock, LoadModel
from archaeo_detect_plugin.core.requests.relief import Visualise
from archaeo_detect_plugin.core.visualisations import ReliefParameters
from archaeo_detect_plugin.runtime.client import Engine

ROOT = Path(__file__).parents[2]
BUNDLED = ROOT / "models" / "earthworks.safetensors"
ON_LINUX = ROOT / "build" / "windows" / "linux.npz"
MOUNDS = ((120, 130), (260, 380), (400, 150))

_WHOLE = Window(0, 0, 512, 512)
_BLOCK = Lattice(256, _WHOLE).block(_WHOLE)


def terrain():
    """Rolling ground with three mounds and a hole, and the context that a block needs."""
    source = _BLOCK.source
    rows, columns = np.ogrid[source.top : source.bottom, source.left : source.right]
    heights = 100 + np.sin(rows / 90) * np.cos(columns / 70)
    for row, column in MOUNDS:
        heights += 1.3 * np.maximum(0, 1 - (np.hypot(rows - row, columns - column) / 16) ** 2) ** 1.5
    heights += np.random.default_rng(0).normal(0, 0.02, heights.shape)
    heights[Window(20, 400, 60, 460).within(source)] = np.nan
    return heights[None].astype(np.float32)


def ask_for_detection(engine, model=BUNDLED):
    engine.send(LoadModel(model, "cpu"))
    engine.send(
        DetectInBlock(
            _BLOCK, terrain(), 0.5, wants_pieces=True, wants_class_map=True, wants_probabilities=True
        )
    )


def detect(engine, model=BUNDLED):
    ask_for_detection(engine, model)
    return engine.receive(BlockDetections)


def sky_view(engine):
    return engine.ask(Visualise(terrain()[0], ReliefParameters("skyview", 0.5, 10), "cpu")).values


if __name__ == "__main__":
    ON_LINUX.parent.mkdir(parents=True, exist_ok=True)
    with Engine(Path(sys.executable), Progress()) as linux:
        found = detect(linux)
        np.savez(
            ON_LINUX, sky_view=sky_view(linux), probabilities=found.probabilities, **asdict(found.pieces)
        )
