"""From a user's labels to a model's classes, or to the reason why they cannot train one."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import cycle

import numpy as np

from ..core.card import COLOURS, MAX_CLASSES, SiteClass
from ..core.errors import UserError
from ..core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, ONLY_CLASS, Record, class_key, listed, spellings
from ..core.progress import Progress
from ..core.training import SIMULATED_CLASSES
from ..geo.labels import Label
from ..geo.vectors import polygons_of

_WIDEST_COMPACT_CELLS = 128
_EARTHWORK_M = (3, 50)
_FEW = 10
_MOST_RADIUS_CELLS = 2000


def with_unnamed_ignored(records: Sequence[Record], progress: Progress | None) -> list[Record]:
    """A feature without a class marks something, so it is no background; but it cannot teach a class."""
    unnamed = [record.label for record in records if not record.class_name]
    if unnamed and len(unnamed) == len(records):
        raise UserError(
            f"No label has a class ({listed(unnamed)}). Fill in the class field, choose another, or leave "
            "it out."
        )
    if unnamed and progress:
        progress.warn(f"These labels have no class, and their ground is ignored: {listed(unnamed)}.")
    return [record if record.class_name else record._replace(class_name=IGNORE_CLASS) for record in records]


def with_simulated_kind(records: Sequence[Record], simulated: Sequence[str]) -> Sequence[Record]:
    """As a class of their own, mounds would lose to the far more numerous simulated barrows."""
    named = {record.class_name for record in records} - {BACKGROUND_CLASS, IGNORE_CLASS}
    if not simulated or named != {ONLY_CLASS}:
        return records
    if len(simulated) > 1:
        raise UserError(
            f"The labels do not say which they are of {', '.join(simulated)}. Give CLASS_FIELD, or only "
            "their kind as SIMULATED_CLASSES."
        )
    return [
        record._replace(class_name=simulated[0]) if record.class_name == ONLY_CLASS else record
        for record in records
    ]


def plan_classes(
    labels: Sequence[Label],
    cell_size_m: float,
    kind: str,
    earlier: Sequence[SiteClass],
    simulated: Collection[str],
    progress: Progress,
) -> tuple[SiteClass, ...]:
    """`kind` is auto, objects or areas. Classes of an `earlier` model keep their names and colours."""
    _check_radii(labels, cell_size_m)
    by_class = _by_class(labels)
    classes = [entry for entry in SIMULATED_CLASSES if entry.name in simulated]
    if not by_class and not classes:
        raise UserError(
            "No labelled site lies over the raster. Check that the labels show on it in QGIS, and the CRS "
            "of both."
        )
    if len(by_class) + len(classes) > MAX_CLASSES:
        raise UserError(
            f"The class field has {len(by_class)} values, and the limit is {MAX_CLASSES}. Choose the field "
            "that holds the kind of site."
        )
    names = spellings(label.record.class_name for members in by_class.values() for label in members)
    known = {class_key(entry.name): entry for entry in earlier}
    colours = cycle(
        [colour for colour in COLOURS if colour not in {entry.colour for entry in (*earlier, *classes)}]
        or COLOURS
    )
    for key, name in names.items():
        members = by_class[key]
        if key in map(class_key, simulated):
            progress.info(f"Class {name}: {len(members)} labels, beside the simulated ones.")
            continue
        if simulated and key not in {class_key(entry.name) for entry in SIMULATED_CLASSES}:
            progress.warn(
                f"{name} is taught as a class of its own. If it is one of the simulated kinds, the model "
                f"cannot tell the two apart: rename it in the labels to {' or '.join(simulated)}."
            )
        compact = kind == "objects"
        if kind == "auto":
            compact = (key in known and known[key].compact) or _is_compact(members)
        # A speck a quarter the size of the smallest examples is noise.
        cells = np.percentile([_cells(label, cell_size_m) for label in members], 5) / 4 if compact else 16
        least_m2 = float(f"{cells * cell_size_m**2:.3g}")
        name, colour = (known[key].name, known[key].colour) if key in known else (name[:200], next(colours))
        classes.append(SiteClass(name, colour, compact, least_m2))
        progress.info(
            f"Class {name}: {len(members)} labels, {'counted as objects' if compact else 'mapped as areas'}."
        )
        if compact and len(members) < _FEW:
            progress.warn(f"{name} has only {len(members)} labels. Expect little of it, and of its scores.")
    sites = [label for members in by_class.values() for label in members]
    if len(sites) == 1 and classes[0].compact and not simulated:
        raise UserError(
            f"Only one labelled site lies over the raster ({sites[0].record.label}). Training needs some to "
            "learn from and others to check against: label thirty or more if you can."
        )
    return tuple(classes)


def are_earthwork_sized(labels: Sequence[Label], cell_size_m: float) -> bool:
    """Whether all classes are objects about as large as those that the bundled model knows."""
    _check_radii(labels, cell_size_m)
    least, most = _EARTHWORK_M
    classes = _by_class(labels).values()
    return bool(classes) and all(
        _is_compact(members) and least <= widest_cells(members, cell_size_m) * cell_size_m <= most
        for members in classes
    )


def _by_class(labels: Sequence[Label]) -> dict[str, list[Label]]:
    by_class = defaultdict(list)
    for label in labels:
        if label.key not in (BACKGROUND_CLASS, IGNORE_CLASS):
            by_class[label.key].append(label)
    return by_class


def widest_cells(labels: Sequence[Label], cell_size_m: float) -> float:
    """The diameter of the larger sites."""
    areas = [
        _cells(label, cell_size_m) for label in labels if label.key not in (BACKGROUND_CLASS, IGNORE_CLASS)
    ]
    return 2 * math.sqrt(np.percentile(areas, 90) / math.pi)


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


def _cells(label: Label, cell_size_m: float) -> float:
    if label.shape.GetDimension() == 2:
        return float(label.shape.GetArea())
    return math.pi * ((label.record.radius_m or 0) / cell_size_m) ** 2


def _is_compact(labels: Sequence[Label]) -> bool:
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
            fitting += area * (round_enough and outline < math.pi * _WIDEST_COMPACT_CELLS)
            total += area
    return fitting >= 0.75 * total
