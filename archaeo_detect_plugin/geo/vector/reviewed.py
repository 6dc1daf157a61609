"""Objects that someone has reviewed or deleted, and finding them again among new detections."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from osgeo import ogr

from ...core.search_record import Detected
from .detections import Detection, DetectionStore
from .hits import point
from .shapes import bounds_of_shape, polygons_of

# An outline may grow or shrink with the model. A speck inside a wood is not that wood.
_LEAST_OF_SMALLER, _LEAST_OF_LARGER = 0.5, 0.1


class Reviewed(NamedTuple):
    """`detected_as` holds the model's own outline, by which an object is known however it was redrawn."""

    shape: ogr.Geometry
    class_name: str
    verdict: str
    note: str
    id: str
    keeps_outline: bool = False
    keeps_class: bool = False
    detected_as: Detected | None = None

    @property
    def known_by(self) -> ogr.Geometry:
        return ogr.CreateGeometryFromWkb(self.detected_as.wkb) if self.detected_as else self.shape


def carried_over(
    earlier: Sequence[Reviewed], store: DetectionStore
) -> tuple[dict[str, Reviewed], list[Reviewed]]:
    """Each with the id of the detection that overlaps it best, one to one; and those that none does."""
    matches = _matches((entry.known_by for entry in earlier), store)
    carried = {found.id: earlier[number] for number, found in matches.items()}
    return carried, [entry for number, entry in enumerate(earlier) if number not in matches]


def detected_again(
    deleted: Mapping[str, Detected], standing: Iterable[tuple[float, float]], store: DetectionStore
) -> dict[str, str]:
    """The id of each deleted object that is detected again, with that of its new detection.

    One that has grown over the middle of a standing neighbour is that neighbour too, so it does not count.
    """
    ids, middles = list(deleted), sorted(standing) if deleted else []
    matches = _matches((ogr.CreateGeometryFromWkb(entry.wkb) for entry in deleted.values()), store)
    return {
        ids[number]: found.id
        for number, found in matches.items()
        if found.wkb == deleted[ids[number]].wkb or not _covers_any(found, middles)
    }


def merged(older: Sequence[Reviewed], newer: Sequence[Reviewed]) -> tuple[list[Reviewed], list[str]]:
    """One entry for each object, and the ids of those on which the two disagree. The newer verdict counts."""

    def key(entry: Reviewed) -> str:
        return entry.id or entry.shape.ExportToWkt()

    # A copy of a feature has its id too, so those with one id are paired in their order.
    entries, conflicts = list(older), []
    places: dict[str, list[int]] = {}
    for index, entry in enumerate(older):
        places.setdefault(key(entry), []).append(index)
    for new in newer:
        if not places.get(key(new)):
            entries.append(new)
            continue
        index = places[key(new)].pop(0)
        old = entries[index]
        if old.verdict and new.verdict and old.verdict != new.verdict:
            conflicts.append(new.id)
        entries[index] = _as_one(old, new)
    return entries, conflicts


def _as_one(old: Reviewed, new: Reviewed) -> Reviewed:
    if old.note in new.note:
        note = new.note
    elif new.note in old.note:
        note = old.note
    else:
        note = f"{old.note}; {new.note}"
    new_is_outlined = new.shape.GetDimension() == 2 and (new.keeps_outline or not old.keeps_outline)
    return Reviewed(
        shape=new.shape if new_is_outlined else old.shape,
        class_name=new.class_name if new.keeps_class or not old.keeps_class else old.class_name,
        verdict=new.verdict or old.verdict,
        note=note,
        id=new.id,
        keeps_outline=old.keeps_outline or new.keeps_outline,
        keeps_class=old.keeps_class or new.keeps_class,
        detected_as=new.detected_as or old.detected_as,
    )


def _matches(shapes: Iterable[ogr.Geometry], store: DetectionStore) -> dict[int, Detection]:
    """By the shape's number, one to one, the best overlaps first."""
    pairs = [
        (-overlap, number, found.id, found)
        for number, shape in enumerate(shapes)
        for found in store.near(bounds_of_shape(shape))
        if (overlap := _overlap(shape, found.wkb))
    ]
    matches: dict[int, Detection] = {}
    taken = set()
    for _, number, site_id, found in sorted(pairs, key=lambda pair: pair[:3]):
        if number not in matches and site_id not in taken:
            matches[number] = found
            taken.add(site_id)
    return matches


def _overlap(shape: ogr.Geometry, wkb: bytes) -> float:
    """0 if they are different objects."""
    if shape.ExportToWkb() == wkb:
        return 1
    polygon = ogr.CreateGeometryFromWkb(wkb)
    if shape.GetDimension() < 2:
        return float(polygon.Intersects(shape))
    shared = shared_area(shape, polygon)
    smaller, larger = sorted((shape.GetArea(), polygon.GetArea()))
    enough = shared > _LEAST_OF_SMALLER * smaller and shared > _LEAST_OF_LARGER * larger
    return shared / (smaller + larger - shared) if enough else 0


def shared_area(first: ogr.Geometry, second: ogr.Geometry) -> float:
    return sum(part.GetArea() for part in polygons_of(first.Intersection(second)))


def _covers_any(found: Detection, sorted_places: list[tuple[float, float]]) -> bool:
    polygon = ogr.CreateGeometryFromWkb(found.wkb)
    west, south, east, north = bounds_of_shape(polygon)
    column = sorted_places[bisect_left(sorted_places, (west,)) : bisect_right(sorted_places, (east,))]
    return any(south <= y <= north and polygon.Contains(point(x, y)) for x, y in column)
