"""Noticing that a picture is lit from one side, as a hillshade is. Such a picture must not be turned."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ...core.grid import Bounds, Grid
from ...core.inventory import BACKGROUND_CLASS, IGNORE_CLASS
from ...geo.raster.resampling import covering, grid_over
from ...geo.raster.source import Source
from ...geo.vector.labels import Label, footprint, window_of

# Hillshades of 15 terrains gave 2.1 to 54, and 17 photographs, maps and relief models 1.1 to 1.6.
_LEAST_DEPTH = 1.9
_DIRECTIONS, _WAVE_CELLS = 12, (4, 16)
_LEAST_SQUARES, _LEAST_SIDE_CELLS = 4, 48
# Objects whose bright sides point anywhere agree by about one over the root of their number.
_LEAST_AGREEMENT, _LEAST_EVIDENCE = 0.45, 4
_MOST_LABELS, _MOST_SIDE_CELLS = 60, 256


def metre_grid(source: Source, area: Bounds | None) -> Grid:
    """Labels are measured on this, before the model's cell size is known."""
    grid, _ = grid_over(source.bounds, source.transform, source.metres_per_unit, 1)
    window = grid.covering(area).clipped(grid.window) if area else grid.window
    return Grid(*grid.position(window.top, window.left), grid.cell_width, grid.cell_height, *window.shape)


def is_lit(sources: Sequence[Source], grids: Sequence[Grid], labels: Sequence[Sequence[Label]]) -> bool:
    """`labels` lie on `grids`, whose cells are metres. Taking a picture for lit only costs some accuracy."""
    if np.median([_blind_direction_depth(source) for source in sources]) > _LEAST_DEPTH:
        return True
    return _sites_have_a_bright_side(sources, grids, labels)


def _blind_direction_depth(source: Source) -> float:
    """How many times weaker the picture's waves are in their weakest direction than in a usual one.

    Shading hides whatever runs along the light. A photograph or a map hides no direction all over.
    """
    squares = source.sample[np.isfinite(source.sample).all((1, 2, 3))]
    squares = squares[np.ptp(squares, axis=(2, 3)).all(1)]
    rows, columns = squares.shape[2:]
    if len(squares) < _LEAST_SQUARES or min(rows, columns) < _LEAST_SIDE_CELLS:
        return 1
    faded = (squares - squares.mean((2, 3), keepdims=True)) * np.outer(np.hanning(rows), np.hanning(columns))
    strength = np.log(np.abs(np.fft.fft2(faded)) ** 2 + 1e-30).mean(0)
    waves = np.fft.fftfreq(columns) + 1j * np.fft.fftfreq(rows)[:, None]
    in_range = (np.abs(waves) > 1 / _WAVE_CELLS[1]) & (np.abs(waves) < 1 / _WAVE_CELLS[0])
    directions = np.round(np.angle(waves) / np.pi * _DIRECTIONS) % _DIRECTIONS
    means = np.array([strength[:, in_range & (directions == index)].mean(1) for index in range(_DIRECTIONS)])
    return float(np.exp(np.median(means, 0) - means.min(0)).max())


def _sites_have_a_bright_side(
    sources: Sequence[Source], grids: Sequence[Grid], labels: Sequence[Sequence[Label]]
) -> bool:
    """This also finds light from several sides, and the shadows in a photograph."""
    by_class = defaultdict(list)
    for source, grid, found in zip(sources, grids, labels, strict=True):
        for label in found:
            if label.key not in (BACKGROUND_CLASS, IGNORE_CLASS):
                by_class[label.key].append((source, grid, label))
    for members in by_class.values():
        sides = [_bright_side(*member) for member in members[:: len(members) // _MOST_LABELS + 1]]
        directions = [side for side in sides if side is not None]
        agreement = np.abs(np.mean(directions, 0)).max() if directions else 0
        if agreement > _LEAST_AGREEMENT and len(directions) * agreement**2 > _LEAST_EVIDENCE:
            return True
    return False


def _bright_side(source: Source, grid: Grid, label: Label) -> np.ndarray | None:
    """For each band, as a complex number: 1 long where the object is light on one side and dark opposite."""
    window = covering(source.transform, grid.bounds(window_of(footprint(label, 1)))).grown(1)
    if max(window.shape) > _MOST_SIDE_CELLS or np.isnan(values := source.read(window)).any():
        return None
    south, east = np.meshgrid(*(np.linspace(-1, 1, side) for side in window.shape), indexing="ij")
    offsets = east + 1j * south
    pull = ((values - values.mean((1, 2), keepdims=True)) * offsets).sum((1, 2))
    # What a plain slope of brightness with the same contrast would give.
    most = values.std((1, 2)) * east.std() * east.size
    return pull / np.maximum(np.abs(pull), 0.2 * most + 1e-30)
