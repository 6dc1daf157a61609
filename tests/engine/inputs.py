"""Inputs that need neither QGIS nor GDAL."""

from pathlib import Path

import numpy as np

BUNDLED = Path(__file__).parents[2] / "models" / "earthworks.safetensors"


def generated_terrain(side: int) -> np.ndarray:
    """Rolling ground with a mound every 250 m."""
    rows, columns = np.ogrid[:side, :side]
    distance = np.hypot(rows % 500 - 250, columns % 500 - 250)
    ground = (
        100 + np.sin(rows / 90) * np.cos(columns / 70) + 1.3 * np.maximum(0, 1 - (distance / 16) ** 2) ** 1.5
    )
    return (ground + np.random.default_rng(0).normal(0, 0.02, ground.shape)).astype(np.float32)
