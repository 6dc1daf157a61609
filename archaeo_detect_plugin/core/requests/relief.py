"""The request of archaeo:relief."""

from dataclasses import dataclass

import numpy as np

from ..visualisations import ReliefParameters
from .base import Request


@dataclass(frozen=True)
class Visualised:
    values: np.ndarray  # (bands, rows, columns), without the context


@dataclass(frozen=True)
class Visualise(Request[Visualised]):
    handled_in = "relief.visualisations"

    heights: np.ndarray  # (rows, columns), with `parameters.context` cells all round
    parameters: ReliefParameters
    device: str
