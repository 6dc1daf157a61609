"""Class names that may be mistyped: a rare one that differs by a letter from a common one."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from .errors import UserError
from .inventory import IGNORE_CLASS, class_key, listed, spellings, unaccented

_TIMES_AS_COMMON = 3
_SHORTEST_NAME = 3
_UNREADABLE = "\ufffd"


def check_spelling(
    names: Sequence[str], labels: Sequence[str], source: str, wanted: Collection[str] = ()
) -> list[str]:
    """Refuses a slip of the finger, and returns warnings about names that may be words of their own.

    `wanted` are the keys of the classes that matter, if not all do.
    """
    keys = {name: class_key(name) for name in set(names)}
    counts, spelt, doubts = Counter(keys[name] for name in names), spellings(names), []

    def entries(key: str) -> str:
        where = listed([label for label, name in zip(labels, names, strict=True) if keys[name] == key])
        return f"{source} has the class “{spelt[key]}” ({where})"

    for key in counts:
        if _UNREADABLE in key and (not wanted or fnmatch.filter(wanted, key.replace(_UNREADABLE, "?"))):
            raise UserError(
                f"{entries(key)}, whose letters cannot all be read. Add the file to QGIS and set its "
                "encoding under Layer Properties, Source; or save it as UTF-8."
            )
    for rare, common in _alike(counts):
        matters = not wanted or rare in wanted or common in wanted
        if not matters or _codes(spelt[rare]) != _codes(spelt[common]):
            continue
        found = f"{entries(rare)} beside {counts[common]} entries of “{spelt[common]}”."
        if _is_slip(rare, common):
            raise UserError(
                f"{found} Correct the spelling or, for another kind of site, choose a less similar name."
            )
        doubts.append(
            f"{found} It counts as a class of its own. If it is a misspelling, correct it; for doubtful "
            f"sites, use the class “{IGNORE_CLASS}”."
        )
    return doubts


def _alike(counts: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Each rare key, with the common one that it nearly is."""
    # Two names differ by a letter if they are the same with at most one dropped from each.
    common_by_form: dict[str, Counter[str]] = defaultdict(Counter)
    for key, count in counts.items():
        if count >= _TIMES_AS_COMMON and len(key) >= _SHORTEST_NAME:
            for form in _shortened(key):
                common_by_form[form][key] = count
    for rare, count in counts.items():
        alike: Counter[str] = Counter()
        for form in _shortened(rare):
            alike |= common_by_form.get(form, Counter())
        for common, common_count in alike.most_common(1):
            if common_count >= _TIMES_AS_COMMON * count:
                yield rare, common


def _shortened(key: str) -> list[str]:
    plain = unaccented(key)
    return [plain[:index] + plain[index + 1 :] for index in range(len(plain) + 1)]


def _is_slip(rare: str, common: str) -> bool:
    """A letter inside the name is dropped, doubled or out of turn, an accent is lost, or it is a plural."""
    rare, common = unaccented(rare), unaccented(common)
    slips = {common, common + "s", common.removesuffix("s")}
    if len(common) == _SHORTEST_NAME:  # it may be an abbreviation
        return rare in slips
    # Not the ends, which tell `ridge` from `bridge`, and `grave` from `gravel`.
    for index in range(1, len(common) - 1):
        before, letter, after = common[:index], common[index], common[index + 1 :]
        if letter != after:
            slips |= {
                before + after,
                before + letter + letter + after,
                before + after[0] + letter + after[1:],
            }
    return rare in slips


def _codes(name: str) -> list[str]:
    """What tells `type 1` from `type 2`, `phase II` from `phase III`, and `type A` from `type B`."""
    return re.findall(r"\d+|\b(?:[ivx]+|\w)\b", name.lower())
