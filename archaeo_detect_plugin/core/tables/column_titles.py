"""Which columns of a table hold its coordinates, by their titles in the main European languages."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..inventory import unaccented
from .coordinates import direction_of


class _Axes(NamedTuple):
    """Patterns for the titles of x and y, in lower case and without accents."""

    x: str
    y: str
    in_degrees: bool = False


# In order of trust.
_AXES = (
    _Axes("x", "y"),
    _Axes(
        "eastings?|east|ost(?:wert|lig)?|øst|oost|est|este|leste|rechts(?:wert)?|rw|ita|wschod",
        "northings?|north|nord(?:wert|lig)?|norr|noord|norte|hoch(?:wert)?|hw|pohjoinen|polnoc",
    ),
    _Axes(
        "long?|lng|longitud(?:es?|ine|inea|a)?|(?:langen|lengte|lengde|længde)graa?d|pituusaste|долгота",
        "lat|latitud(?:es?|ine|inea|a)?|(?:breiten|breedte|bredde)graa?d|leveysaste|широта",
        in_degrees=True,
    ),
    _Axes("e", "n"),
)
# These are also a monument's length and width, unless the title or the cells tell of degrees.
_LENGTH_AND_WIDTH = _Axes(
    "lange|laenge|lengte|długosc|dlugosc|delka|dlzka|hosszusag|дължина",
    "breite|breedte|szerokosc|sirka|szelesseg|ширина",
    in_degrees=True,
)
_GEOGRAPHIC = r"geo(?:gr[a-z]*?)?|zemepisna|foldrajzi|географска|wgs|gps|dd|dms|deg(?:rees?)?|grad"
# Words that may stand around the name of an axis: what it is, its CRS and its unit.
_QUALIFIER = (
    rf"(?:{_GEOGRAPHIC}|[ck]oo?rd(?:s|inaa?t(?:es?|en?|a|ti|er)?|enadas?|onnees?)?|wsp(?:ołrzedna)?|wert"
    r"|point|pos|site|cent(?:re|er|roid)|utm(?:\d+[ns]?)?|etrs|epsg|gk|rd|os|osgb|bng|ngr|grid|itm|lambert|l\d+"
    r"|lv|sweref|tm|dec(?:imal)?|in|m|met(?:re|er)s?|\d)"
)
_BOTH = re.compile(
    r"[ck]oo?rd|wspołrzed|souradnic|posi[tczç]|locat|locali|ubicac|lage|gps|wgs|lat.*(?:lon|lng)|lon.*lat|geom"
    r"|east.*north|grid|ngr|igr|bng|osgb|^(?:os|xy|yx|wkt|point)$|^(?:os|map|national)?ref"
)


class Columns(NamedTuple):
    """`in_degrees` is what the titles say. Where `may_be_sizes`, only the cells can tell."""

    x: int
    y: int
    in_degrees: bool
    may_be_sizes: bool = False


def axis_columns(titles: Sequence[str]) -> Iterator[Columns]:
    """Each pair of columns that may be x and y, the likeliest first."""
    pairs = []
    for axes in (*_AXES, _LENGTH_AND_WIDTH):
        northings = _named(axes.y, titles)
        for qualifiers, x in _named(axes.x, titles).items():
            # X_UTM goes with Y_UTM, and not with Y_GK.
            if qualifiers in northings:
                may_be_sizes = axes is _LENGTH_AND_WIDTH and not re.search(
                    f"°|{_GEOGRAPHIC}", unaccented(titles[x].lower())
                )
                columns = Columns(x, northings[qualifiers], axes.in_degrees, may_be_sizes)
                pairs.append((may_be_sizes, bool(qualifiers), columns))
    for *_, columns in sorted(pairs, key=lambda pair: pair[:2]):
        yield columns


def may_hold_both(title: str) -> bool:
    """Whether a column may hold whole positions, such as grid references."""
    return bool(_BOTH.search(_key(title)))


def puts_x_first(title: str) -> bool:
    """For degrees in one column, where the latitude usually comes first."""
    return bool(re.search("(?:lon|lng).*lat|xy|wkt|geom", re.sub(r"[\W_]", "", title.lower())))


def direction_in(title: str) -> str:
    """As in `Longitude (°W)`."""
    words = re.findall(r"[^\W\d_]+", title)
    return direction_of(words[-1]) if len(words) > 1 and "/" not in title else ""


def is_minutes(title: str) -> bool:
    return bool(re.search(r"(?:lat|lon)[a-z]*min|^min(?:utes?|uten)?\d*$", _key(title)))


def _named(names: str, titles: Sequence[str]) -> dict[str, int]:
    """The columns of an axis, by the other words in their titles."""
    found: dict[str, int] = {}
    for column, title in enumerate(titles):
        # A hemisphere may follow, as in Longitude W.
        key = _key(re.sub(r"(?i)^(l\w{2,}\.?)[ _°]+[NSEW]$", r"\1", title))
        if named := re.fullmatch(rf"({_QUALIFIER}*)(?:{names})({_QUALIFIER}*)", key):
            found.setdefault(named[1] + named[2], column)
    return found


def _key(title: str) -> str:
    return re.sub(r"\(.*|\[.*|[\W_]", "", unaccented(title.lower()))
