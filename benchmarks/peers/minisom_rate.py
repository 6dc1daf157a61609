"""`minisom_rate PIXELS.npy ROWS COLUMNS`: our map against one pass of MiniSom, with its defaults."""

import sys
import time

import numpy as np
import torch
from minisom import MiniSom
from scipy.spatial import KDTree

from archaeo_detect_plugin.engine.spectral.kohonen import train_map

pixels, (rows, columns) = np.load(sys.argv[1]), map(int, sys.argv[2:])
torch.set_flush_denormal(True)
train_map(torch.from_numpy(pixels[:100]), 2, 2, seed=0)  # torch loads its kernels on first use
started = time.perf_counter()
ours = train_map(torch.from_numpy(pixels), rows, columns, seed=0).numpy()
our_seconds, started = time.perf_counter() - started, time.perf_counter()
theirs = MiniSom(rows, columns, pixels.shape[1], random_seed=0)
theirs.random_weights_init(pixels)
theirs.train(pixels, len(pixels), random_order=True)
their_seconds = time.perf_counter() - started


def quality(grid: np.ndarray) -> str:
    """The topographic error is the share of pixels whose two nearest neurons do not touch."""
    distances, winners = KDTree(grid.reshape(rows * columns, -1)).query(pixels, 2)
    apart = np.abs(np.diff(np.divmod(winners, columns))).max(0) > 1
    return f"quantisation error {distances[:, 0].mean():.3f}, topographic error {apart.mean():.2f}"


print(
    f"{rows} × {columns}: {our_seconds:.2f} s, {quality(ours)}; MiniSom {their_seconds:.1f} s, "
    f"{quality(theirs.get_weights())}: × {their_seconds / our_seconds:.1f} (target: 10)"
)
