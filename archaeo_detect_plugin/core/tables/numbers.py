"""Numbers as spreadsheets write them in any country."""

import math
import re
from collections.abc import Sequence

from ..errors import UserError
from ..inventory import tidy_class

_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<mark>[., '’])\d{3}(?:(?P=mark)\d{3})*(?P<fraction>(?!(?P=mark))[.,]\d*)?"
)


def is_number(text: str) -> bool:
    return bool(_GROUPED.fullmatch(text) or re.fullmatch(r"[+-]?\d+(?:[.,]\d*)?", text))


def decimal_mark(cells: Sequence[object]) -> str:
    """The decimal mark that the unambiguous numbers among these use, or nothing."""
    marks = set()
    for text in (cell.strip() for cell in cells if isinstance(cell, str)):
        grouped = _GROUPED.fullmatch(text)
        plain = re.fullmatch(r"[+-]?\d+([.,])\d+", text)
        if plain and not grouped:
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
                f"{where}: in “{text}”, it is unclear whether the separator marks thousands or decimals. "
                "Save the numbers without thousands separators, and with more or fewer than three decimals."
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
