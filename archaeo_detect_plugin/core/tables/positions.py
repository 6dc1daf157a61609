"""From a table's coordinate cells to positions, and the CRS that the cells tell of."""

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import UserError
from ..inventory import tidy_class
from .column_titles import direction_in
from .coordinates import EAST_OR_WEST, Coordinate, halves, parse_coordinate
from .grid_references import grid_square
from .numbers import decimal_mark

DEGREES = "EPSG:4326"


class Cell(NamedTuple):
    """`where` names it to the user."""

    value: object
    where: str

    def error(self, problem: str) -> UserError:
        return UserError(f"{self.where}: “{tidy_class(self.value)}” {problem}")


class Position(NamedTuple):
    """A grid reference gives the middle of a square that is `square_m` wide."""

    x: float
    y: float
    square_m: int = 0


def positions_of_references(cells: Sequence[Cell]) -> tuple[list[Position], str]:
    positions, crs = [], ""
    for cell in cells:
        square = grid_square(tidy_class(cell.value))
        if square is None:
            raise cell.error(
                "is not a grid reference. Give the letters, then 4, 6, 8 or 10 figures, as in SU 1025 6997."
            )
        if crs and square.crs != crs:
            raise cell.error(
                "is on another grid than the rows above. British references have two letters, and Irish one."
            )
        positions.append(Position(square.x, square.y, square.width_m))
        crs = square.crs
    return positions, crs


def positions_of_both(cells: Sequence[Cell], x_first: bool) -> tuple[list[Position], str]:
    """Each cell holds two coordinates. Degrees have the latitude first, unless `x_first`."""
    pairs, small = [], 0
    for cell in cells:
        text = tidy_class(cell.value)
        parts = halves(text)
        if parts is None:
            raise cell.error("is not two coordinates. Correct it, with a semicolon between the two.")
        first, second = (Cell(part, cell.where) for part in parts)
        is_small = all(abs(parse_coordinate(part, cell.where, "any").size) <= 180 for part in parts)
        is_latitude_first = is_small and not x_first and not text.upper().startswith("POINT")
        pairs.append((second, first) if is_latitude_first else (first, second))
        if is_small:
            small += 1
    return positions_of_pairs(pairs, in_degrees=small > len(cells) / 2)


def positions_of_pairs(
    pairs: Sequence[tuple[Cell, Cell]], in_degrees: bool, titles: tuple[str, str] = ("", "")
) -> tuple[list[Position], str]:
    """`in_degrees` is what the titles say. Metres under such titles are still read as metres."""
    mark = decimal_mark([cell.value for pair in pairs for cell in pair]) or ("any" if in_degrees else "")
    parsed = [
        (parse_coordinate(x.value, x.where, mark), parse_coordinate(y.value, y.where, mark)) for x, y in pairs
    ]
    looks_like_degrees = sum(_may_be_degrees(x, y, in_degrees) for x, y in parsed)
    in_degrees = looks_like_degrees >= len(parsed) / 2 and (in_degrees or looks_like_degrees > 0)
    meaning_of_o = _meaning_of_o(titles[0]) if in_degrees else "E"
    usual_x, usual_y = (direction_in(title) if in_degrees else "" for title in titles)
    positions = []
    for cells, (x, y) in zip(pairs, parsed, strict=True):
        for cell, coordinate in zip(cells, (x, y), strict=True):
            if coordinate.direction == EAST_OR_WEST and not meaning_of_o:
                raise cell.error(
                    "has an O, which is east in German (Ost) and west in Spanish (Oeste). Write E or W."
                )
        if _is_northing(x) or _is_easting(y):
            x, y = y, x
        if _is_northing(x) or _is_easting(y):
            raise cells[0].error(
                "and the other coordinate are both latitudes or both longitudes. One needs N or S, the "
                "other E or W."
            )
        east = x.direction.replace(EAST_OR_WEST, meaning_of_o) or usual_x
        positions.append(Position(_signed(x, east), _signed(y, y.direction or usual_y)))
    return positions, DEGREES if in_degrees else ""


def _may_be_degrees(x: Coordinate, y: Coordinate, by_title: bool) -> bool:
    has_directions = bool(x.direction and y.direction)
    is_small = max(abs(x.size), abs(y.size)) <= 360
    return x.is_angle or y.is_angle or (is_small and (by_title or has_directions))


def _meaning_of_o(title: str) -> str:
    """East under a German or Dutch title, and otherwise unknown."""
    return "E" if any(word in title.lower() for word in ("länge", "laenge", "lengte")) else ""


def _is_northing(coordinate: Coordinate) -> bool:
    return coordinate.direction in ("N", "S")


def _is_easting(coordinate: Coordinate) -> bool:
    return coordinate.direction in ("E", "W", EAST_OR_WEST)


def _signed(coordinate: Coordinate, direction: str) -> float:
    return -abs(coordinate.size) if direction in ("S", "W") else coordinate.size
