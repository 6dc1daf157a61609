"""The rasters of a training run with their labels, and the scenes that a plan makes of them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...core.grid import Bounds
from ...core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, Record
from ...core.progress import Progress
from ...core.training_tiles import BACKGROUND, IGNORE, UNJUDGED
from ...geo.raster.reader import GridReader
from ...geo.raster.source import RasterInput
from ...geo.vector.labels import Label, LabelMap, footprint, inner_cell, on_grid
from ...geo.vector.shapes import union
from .plan import Planned
from .tiling import Scene

# The review's pictures show about this far around a candidate.
_WIDTHS_SEEN, _LEAST_SEEN_CELLS = 1, 16
_MOST_UNJUDGED = 300


@dataclass(frozen=True)
class LabelledRaster:
    """The records and the area are in the raster's CRS. `surveyed` is None when all its ground is."""

    raster: RasterInput
    labels: Sequence[Record]
    surveyed: Sequence[Record] | None = None
    area: Bounds | None = None


def each_once(labels: Sequence[Sequence[Label]]) -> list[Label]:
    """A label on the border of two rasters is on the grids of both."""
    return list({label.number: label for found in labels for label in found}.values())


def labels_on(
    readers: Sequence[GridReader], rasters: Sequence[LabelledRaster], progress: Progress
) -> list[list[Label]]:
    return [
        on_grid(progress.checked(entry.labels), reader.grid, reader.cell_size_m)
        for reader, entry in zip(readers, rasters, strict=True)
    ]


def scenes_for(
    planned: Planned,
    readers: Sequence[GridReader],
    rasters: Sequence[LabelledRaster],
    from_review: bool,
    progress: Progress,
) -> list[Scene]:
    card, verdicts_only = planned.card, bool(planned.plan.review_threshold)
    outputs = {entry.name: value for value, entry in enumerate(card.classes, 1)}
    compact = {outputs[entry.name] for entry in card.classes if entry.compact}
    values = {key: outputs[name] for key, name in planned.class_of.items()}
    values |= {BACKGROUND_CLASS: BACKGROUND, IGNORE_CLASS: UNJUDGED if verdicts_only else IGNORE}
    labels = labels_on(readers, rasters, progress)
    if verdicts_only:
        labels = _with_fewer_unjudged(labels)
    else:
        labels = _without_cut_pieces(
            labels, readers, {key for key, value in values.items() if value in compact}
        )
    scenes = []
    for reader, entry, found in zip(readers, rasters, labels, strict=True):
        surveyed = None if entry.surveyed is None else on_grid(entry.surveyed, reader.grid, card.cell_size_m)
        if planned.only_near_verdicts:
            surveyed = _seen_around(found, surveyed, card.cell_size_m)
        unlabelled = UNJUDGED if verdicts_only else BACKGROUND
        label_map = LabelMap(
            found, surveyed, values, compact, reader.grid, card.cell_size_m, from_review, unlabelled
        )
        scenes.append(Scene(reader, label_map))
    return scenes


def _without_cut_pieces(
    labels: Sequence[Sequence[Label]], readers: Sequence[GridReader], compact_keys: set[str]
) -> list[list[Label]]:
    """An object belongs to the raster that holds its middle. Its part in a neighbouring raster is ignored."""

    def is_at_home(label: Label, reader: GridReader) -> bool:
        return reader.grid.window.holds(*inner_cell(label.shape))

    pairs = list(zip(labels, readers, strict=True))
    housed = {label.number for found, reader in pairs for label in found if is_at_home(label, reader)}
    return [
        [
            replace(label, record=label.record._replace(class_name=IGNORE_CLASS))
            if label.key in compact_keys and label.number in housed and not is_at_home(label, reader)
            else label
            for label in found
        ]
        for found, reader in pairs
    ]


def _with_fewer_unjudged(labels: Sequence[Sequence[Label]]) -> list[list[Label]]:
    """A region has thousands of candidates without a verdict, and training needs only a sample of them."""
    numbers = [label.number for label in each_once(labels) if label.key == IGNORE_CLASS]
    kept = set(sorted(numbers)[:: len(numbers) // _MOST_UNJUDGED + 1])
    return [
        [label for label in found if label.key != IGNORE_CLASS or label.number in kept] for found in labels
    ]


def _seen_around(
    labels: Sequence[Label], searched: Sequence[Label] | None, cell_size_m: float
) -> list[Label]:
    limit = union(area.shape for area in searched) if searched else None
    seen = []
    for label in labels:
        if label.key != IGNORE_CLASS:
            shape = footprint(label, cell_size_m)
            width = 2 * math.sqrt(shape.GetArea() / math.pi)
            around = shape.Buffer(max(_LEAST_SEEN_CELLS, _WIDTHS_SEEN * width), 4)
            seen.append(replace(label, shape=union([around.Intersection(limit)]) if limit else around))
    return [label for label in seen if not label.shape.IsEmpty()]
