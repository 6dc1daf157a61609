"""`rvt_rate HEIGHTS.npy VISUALISATION` prints the Relief Visualization Toolbox's rate in Mpx/s."""

import sys
import time

import numpy as np
from rvt import vis

heights, name = np.load(sys.argv[1]), sys.argv[2]
started = time.perf_counter()
if name == "dominance":
    vis.local_dominance(heights)
else:
    vis.sky_view_factor(heights, 0.5, compute_svf=name == "skyview", compute_opns=name == "openness")
print(heights.size / (time.perf_counter() - started) / 1e6)
