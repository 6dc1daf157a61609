"""What a person has said of a detection. Layers store these words, so they must stay as they are."""

from collections.abc import Iterable

from .inventory import BACKGROUND_CLASS, IGNORE_CLASS, tidy_class

VERDICT_FIELD, NOTE_FIELD, PRIORITY_FIELD = "verdict", "note", "priority"
ACCEPTED, REJECTED, UNSURE = VERDICTS = "accepted", "rejected", "unsure"
# As people type them into the table, or on a phone.
_SPELLINGS = {
    **dict.fromkeys((ACCEPTED, "accept", "yes", "confirmed"), ACCEPTED),
    **dict.fromkeys((REJECTED, "reject", "no"), REJECTED),
    **dict.fromkeys((UNSURE, "maybe", "?"), UNSURE),
}


def verdict_of(value: object) -> str:
    """One of VERDICTS, or else the text as it is: empty for none."""
    text = tidy_class(value)
    return _SPELLINGS.get(text.casefold(), text)


def are_verdicts(values: Iterable[object]) -> bool:
    """An inventory may have a field of the same name that means something else."""
    return any(verdict_of(value) in VERDICTS for value in values)


def are_priorities(values: Iterable[object]) -> bool:
    """Someone may have a field of the same name, with words or grades in it. None stands for empty."""
    return all(value is None or (isinstance(value, float) and 0 <= value <= 1) for value in values)


def taught_class(class_name: str, verdict: str) -> str:
    return {ACCEPTED: class_name, REJECTED: BACKGROUND_CLASS}.get(verdict, IGNORE_CLASS)
