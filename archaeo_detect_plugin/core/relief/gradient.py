"""The rise of the ground over one cell. Stored models depend on these values to the last bit."""

from .arrays import Array, ArrayOperations, has_gaps


def gradient(heights: Array, operations: ArrayOperations) -> tuple[Array, Array]:
    """Eastwards and southwards: by central differences, and one-sided beside nodata and edges."""
    gaps = has_gaps(heights)
    east = _rise_along_rows(heights, gaps, operations)
    south = _rise_along_rows(heights.swapaxes(-1, -2), gaps, operations).swapaxes(-1, -2)
    return east, south


def _rise_along_rows(heights: Array, gaps: bool, operations: ArrayOperations) -> Array:
    library = operations.library
    rise = library.empty_like(heights)
    library.subtract(heights[..., 2:], heights[..., :-2], out=rise[..., 1:-1])
    rise *= 0.5
    rise[..., 0] = heights[..., 1] - heights[..., 0]
    rise[..., -1] = heights[..., -1] - heights[..., -2]
    if not gaps:
        return rise
    # Beside nodata, at most one of the steps to a cell's two neighbours is known.
    steps = library.nan_to_num(heights[..., 1:] - heights[..., :-1])
    one_sided = library.empty_like(heights)
    library.add(steps[..., 1:], steps[..., :-1], out=one_sided[..., 1:-1])
    one_sided[..., 0], one_sided[..., -1] = steps[..., 0], steps[..., -1]
    return library.where(library.isnan(rise), one_sided, rise)
