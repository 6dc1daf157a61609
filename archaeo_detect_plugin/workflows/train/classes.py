"""From a user's labels to a model's classes, or to the reason why they cannot train one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from ...core.card import COLOURS, MAX_CLASSES, SiteClass
from ...core.errors import UserError
from ...core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, ONLY_CLASS, class_key, listed, spellings
from ...core.wording import count_of
from ...geo.vector.labels import Label
from ...geo.vector.shapes import polygons_of

_WIDEST_COMPACT_CELLS = 128
_EARTHWORK_M = (3, 50)
_FEW = 10
_MOST_RADIUS_CELLS = 2000
_RENAMED = (
    "The sites labelled {new} look like the class {old}, so the model will report all of those as {new}. If "
    "they are two kinds of site, label some of each."
)


class Note(NamedTuple):
    text: str
    is_warning: bool = False


def plan_classes(
    labels: Sequence[Label],
    cell_size_m: float,
    kind: str,
    earlier: Sequence[SiteClass],
    given: Sequence[SiteClass],
    local_names: Mapping[str, str],
) -> tuple[tuple[SiteClass, ...], dict[str, str], list[Note]]:
    """The classes, the name of the class for each key of the labels, and lines for the log.

    Labels are in metres, and `kind` is auto, objects or areas. The `given` classes come first, whether or not
    they have labels; `local_names` gives the key under which the labels know one of them. Classes of an
    `earlier` model keep their names and colours.
    """
    _check_radii(labels, cell_size_m)
    by_class = sites_by_class(labels)
    names = spellings(label.record.class_name for members in by_class.values() for label in members)
    inherited = {class_key(entry.name): entry for entry in earlier}
    classes, notes = {}, []
    for entry in given:
        key = local_names.get(entry.name, class_key(entry.name))
        if entry.name in local_names and key != ONLY_CLASS:
            notes.append(Note(_RENAMED.format(new=names[key], old=entry.name), is_warning=True))
            entry = replace(entry, name=names[key][:200])
        classes[key] = entry
    if len(by_class.keys() | classes.keys()) > MAX_CLASSES:
        raise UserError(
            f"The class field has {len(by_class)} values, and the limit is {MAX_CLASSES}. Choose the field "
            "that holds the kind of site."
        )
    taken = {entry.colour for entry in (*earlier, *given)}
    colours = cycle([colour for colour in COLOURS if colour not in taken] or COLOURS)
    for key, name in names.items():
        members = by_class[key]
        if key not in classes:
            compact = kind == "objects"
            if kind == "auto":
                compact = (key in inherited and inherited[key].compact) or _is_compact(members, cell_size_m)
            if key in inherited:
                name, colour = inherited[key].name, inherited[key].colour
            else:
                name, colour = name[:200], next(colours)
            classes[key] = SiteClass(name, colour, compact, _min_area_m2(members, compact, cell_size_m))
            if compact and len(members) < _FEW:
                text = (
                    f"{name} has only {count_of(len(members), 'label')}, so the model will probably learn "
                    "it poorly and its scores are unreliable. Label thirty or more if you can."
                )
                notes.append(Note(text, is_warning=True))
        how = "counted as objects" if classes[key].compact else "mapped as areas"
        notes.append(Note(f"Class {classes[key].name} has {count_of(len(members), 'label')}, {how}."))
    sites = [label for members in by_class.values() for label in members]
    if len(sites) == 1 and classes[sites[0].key].compact and not given:
        raise UserError(
            f"Only one labelled site lies over the raster ({sites[0].record.label}). Training needs some to "
            "learn from and others to check against: label thirty or more if you can."
        )
    return tuple(classes.values()), {key: entry.name for key, entry in classes.items()}, notes


def are_earthwork_sized(labels: Sequence[Label], cell_size_m: float) -> bool:
    """Whether all classes are objects about as large as those that the bundled model knows."""
    _check_radii(labels, cell_size_m)
    least, most = _EARTHWORK_M
    classes = sites_by_class(labels).values()
    return bool(classes) and all(
        _is_compact(members, cell_size_m) and least <= widest_m(members) <= most for members in classes
    )


def sites_by_class(labels: Iterable[Label]) -> dict[str, list[Label]]:
    by_class = defaultdict(list)
    for label in labels:
        if label.key not in (BACKGROUND_CLASS, IGNORE_CLASS):
            by_class[label.key].append(label)
    return dict(by_class)


def widest_m(labels: Sequence[Label]) -> float:
    """The diameter of the larger sites."""
    areas = [_area_m2(label) for members in sites_by_class(labels).values() for label in members]
    return 2 * math.sqrt(np.percentile(areas, 90) / math.pi)


def _min_area_m2(labels: Sequence[Label], compact: bool, cell_size_m: float) -> float:
    # A speck a quarter the size of the smallest examples is noise.
    area = np.percentile([_area_m2(label) for label in labels], 5) / 4 if compact else 16 * cell_size_m**2
    return float(f"{area:.3g}")


def _check_radii(labels: Sequence[Label], cell_size_m: float) -> None:
    thin = [label.record for label in labels if label.shape.GetDimension() < 2]
    if missing := [record.label for record in thin if not record.radius_m]:
        raise UserError(
            f"Points and lines need a radius in metres, and these have none: {listed(missing)}. Set RADIUS, "
            "or fill in the radius field."
        )
    if wild := [
        record.label for record in thin if not 0 < (record.radius_m or 0) <= _MOST_RADIUS_CELLS * cell_size_m
    ]:
        raise UserError(f"The radius is negative or far too large for {listed(wild)}. Give it in metres.")


def _area_m2(label: Label) -> float:
    if label.shape.GetDimension() == 2:
        return float(label.shape.GetArea())
    return math.pi * (label.record.radius_m or 0) ** 2


def _is_compact(labels: Sequence[Label], cell_size_m: float) -> bool:
    """Mostly points, or polygons that are nearly all small, convex and not long."""
    points, lines = (sum(label.shape.GetDimension() == dimension for label in labels) for dimension in (0, 1))
    if 2 * points > len(labels) or 4 * lines > len(labels):
        return points > lines
    fitting = total = 0.0
    for label in labels:
        for polygon in polygons_of(label.shape):
            hull = polygon.ConvexHull()
            area, outline = polygon.GetArea(), hull.Boundary().Length()
            round_enough = area > 0.8 * hull.GetArea() and 4 * math.pi * area > 0.55 * outline**2
            if round_enough and outline < math.pi * _WIDEST_COMPACT_CELLS * cell_size_m:
                fitting += area
            total += area
    return fitting >= 0.75 * total
