"""Comparing two classifications of one image."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import UserError
from ...core.inventory import class_key
from ...core.pixel_scores import ClassMoments
from ...core.progress import Progress
from ...geo.raster.class_rasters import MOST_CLASS_NUMBER, ClassReader
from ...geo.raster.source import RasterInput
from ...geo.raster.spectra import spectral_blocks, spectral_reader


@dataclass(frozen=True)
class Comparison:
    """`confusion` has the first map in rows and the second in columns. Class 0 is unclassified."""

    titles: tuple[str, ...]
    names: list[str]
    confusion: np.ndarray
    relative_variances: tuple[float | None, ...]

    @property
    def unclassified(self) -> tuple[int, int]:
        return int(self.confusion[0].sum()), int(self.confusion[:, 0].sum())


def compare_classes(
    image: RasterInput, bands: Sequence[int], maps: Sequence[RasterInput], progress: Progress
) -> Comparison:
    """Over the image's pixels that both maps cover."""
    reader = spectral_reader(image, bands, progress)
    readers = [ClassReader(raster, reader.grid, reader.source.crs) for raster in maps]
    size, blocks = MOST_CLASS_NUMBER + 1, spectral_blocks(reader)
    centre = np.nan_to_num(np.fmax.reduce(reader.source.sample, (0, 2, 3)))
    moments, pairs = [ClassMoments(size, centre) for _ in maps], np.zeros(size**2, np.int64)
    for done, block in enumerate(blocks, 1):
        values, (first, second) = reader.read(block), (classes.read(block) for classes in readers)
        shared = np.isfinite(values[0]) & (first >= 0) & (second >= 0)
        for sums, classes in zip(moments, (first, second), strict=True):
            sums.add(classes[shared], values[:, shared])
        pairs += np.bincount(first[shared] * size + second[shared], minlength=size**2)
        progress.advance(done / len(blocks))
    if not pairs.any():
        raise UserError(
            f"The two class rasters share no pixel of {image.name}. Check that all three cover the same area."
        )
    names, confusion = _matched(pairs.reshape(size, size), readers, progress)
    variances = tuple(sums.relative_variance() for sums in moments)
    return Comparison(tuple(raster.name for raster in maps), names, confusion, variances)


def _matched(
    pairs: np.ndarray, readers: Sequence[ClassReader], progress: Progress
) -> tuple[list[str], np.ndarray]:
    """By name where both files name their classes, since two models may number them differently."""
    # A class that is named by a code is that number in a file without names.
    all_names = [name for reader in readers for name in reader.names.values()]
    by_name = all(reader.names for reader in readers) or all(map(str.isdecimal, all_names))
    if not by_name:
        progress.warn("Only one raster names its classes, so they are matched by their numbers.")
    names, places = {"": "unclassified"}, np.zeros((2, len(pairs)), int)
    for side, reader in enumerate(readers):
        for number in (np.flatnonzero(pairs.sum(1 - side)[1:]) + 1).tolist():
            name = reader.names.get(number, str(number)) if by_name else str(number)
            names.setdefault(class_key(name), name)
            places[side, number] = list(names).index(class_key(name))
    if not (set(places[0]) & set(places[1])) - {0}:
        progress.warn("The two rasters have no class in common, so kappa means nothing.")
    confusion = np.zeros((len(names),) * 2, np.int64)
    np.add.at(confusion, (places[0][:, None], places[1]), pairs)
    return list(names.values()), confusion
