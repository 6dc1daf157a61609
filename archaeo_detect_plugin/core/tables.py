"""Finding the coordinates in a table as a spreadsheet saves it."""

import csv
import io
import math
import re
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from .errors import UserError
from .inventory import tidy_class

_NAMES = (
    ("x", "y"),
    ("easting", "northing"),
    ("east", "north"),
    ("xcoord", "ycoord"),
    ("coordx", "coordy"),
    ("pointx", "pointy"),
    ("rechtswert", "hochwert"),
    *product(("longitude", "lon", "long", "lng"), ("latitude", "lat")),
    ("e", "n"),
)
_TITLE_ROWS = 20
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<mark>[., '’])\d{3}(?:(?P=mark)\d{3})*(?P<fraction>(?!(?P=mark))[.,]\d*)?"
)


class Table(NamedTuple):
    """`rows` are those with a place; each has its number in the file, its x and y, and its cells."""

    header: list[str]
    rows: list[tuple[int, float, float, list[object]]]
    in_degrees: bool
    unplaced: list[int]


def has_header(rows: Sequence[Sequence[object]]) -> bool:
    return next(_headers(rows), None) is not None


def rows_below_title(text: str) -> list[list[str]]:
    """CSV text, cut by the delimiter under which it has a header. All rows get the same length."""
    for delimiter in ",;\t|":
        rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
        if has_header(rows):
            width = max(map(len, rows))
            return [row + [""] * (width - len(row)) for row in rows]
    return []


def _headers(rows: Sequence[Sequence[object]]) -> Iterator[tuple[int, int, int, bool]]:
    """Each pair of coordinate columns: its row, its x and y, and whether it is in degrees."""
    for start, row in enumerate(rows[:_TITLE_ROWS]):
        keys = [re.sub(r"\(.*|\[.*|[^a-z]", "", tidy_class(cell).lower()) for cell in row]
        for east, north in _NAMES:
            if east in keys and north in keys:
                yield start, keys.index(east), keys.index(north), north.startswith("lat")


def read_table(rows: Sequence[Sequence[object]], name: str) -> Table:
    """`rows` start at the file's first row, which may be a title above the header."""
    for start, x, y, in_degrees in _headers(rows):
        table = _placed([tidy_class(cell) for cell in rows[start]], rows, start + 1, x, y, in_degrees, name)
        if table.rows or not table.unplaced:
            return table
    raise UserError(
        f"{name} has no shapes, and no filled columns named x and y, easting and northing, or longitude and "
        "latitude. Rename its columns, or add it to QGIS as a delimited text layer first."
    )


def _placed(
    header: list[str],
    rows: Sequence[Sequence[object]],
    start: int,
    x: int,
    y: int,
    in_degrees: bool,
    name: str,
) -> Table:
    table = Table(header, [], in_degrees, [])
    mark = decimal_mark([row[column] for row in rows[start:] for column in (x, y)]) or "any" * in_degrees
    for number, row in enumerate(rows[start:], start + 1):
        cells = [tidy_class(cell) for cell in row]
        if not any(cells) or cells == header:
            continue
        if not cells[x] and not cells[y]:
            table.unplaced.append(number)
            continue
        east, north = (
            parse_number(row[column], f"{name}, row {number}, column {header[column]}", mark)
            for column in (x, y)
        )
        table.rows.append((number, east, north, list(row)))
    if _ends_with_totals(table):
        table.unplaced.append(table.rows.pop()[0])
    return table


def _ends_with_totals(table: Table) -> bool:
    """A spreadsheet's row of sums, under whatever word, would be a site far away."""
    if len(table.rows) < 3:
        return False
    *sites, last = [(x, y) for _, x, y, _ in table.rows]
    sums = [sum(column) for column in zip(*sites, strict=True)]
    # On a local grid, three sites can lie so by chance. Their rows are filled alike, though.
    filled = [[bool(tidy_class(cell)) for cell in row[3]] for row in table.rows]
    unlike = filled[-1] not in filled[:-1] or math.hypot(*last) > 10_000
    return unlike and math.dist(sums, last) <= 1e-6 * math.hypot(*last)


def decimal_mark(cells: Sequence[object]) -> str:
    """The decimal mark that the unambiguous numbers among these use, or nothing."""
    marks = set()
    for text in (cell.strip() for cell in cells if isinstance(cell, str)):
        grouped = _GROUPED.fullmatch(text)
        if plain := re.fullmatch(r"[+-]?\d+([.,])\d+", text) if not grouped else None:
            marks.add(plain[1])
        elif grouped and grouped["fraction"]:
            marks.add(grouped["fraction"][0])
        elif grouped and grouped["mark"] in ".," and text.count(grouped["mark"]) > 1:
            marks.add(".,".replace(grouped["mark"], ""))
    return marks.pop() if len(marks) == 1 else ""


def parse_number(value: object, where: str, mark: str = "any") -> float:
    """`mark` is the decimal mark if known, `any` where no number reaches a thousand, or nothing."""
    text = tidy_class(value).replace("−", "-").lstrip("'")
    if isinstance(value, str) and (grouped := _GROUPED.fullmatch(text)):
        separator = grouped["mark"]
        lone = separator in ".," and text.count(separator) == 1 and not grouped["fraction"]
        if lone and not mark:
            raise UserError(
                f"{where}: “{text}” may have thousands or decimals. Save the numbers without thousands "
                "separators, and with other than three decimals."
            )
        if not (lone and mark in (separator, "any")):
            text = text.replace(separator, "")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(
            f"{where}: “{tidy_class(value)}” is not a number. Correct it."
            if text
            else f"{where} is empty. Fill it in."
        )
    return number
