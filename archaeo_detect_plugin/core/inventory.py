"""The user's known sites, as plain values."""

import base64
import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

BACKGROUND_CLASS = "background"
IGNORE_CLASS = "ignore"
ONLY_CLASS = "site"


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


def class_key(name: str) -> str:
    """Names with the same key are one class: `Bomb crater` is `bomb_crater`."""
    return name.casefold().replace("_", " ")


def spellings(names: Iterable[str]) -> dict[str, str]:
    """One name for each key: the user's own, or in lower case where they differ."""
    variants = defaultdict(set)
    for name in names:
        variants[class_key(name)].add(name)
    return {
        key: min(found) if len(found) == 1 else min(found).lower() for key, found in sorted(variants.items())
    }


def place_id(*place: int) -> str:
    """A short name that is the same for the same place. It starts with a letter, for spreadsheets."""
    digest = hashlib.sha256(repr(place).encode()).digest()
    text = base64.b32encode(bytes([digest[0] & 0x7F]) + digest[1:]).decode()
    return f"{text[:5]}-{text[5:10]}"


def listed(labels: Sequence[str]) -> str:
    """The first few, for a message."""
    return ", ".join(labels[:5]) + (f" and {len(labels) - 5} more" if len(labels) > 5 else "")
