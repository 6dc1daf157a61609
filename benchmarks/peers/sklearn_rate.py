"""`sklearn_rate TILE.npy MODEL`: 52 Mpx from arrays to classes, by the engine and by scikit-learn's MLP."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.patches import Lattice
from archaeo_detect_plugin.core.requests.detection import DetectInBlock
from archaeo_detect_plugin.engine.device import choose_device
from archaeo_detect_plugin.engine.inference.detection import Detector

_TILES, _MARGIN = 13, 400
tile, card = np.load(sys.argv[1]).astype(np.float32), read_card(Path(sys.argv[2]))
whole, side = Window(0, 0, *tile.shape[1:]), card.input.window
padded = np.pad(tile, ((0, 0), *[(_MARGIN, _MARGIN)] * 2), "symmetric")
detector, started = Detector(), time.perf_counter()
for _ in range(_TILES):
    detector.load(Path(sys.argv[2]), choose_device("cpu"))
    for block in Lattice(card.patch_size, whole, by_cell=True).blocks(
        whole, card.input.bands + len(card.classes)
    ):
        values = padded[(..., *block.source.within(whole.grown(_MARGIN)))]
        detector.detect(DetectInBlock(block, values, card.threshold, wants_class_map=True))()
ours = time.perf_counter() - started

# Its rows are made, and standardised, before its clock starts.
windows = np.lib.stride_tricks.sliding_window_view(padded / 50 - 1, (side, side), (1, 2))[
    :, : whole.height, : whole.width
]
rows = np.ascontiguousarray(windows.transpose(1, 2, 0, 3, 4)).reshape(whole.cells, -1)
with warnings.catch_warnings(action="ignore"):
    peer = MLPClassifier((card.hidden_units,), "tanh", max_iter=1).fit(
        rows[:400], np.arange(400) % len(card.classes)
    )
started = time.perf_counter()
for _ in range(_TILES):
    for part in np.array_split(rows, 16):
        peer.predict(part)
theirs = time.perf_counter() - started
print(
    f"window {side}, {_TILES * whole.cells / 1e6:.0f} Mpx in memory: {ours:.1f} s, scikit-learn "
    f"{theirs:.1f} s: × {theirs / ours:.1f} (target: 2)"
)
