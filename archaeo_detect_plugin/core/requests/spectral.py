"""The requests of archaeo:clustermap and of training a spectral classifier."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..card import ModelCard
from .base import Request


@dataclass(frozen=True)
class KohonenMap:
    """The arrays are (rows, columns), and `neurons` has the bands last."""

    neurons: np.ndarray
    hits: np.ndarray
    distances: np.ndarray
    groups: np.ndarray
    quantisation_error: float


@dataclass(frozen=True)
class TrainKohonenMap(Request[KohonenMap]):
    handled_in = "spectral.clustering"

    pixels: np.ndarray  # (count, bands)
    rows: int
    columns: int
    groups: int
    seed: int
    device: str


@dataclass(frozen=True)
class NearestNeurons:
    numbers: np.ndarray  # each cell's neuron, counted from 1 along the map's rows; 0 for nodata


@dataclass(frozen=True)
class FindNearestNeurons(Request[NearestNeurons]):
    handled_in = "spectral.clustering"

    values: np.ndarray  # (bands, rows, columns)
    neurons: np.ndarray  # as in KohonenMap
    device: str


@dataclass(frozen=True)
class ClassifierFitted:
    errors: np.ndarray  # by epoch


@dataclass(frozen=True)
class FitClassifier(Request[ClassifierFitted]):
    """Scores a fit without the held-out samples, and then saves one on them all as `output`."""

    handled_in = "spectral.fitting"

    card: ModelCard
    output: Path
    windows: np.ndarray  # (samples, bands, side, side)
    classes: np.ndarray  # from 0
    held_out: np.ndarray
    decay: float
    balance: bool
    epochs: int
    seed: int
    device: str
