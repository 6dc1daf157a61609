"""The ground around every cell of a piece of terrain."""

from functools import cached_property

import numpy as np

from .arrays import Array, ArrayOperations, has_gaps
from .gradient import gradient


class Surroundings:
    """`heights` is (rows, columns) with `radius + 1` cells of context on every side.

    Where a line of sight leaves the data, the ground is taken to go on at the mean slope around. So
    a hillside looks the same beside a hole or an edge as anywhere else.
    """

    def __init__(self, heights: Array, radius: int, operations: ArrayOperations) -> None:
        self._heights, self.radius = heights, radius
        self.operations, self.library = operations, operations.library
        self._gaps = has_gaps(heights)
        self._within_radius = heights[1:-1, 1:-1]
        self.centre = self._at(heights, 0, 0)

    def filled(self, down: int, right: int) -> Array:
        """The heights at an offset from each cell."""
        if not self._gaps:
            return self._at(self._heights, down, right)
        east, south = self._mean_slope
        known, missing = (self._at(plane, down, right) for plane in self._known_and_missing)
        guess = self.operations.add_scaled(self.centre, east, right)
        self.operations.add_scaled(guess, south, down, out=guess)
        return self.operations.add_product(known, guess, missing, out=guess)

    def gradient(self) -> tuple[Array, Array]:
        """The rise over one cell, eastwards and southwards."""
        margin = slice(self.radius, -self.radius)
        east, south = gradient(self._heights[margin, margin], self.operations)
        return east[1:-1, 1:-1], south[1:-1, 1:-1]

    def above_mean(self) -> Array:
        """Each height less the mean of the square around it."""
        heights = self._within_radius
        mean = self._square_mean(heights)
        if self._gaps:
            # The cells with data lie off centre, and so uphill or downhill.
            rows, columns = np.ogrid[: heights.shape[0], : heights.shape[1]]
            margin = slice(self.radius, -self.radius)
            for rise, place in zip(self._mean_slope, (columns, rows), strict=True):
                places = heights * 0 + self.operations.converted(place, like=heights)  # NaN for nodata
                mean -= rise * (self._square_mean(places) - places[margin, margin])
        return self.centre - mean

    def _at(self, plane: Array, down: int, right: int) -> Array:
        margin, (rows, columns) = self.radius + 1, plane.shape
        return plane[margin + down : rows - margin + down, margin + right : columns - margin + right]

    @cached_property
    def _known_and_missing(self) -> tuple[Array, Array]:
        """For choosing by arithmetic, which is several times as quick as `where`."""
        missing = self.operations.converted(self.library.isnan(self._heights), like=self._heights)
        return self.library.nan_to_num(self._heights), missing

    @cached_property
    def _mean_slope(self) -> tuple[Array, Array]:
        east = self._square_mean(self._heights[1:-1, 2:] - self._within_radius)
        south = self._square_mean(self._heights[2:, 1:-1] - self._within_radius)
        # They are added to the heights many times over, which is quickest if both lie row by row.
        east, south = self.operations.copy(east), self.operations.copy(south)
        return self.library.nan_to_num(east), self.library.nan_to_num(south)

    def _square_mean(self, values: Array) -> Array:
        """`values` has `radius` cells of context."""
        if self._gaps:
            counts = self._square_sums(~self.library.isnan(values))
            mean = self._square_sums(self.library.nan_to_num(values)) / counts
        else:
            mean = self._square_sums(values) / (2 * self.radius + 1) ** 2
        return self.operations.converted(mean, like=values)

    def _square_sums(self, values: Array) -> Array:
        # Running sums need float64, and are quicker along rows than down columns.
        across = self._sums_along_rows(self.operations.as_float64(values))
        return self._sums_along_rows(self.operations.copy(across.T)).T

    def _sums_along_rows(self, values: Array) -> Array:
        side, running = 2 * self.radius + 1, values.cumsum(1)
        sums = self.library.empty_like(running[:, side - 1 :])
        sums[:, 0] = running[:, side - 1]
        self.library.subtract(running[:, side:], running[:, :-side], out=sums[:, 1:])
        return sums
