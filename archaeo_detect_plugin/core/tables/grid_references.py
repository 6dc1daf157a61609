"""British and Irish national grid references, such as SU 1025 6997."""

import re
from typing import NamedTuple

BRITISH_GRID, IRISH_GRID = "EPSG:27700", "EPSG:29903"
# Five rows of five squares, from the north-west. There is no I.
_SQUARES = "ABCDEFGHJKLMNOPQRSTUVWXYZ"  # pragma: allowlist secret
# Registers put "Centred" or "c." before the reference of a large site.
_REFERENCE = re.compile(
    r"(?:CENTRED |C\. ?)?(?P<major>[HJNOST])?(?P<minor>[A-HJ-Z])[ /-]?"
    r"(?P<east>\d+)(?:(?:, |[ ,/-])(?P<north>\d+))?"
)


class GridSquare(NamedTuple):
    """`x` and `y` are its middle."""

    x: float
    y: float
    width_m: int
    crs: str


def grid_square(text: str) -> GridSquare | None:
    """None unless the text is a reference of 4 to 10 figures."""
    found = _REFERENCE.fullmatch(text.upper())
    if not found:
        return None
    east, north = found["east"], found["north"]
    if north is None:
        east, north = east[: len(east) // 2], east[len(east) // 2 :]
    if len(east) != len(north) or not 2 <= len(east) <= 5:
        return None
    x, y = _corner(found["minor"], 100_000)
    if found["major"]:
        (major_x, major_y), (origin_x, origin_y) = _corner(found["major"], 500_000), _corner("S", 500_000)
        x, y = x + major_x - origin_x, y + major_y - origin_y
    width = 10 ** (5 - len(east))
    crs = BRITISH_GRID if found["major"] else IRISH_GRID
    return GridSquare(x + (int(east) + 0.5) * width, y + (int(north) + 0.5) * width, width, crs)


def _corner(letter: str, width: int) -> tuple[int, int]:
    row, column = divmod(_SQUARES.index(letter), 5)
    return column * width, (4 - row) * width
