"""Scores of maps in which every pixel has one class."""

import numpy as np


def accuracy(confusion: np.ndarray) -> float | None:
    """Rows are the truth. Any further column, such as unclassified, counts as wrong."""
    return float(confusion.diagonal().sum() / confusion.sum()) if confusion.sum() else None


def kappa(confusion: np.ndarray) -> float | None:
    """Cohen's: agreement beyond chance, from 0 for none to 1 for all."""
    if (observed := accuracy(confusion)) is None:
        return None
    shares = confusion / confusion.sum()
    chance = float(shares.sum(1) @ shares.sum(0)[: len(shares)])
    return (observed - chance) / (1 - chance) if chance < 1 else None


class ClassMoments:
    """Running sums of an image's bands in each class. Class 0 is unclassified."""

    def __init__(self, classes: int, centre: np.ndarray) -> None:
        """`centre` is any typical spectrum: sums about it lose no precision."""
        self.counts = np.zeros(classes, np.int64)
        self._centre = centre
        self._sums, self._squares = np.zeros((2, classes, len(centre)))

    def add(self, classes: np.ndarray, pixels: np.ndarray) -> None:
        """`pixels` is (bands, count)."""
        size = len(self.counts)
        self.counts += np.bincount(classes, minlength=size)
        for band, values in enumerate(pixels):
            values = values - np.float64(self._centre[band])
            self._sums[:, band] += np.bincount(classes, values, size)
            self._squares[:, band] += np.bincount(classes, values**2, size)

    def relative_variance(self) -> float | None:
        """The share of the classified pixels' variance that lies between the classes, over all bands."""
        counts, sums = self.counts[1:], self._sums[1:]
        overall = np.square(sums.sum(0)).sum() / max(1, counts.sum())
        total = self._squares[1:].sum() - overall
        between = (np.square(sums).sum(1) / np.maximum(1, counts)).sum() - overall
        return float(between / total) if total > 0 else None
