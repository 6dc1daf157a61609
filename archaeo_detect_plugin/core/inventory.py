"""The user's recorded sites, as plain values."""

import base64
import hashlib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .errors import UserError
from .progress import Progress

BACKGROUND_CLASS = "background"
IGNORE_CLASS = "ignore"
ONLY_CLASS = "site"
_WORD = re.compile(r"[^\W\d]{3}")
# With the dashes, quotes and invisible characters that word processors put in.
_STRAY = re.compile(r"""[\s.,;:!*/\\()\[\]'"`´‘’“”„«»…\-\u2010-\u2015\u00ad\u200b-\u200f\ufeff]+""")


class Record(NamedTuple):
    """One feature. `label` names it to the user, and `class_name` is empty where it has none."""

    label: str
    wkb: bytes
    class_name: str = ONLY_CLASS
    radius_m: float | None = None


def tidy_class(value: object) -> str:
    """Any attribute as a class name. A code is the same whether it is stored as 1, 1.0 or "1"."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else " ".join(unicodedata.normalize("NFC", str(value)).split())


def unaccented(text: str) -> str:
    letters = unicodedata.normalize("NFD", text)
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def class_key(name: str) -> str:
    """Names with the same key are one class: `Bomb crater` is `bomb_crater`, and `bomb-crater.` too.

    A question mark is a doubt, and a code's punctuation has meaning: `barrow?` and `1.1` keep theirs.
    """
    key = name.casefold().replace("_", " ")
    if not _WORD.search(key):
        return key.rstrip(".,;: ") or key
    return _STRAY.sub(lambda stray: "." if _parts_digits(stray) else "", key)


def _parts_digits(stray: re.Match[str]) -> bool:
    before, after = stray.string[: stray.start()], stray.string[stray.end() :]
    return before[-1:].isdigit() and after[:1].isdigit()


def spellings(names: Iterable[str]) -> dict[str, str]:
    """One name for each key: the user's own, or where they differ the commonest in lower case."""
    variants: dict[str, Counter[str]] = defaultdict(Counter)
    for name, count in Counter(names).items():
        variants[class_key(name)][name] = count
    return {key: _usual_spelling(counts) for key, counts in sorted(variants.items())}


def _usual_spelling(counts: Counter[str]) -> str:
    def rank(name: str) -> tuple[bool, int, str]:
        has_stray_end = bool(_STRAY.fullmatch(name[:1]) or _STRAY.fullmatch(name[-1:]))
        return has_stray_end, -counts[name], name

    usual = min(counts, key=rank)
    return usual if len(counts) == 1 else usual.lower()


def place_id(*place: int) -> str:
    """A short name that is the same for the same place. It starts with a letter, for spreadsheets."""
    digest = hashlib.sha256(repr(place).encode()).digest()
    text = base64.b32encode(bytes([digest[0] & 0x7F]) + digest[1:]).decode()
    return f"{text[:5]}-{text[5:10]}"


def listed(labels: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(labels[:5]) + (f" and {len(labels) - 5} more" if len(labels) > 5 else "")


def with_unnamed_ignored(records: Sequence[Record], progress: Progress | None) -> list[Record]:
    """A feature without a class marks something, so it is no background; but it cannot teach a class."""
    unnamed = [record.label for record in records if not record.class_name]
    if unnamed and len(unnamed) == len(records):
        raise UserError(
            f"No label has a class ({listed(unnamed)}). Fill in the class field, choose another, or leave "
            "it out."
        )
    if unnamed and progress:
        progress.warn(
            f"These labels have no class, so the places that they mark are not used: {listed(unnamed)}."
        )
    return [record if record.class_name else record._replace(class_name=IGNORE_CLASS) for record in records]
