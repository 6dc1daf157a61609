"""Finding the coordinates in a table as a spreadsheet saves it."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..errors import UserError
from ..inventory import listed, tidy_class
from .column_titles import Columns, axis_columns, is_minutes, may_hold_both, puts_x_first
from .coordinates import halves
from .grid_references import grid_square
from .positions import DEGREES, Cell, Position, positions_of_both, positions_of_pairs, positions_of_references
from .stray_rows import Places, ends_with_totals, swapped_rows, zero_rows

_TITLE_ROWS, _SAMPLE_ROWS = 20, 1000
Rows = Sequence[Sequence[object]]


class Table(NamedTuple):
    """`rows` are those with a place; each has its number in the file, its x and y, and its cells.

    `crs` is empty where the table does not tell. `squares_m` has the width of each row's grid reference.
    """

    header: list[str]
    rows: list[tuple[int, float, float, list[object]]]
    crs: str
    unplaced: list[int]
    swapped: list[int]
    squares_m: dict[int, int]


class _Layout(NamedTuple):
    """Where one column holds whole positions, it is both x and y."""

    header_row: int
    columns: Columns


def csv_rows(text: str) -> list[list[str]]:
    """CSV text, cut by the delimiter under which it has the widest header. Empty if it has none."""
    widths = {}
    for delimiter in ";\t|,":
        rows = _cut(text, delimiter, _SAMPLE_ROWS)
        if layout := next(_layouts(rows), None):
            widths[delimiter] = sum(map(bool, rows[layout.header_row]))
    return _cut(text, max(widths, key=lambda delimiter: widths[delimiter])) if widths else []


def _cut(text: str, delimiter: str, most_rows: int | None = None) -> list[list[str]]:
    """All rows get the same length."""
    try:
        rows = list(islice(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter), most_rows))
    except csv.Error:  # a quote that is never closed
        return []
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]


def has_coordinates(rows: Iterable[Sequence[object]]) -> bool:
    return any(_layouts(list(islice(rows, _SAMPLE_ROWS))))


def read_table(rows: Rows, name: str) -> Table:
    """`rows` start at the file's first row, which may be a title above the header."""
    for layout in _layouts(rows):
        table = _placed(rows, layout, name)
        if table.rows or not table.unplaced:
            return table
    raise UserError(
        f"{name} has no shapes, and no filled columns named x and y, easting and northing, longitude and "
        "latitude, coordinates, or grid reference. Rename its columns, and save a CSV file as UTF-8; or add "
        "it to QGIS as a delimited text layer first."
    )


def _layouts(rows: Rows) -> Iterator[_Layout]:
    """The likeliest first."""
    headers = [[tidy_class(cell) for cell in row] for row in rows[:_TITLE_ROWS]]
    for start, titles in enumerate(headers):
        for columns in axis_columns(titles):
            texts = _filled(rows, start, columns.x) + _filled(rows, start, columns.y)
            are_words = bool(texts) and not _has_digits("".join(texts))
            if not are_words and (not columns.may_be_sizes or _are_degrees(texts)):
                yield _Layout(start, columns)
    for start, titles in enumerate(headers):
        for column, title in enumerate(titles):
            if may_hold_both(title) and _are_positions(_filled(rows, start, column)):
                yield _Layout(start, Columns(column, column, in_degrees=False))


def _filled(rows: Rows, header_row: int, column: int) -> list[str]:
    """A column's first cells."""
    texts = (tidy_class(row[column]) for row in rows[header_row + 1 : header_row + _SAMPLE_ROWS])
    return [text for text in texts if text]


def _has_digits(text: str) -> bool:
    return any(map(str.isdigit, text))


def _are_degrees(texts: list[str]) -> bool:
    """No monument is measured to the millimetre."""
    precise = [text for text in texts if "°" in text or len(text.replace(",", ".").partition(".")[2]) > 2]
    return len(precise) > len(texts) / 2


def _are_positions(texts: list[str]) -> bool:
    readable = [bool(grid_square(text) or halves(text)) for text in texts]
    if not texts or (may_hold_both(texts[0]) and not readable[0]):  # the real header is still to come
        return False
    return sum(readable) >= len(texts) / 2


def _placed(rows: Rows, layout: _Layout, name: str) -> Table:
    header, columns = [tidy_class(cell) for cell in rows[layout.header_row]], layout.columns
    filled, unplaced = _rows_with_coordinates(rows, layout, header)
    positions, crs = _positions(filled, header, columns, name)
    places = {number: position[:2] for number, position in zip(filled, positions, strict=True)}
    in_degrees = crs == DEGREES
    no_sites = set(zero_rows(places, in_degrees))
    if ends_with_totals(places, filled, in_degrees):
        no_sites.add(max(places))
    places = {number: place for number, place in places.items() if number not in no_sites}
    swapped = swapped_rows(places, in_degrees)
    for number in swapped:
        places[number] = places[number][::-1]
    if in_degrees:
        _check_degrees(places, header, name)
    return Table(
        header,
        [(number, x, y, filled[number]) for number, (x, y) in places.items()],
        crs,
        sorted([*unplaced, *no_sites]),
        swapped,
        {number: at.square_m for number, at in zip(filled, positions, strict=True) if at.square_m},
    )


def _rows_with_coordinates(
    rows: Rows, layout: _Layout, header: list[str]
) -> tuple[dict[int, list[object]], list[int]]:
    """By their numbers in the file; and the numbers of the other rows that hold anything."""
    filled: dict[int, list[object]] = {}
    others = []
    for number, row in enumerate(rows[layout.header_row + 1 :], layout.header_row + 2):
        texts = [tidy_class(cell) for cell in row]
        if not any(texts) or texts == header:
            continue
        coordinates = texts[layout.columns.x] + texts[layout.columns.y]
        gives_units = number == layout.header_row + 2 and not _has_digits(coordinates)
        if coordinates and not gives_units:
            filled[number] = list(row)
        else:
            others.append(number)
    return filled, others


def _check_degrees(places: Places, header: list[str], name: str) -> None:
    if places and any(map(is_minutes, header)) and all(y % 1 == 0 for _, y in places.values()):
        raise UserError(
            f"{name} has degrees and minutes in columns of their own ({listed(header)}). Put each "
            "coordinate into one cell, as in 51 41 08.8 N."
        )
    for number, (x, y) in places.items():
        if abs(x) > 360 or abs(y) > 90:
            raise UserError(
                f"{name}, row {number}: there is no place at latitude {y:.10g} and longitude {x:.10g}. "
                "Correct it."
            )


def _positions(
    rows: dict[int, list[object]], header: list[str], columns: Columns, name: str
) -> tuple[list[Position], str]:
    """With their CRS, if the cells or their titles tell it."""
    xs, ys = (
        [Cell(row[column], f"{name}, row {number}, column {header[column]}") for number, row in rows.items()]
        for column in (columns.x, columns.y)
    )
    if columns.x != columns.y:
        titles = header[columns.x], header[columns.y]
        return positions_of_pairs(list(zip(xs, ys, strict=True)), columns.in_degrees, titles)
    if any(grid_square(tidy_class(cell.value)) for cell in xs):
        return positions_of_references(xs)
    return positions_of_both(xs, puts_x_first(header[columns.x]))
