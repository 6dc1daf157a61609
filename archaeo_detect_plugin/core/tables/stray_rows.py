"""Rows of a table that would be sites far from all the others. Places are given by their row's number."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from ..inventory import tidy_class

Places = Mapping[int, tuple[float, float]]
_BEYOND_A_LOCAL_GRID = 10_000


def ends_with_totals(places: Places, rows: Mapping[int, Sequence[object]], in_degrees: bool) -> bool:
    """A spreadsheet's row of sums, under whatever word."""
    if len(places) < 3:
        return False
    *sites, last = places.values()
    sums = [sum(column) for column in zip(*sites, strict=True)]
    # On a local grid, three sites can lie so by chance. Their rows are filled alike, though.
    filled = [[bool(tidy_class(cell)) for cell in rows[number]] for number in places]
    unlike = in_degrees or filled[-1] not in filled[:-1] or math.hypot(*last) > _BEYOND_A_LOCAL_GRID
    return unlike and math.dist(sums, last) <= 1e-6 * math.hypot(*last)


def zero_rows(places: Places, in_degrees: bool) -> list[int]:
    """Databases export an unknown place as 0, 0. Only on a local grid is that a place."""
    others = [place for place in places.values() if place != (0, 0)]
    is_local = not in_degrees and any(math.hypot(*place) <= _BEYOND_A_LOCAL_GRID for place in others)
    if is_local or not others:
        return []
    return [number for number, place in places.items() if place == (0, 0)]


def swapped_rows(places: Places, in_degrees: bool) -> list[int]:
    """Those that lie far out, and would lie among the others with x and y exchanged."""
    if in_degrees and all(abs(x) <= 90 < abs(y) <= 180 for x, y in places.values()):
        return list(places)
    if len(places) < 5:
        return []
    middle = [median(column) for column in zip(*places.values(), strict=True)]
    spread = median(math.dist(middle, place) for place in places.values())
    return [
        number
        for number, (x, y) in places.items()
        if math.dist(middle, (y, x)) < 5 * spread < math.dist(middle, (x, y)) / 20
    ]
