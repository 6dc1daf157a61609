"""What both processes agree on about a search by example."""

import math

ENCODER = "resnet18"
# The raster is resampled so that a site is about this many cells across.
SITE_CELLS = 28
# The sides of the squares that are read around a site, and as samples of the whole raster.
CHIP_CELLS, SAMPLE_CELLS = 256, 336
# A description of a place has so many numbers.
COMPONENTS = 128
_FINEST_CELL_M = 0.05


def cell_size_for_sites(width_m: float, own_cell_m: float) -> float:
    """In steps of √2 from the raster's own cells, so that a second search can reuse the first's features.

    Enlarging a raster more than twice would add work and no detail.
    """
    steps = max(-2, round(2 * math.log2(width_m / SITE_CELLS / own_cell_m)))
    return max(_FINEST_CELL_M, float(f"{own_cell_m * 2 ** (steps / 2):.4g}"))
