"""One coordinate or two, as people type them into a cell."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import UserError
from ..inventory import tidy_class
from .numbers import is_number, parse_number

# O is east in German and Dutch, and west in French, Italian, Portuguese and Spanish.
EAST_OR_WEST = "O"
_DIRECTIONS = {
    word: direction
    for direction, words in {
        "N": "n north nord norte noord",
        "S": "s south sud süd sur sul syd z zuid",
        "E": "e east est este l leste ost oost ö öst ø øst",
        "W": "w west oeste ouest ovest v vest väst",
        EAST_OR_WEST: "o",
    }.items()
    for word in words.split()
}
_WORDS = "|".join(sorted(_DIRECTIONS, key=len, reverse=True))
_DIRECTED = re.compile(
    rf"(?:(?P<before>{_WORDS})[.:]? ?)?(?P<size>[-+\d].*?)(?: ?(?P<after>{_WORDS})\.?)?", re.IGNORECASE
)
_PART = r"\d+(?:[.,]\d+)?"
# U+FFFD is what is left of any of these signs in a file that is not UTF-8.
_DEGREE, _MINUTE, _SECOND = (
    r"(?:deg|[°º˚*do\ufffd])",
    r"['′’‘´`ʹʼm\ufffd]",
    r"""(?:['′’´]{2}|["″”“ʺs\ufffd])""",
)
_ANGLE = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<degrees>{_PART})(?: ?{_DEGREE})?"
    rf"(?:(?:(?<!\d) ?|[ :-])(?P<minutes>{_PART})(?: ?{_MINUTE})?"
    rf"(?:(?:(?<!\d) ?|[ :-])(?P<seconds>{_PART})(?: ?{_SECOND})?)?)?"
)
# In order: a comma may also be a decimal mark, and a space may part degrees from minutes.
_BETWEEN_TWO = (r" ?[;/|] ?", r" ?, ", r" ", r",", r"(?<=[NSEWO])(?=\d)|(?<=\S)(?=[NSEWO]\d)")
_LONGEST_PAIR = 80


class Coordinate(NamedTuple):
    """`direction` is N, S, E, W, EAST_OR_WEST or empty, and is not yet part of `size`."""

    size: float
    direction: str
    is_angle: bool


def direction_of(word: str) -> str:
    return _DIRECTIONS.get(word.lower(), "")


def parse_coordinate(value: object, where: str, mark: str) -> Coordinate:
    """A number, or degrees with minutes and seconds. `mark` is as for `parse_number`."""
    if isinstance(value, int | float):
        return Coordinate(parse_number(value, where), "", False)
    size, direction = _without_direction(tidy_class(value))
    angle = _ANGLE.fullmatch(size)
    if angle and not is_number(size):
        return Coordinate(_degrees(angle, f"{where}: “{tidy_class(value)}”"), direction, True)
    if direction and not mark:
        mark = "any"
    return Coordinate(parse_number(size, where, mark), direction, False)


def halves(text: str) -> tuple[str, str] | None:
    """The two coordinates in a cell, if it can be parted in just one way."""
    text = re.sub(r"^(?:POINT ?)?[(\[] ?(.*?) ?[)\]]$", r"\1", text, flags=re.IGNORECASE)
    # 316666,5729419 is two numbers, and 316666,5 is one.
    if len(text) > _LONGEST_PAIR or (is_number(text) and not re.fullmatch(r"\d{5,},\d{5,}", text)):
        return None
    for separator in _BETWEEN_TWO:
        if ways := list(_partings(text, separator)):
            return ways[0] if len(ways) == 1 else None
    return None


def _partings(text: str, separator: str) -> Iterator[tuple[str, str]]:
    for gap in re.finditer(separator, text):
        parts = text[: gap.start()], text[gap.end() :]
        (first, first_direction), (second, second_direction) = map(_without_direction, parts)
        both_numbers = is_number(first) and is_number(second)
        both_angles = _ANGLE.fullmatch(first) and _ANGLE.fullmatch(second)
        if (both_numbers or both_angles) and bool(first_direction) == bool(second_direction):
            yield parts


def _without_direction(text: str) -> tuple[str, str]:
    text = re.sub("[−–]", "-", text).lstrip("'")
    found = _DIRECTED.fullmatch(text)
    if not found or (found["before"] and found["after"]) or re.search(rf"\dm ?{_PART}s$", text):
        return text, ""
    size = found["size"]
    if is_number(in_metres := size.removesuffix("m").strip()):
        size = in_metres
    return size, direction_of(found["before"] or found["after"] or "")


def _degrees(angle: re.Match[str], what: str) -> float:
    texts = [text for text in angle.group("degrees", "minutes", "seconds") if text]
    parts = [float(text.replace(",", ".")) for text in texts]
    # Programs that round write 59.999 seconds as 60.
    if not all(text.isdecimal() for text in texts[:-1]) or any(part > 60 for part in parts[1:]):
        raise UserError(
            f"{what} is not an angle. Minutes and seconds go up to 60, and only the last part has decimals."
        )
    size = sum(part / 60**place for place, part in enumerate(parts))
    return -size if angle["sign"] == "-" else size
