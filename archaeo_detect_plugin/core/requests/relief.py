"""The request of archaeo:relief."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..visualisations import Look
from .base import Request


@dataclass(frozen=True)
class Visualised:
    values: np.ndarray  # (bands, rows, columns), without the context


@dataclass(frozen=True)
class Visualise(Request[Visualised]):
    handled_in = "relief.visualisations"

    heights: np.ndarray  # (rows, columns), with `look.context` cells all round
    look: Look
    device: str


@dataclass(frozen=True)
class ThumbnailDrawn:
    visualisations: dict[str, np.ndarray]
    height_m: float | None = None
    volume_m3: float | None = None


@dataclass(frozen=True)
class DrawThumbnail(Request[ThumbnailDrawn]):
    handled_in = "relief.thumbnail"

    heights: np.ndarray
    inside: np.ndarray
    margin: int
    looks: Sequence[Look]
