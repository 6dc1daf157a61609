"""Scoring detections against an inventory."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from osgeo import ogr

from ..core.errors import UserError
from ..core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, Record, class_key, listed, spellings
from ..core.matching import match
from ..core.progress import Progress
from ..core.scores import Tally, by_threshold
from ..geo.ground import MetricPlane
from ..geo.hits import centroid, point, possible_hits
from ..geo.source import parse_crs
from ..geo.vectors import objects_of, repaired, union

ALL_CLASSES = "all classes"
_FAR_APART_M = 50_000
_BEYOND_M = 2000
Curve = list[tuple[float, Tally]]


@dataclass(frozen=True)
class Comparison:
    """Everything is in the CRS of `crs_wkt`. `confidences` go with `detections`, if there are any."""

    detections: Sequence[Record]
    confidences: Sequence[float] | None
    reference: Sequence[Record]
    surveyed: Sequence[Record] | None
    crs_wkt: str
    tolerance_m: float


@dataclass(frozen=True)
class Outcome:
    """One object of the result. `detection` and `reference` are indexes into the comparison's records."""

    status: str
    class_name: str
    wkb: bytes
    detection: int | None = None
    reference: int | None = None
    distance_m: float | None = None


@dataclass
class Evaluation:
    area_km2: float
    area_is_surveyed: bool
    outcomes: list[Outcome] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    suggested: tuple[float, Tally] | None = None
    iou: dict[str, float] = field(default_factory=dict)
    left_out: int = 0

    @property
    def total(self) -> Tally:
        return sum(self.tallies.values(), Tally())

    @property
    def mean_iou(self) -> float | None:
        return float(np.mean(list(self.iou.values()))) if self.iou else None


@dataclass(frozen=True)
class _Object:
    index: int
    key: str
    shape: ogr.Geometry  # in metres
    original: ogr.Geometry


def evaluate(comparison: Comparison, progress: Progress) -> Evaluation:
    return _Evaluator(comparison, progress).run()


class _Evaluator:
    def __init__(self, comparison: Comparison, progress: Progress) -> None:
        self._comparison, self._progress = comparison, progress
        placed = (
            shape
            for record in (*comparison.detections, *comparison.reference)
            for shape in objects_of(repaired(record.wkb))
        )
        first = next(placed, None)
        self._plane = MetricPlane(parse_crs(comparison.crs_wkt), centroid(first) if first else (0, 0))
        reference = self._objects(comparison.reference)
        # An entry without a class is something, but nothing that a detection can be right or wrong about.
        ignored = [entry.shape for entry in reference if entry.key in (IGNORE_CLASS, "")]
        self._ignored = union(
            shape if shape.GetDimension() == 2 else shape.Buffer(comparison.tolerance_m) for shape in ignored
        )
        self._known = [entry for entry in reference if entry.key not in (IGNORE_CLASS, "", BACKGROUND_CLASS)]
        self._found = self._objects(comparison.detections)
        if comparison.confidences is not None:
            confidences = comparison.confidences
            self._found.sort(key=lambda entry: -confidences[entry.index])
        self._surveyed = (
            None
            if comparison.surveyed is None
            else union(entry.shape for entry in self._objects(comparison.surveyed))
        )
        self._in_survey = self._surveyed.CreatePreparedGeometry() if self._surveyed else None
        self._on_ignored = self._ignored.CreatePreparedGeometry()

    def _objects(self, records: Sequence[Record]) -> list[_Object]:
        objects = []
        for index, record in enumerate(records):
            self._progress.check()
            key = class_key(record.class_name)
            objects += [
                _Object(index, key, self._plane.to_metres(shape), shape)
                for shape in objects_of(repaired(record.wkb))
            ]
        return objects

    def run(self) -> Evaluation:
        comparison = self._comparison
        names = spellings(record.class_name for record in (*comparison.reference, *comparison.detections))
        self._refuse_the_meaningless(names)
        everything = [entry.shape for entry in (*self._found, *self._known)]
        result = Evaluation((self._surveyed or _hull(everything)).GetArea() / 1e6, self._surveyed is not None)
        keys = sorted({entry.key for entry in (*self._found, *self._known)})
        for done, key in enumerate(keys, 1):
            name = names[key] or "(no class)"
            outcomes = list(self._outcomes(key, name))
            statuses = [outcome.status for outcome in outcomes]
            result.outcomes += outcomes
            result.tallies[name] = Tally(*(statuses.count(status) for status in ("known", "new", "missed")))
            result.curves[name] = self._curve(outcomes)
            self._progress.advance(0.5 * done / len(keys))
        overall = self._curve(result.outcomes)
        if len(keys) > 1:
            result.curves[ALL_CLASSES] = overall
        result.suggested = max(overall, key=lambda entry: entry[1].f1 or 0, default=None)
        total = result.total
        if not total.hits + total.missed:
            raise UserError(
                "No known object lies in the surveyed area. Check that both show in the same place in QGIS."
            )
        self._warn(total)
        result.left_out = len(everything) - (2 * total.hits + total.unmatched + total.missed)
        if self._known and all(shape.GetDimension() == 2 for shape in everything):
            result.iou = dict(self._overlaps(keys, names))
        return result

    def _warn(self, total: Tally) -> None:
        reference, warn = self._comparison.reference, self._progress.warn
        if unnamed := [record.label for record in reference if not record.class_name]:
            warn(
                f"{len(unnamed)} inventory entries have no class, so they and detections on them are not "
                f"scored: {listed(unnamed)}."
            )
        if self._found and not total.hits:
            warn("No detection hits a known object. Check that both layers show in the same place in QGIS.")
        if self._found and self._surveyed is None:
            searched = _hull([entry.shape for entry in self._found])
            if far := [
                reference[entry.index].label
                for entry in self._known
                if searched.Distance(entry.shape) > _BEYOND_M
            ]:
                warn(
                    f"These lie over 2 km from all detections, and count as missed: {listed(far)}. If that "
                    "ground was not searched, give the surveyed area."
                )

    def _refuse_the_meaningless(self, names: dict[str, str]) -> None:
        if not self._known:
            raise UserError(
                "The inventory holds no object with a shape and a class. Check the layer, its selection "
                "and the class field."
            )
        found, known = ({entry.key for entry in entries} for entries in (self._found, self._known))
        if found and not found & known:
            ours, theirs = (listed([names[key] for key in sorted(keys)]) for keys in (found, known))
            raise UserError(
                f"The detections' classes ({ours}) share no name with the inventory's ({theirs}). "
                "Rename them, or leave CLASS_FIELD out to score without classes."
            )
        if found:
            ours, theirs = (
                _hull([entry.shape for entry in entries]) for entries in (self._found, self._known)
            )
            if ours.Distance(theirs) > _FAR_APART_M:
                raise UserError(
                    "The detections lie over 50 km from every known object. Check the CRS of both layers, "
                    "and that x and y are not swapped."
                )

    def _outcomes(self, key: str, name: str) -> Iterator[Outcome]:
        found = [entry for entry in self._found if entry.key == key]
        known = [entry for entry in self._known if entry.key == key]
        centres = np.array([centroid(entry.shape) for entry in found]).reshape(-1, 2)
        options = possible_hits(centres, [entry.shape for entry in known], self._comparison.tolerance_m)
        # All objects are matched before any is left out, so that one on the survey's edge counts once.
        hits = match([[index for _, index in nearby] for nearby in options])
        for entry, centre, nearby, hit in zip(found, centres, options, hits, strict=True):
            self._progress.check()
            wkb = bytes(entry.original.ExportToWkb())
            if hit is None:
                if self._is_surveyed(centre) and not self._on_ignored.Intersects(point(*centre)):
                    yield Outcome("new", name, wkb, entry.index)
            elif self._is_surveyed(centroid(known[hit].shape)):
                distance = next(distance for distance, index in nearby if index == hit)
                yield Outcome("known", name, wkb, entry.index, known[hit].index, round(distance, 2))
        for index in sorted(set(range(len(known))) - set(hits)):
            entry = known[index]
            if self._is_surveyed(centroid(entry.shape)):
                yield Outcome("missed", name, bytes(self._as_polygon(entry).ExportToWkb()), None, entry.index)

    def _as_polygon(self, entry: _Object) -> ogr.Geometry:
        """A missed point or line becomes the ground in which a detection would have hit it."""
        if entry.shape.GetDimension() == 2:
            return entry.original
        return self._plane.from_metres(entry.shape.Buffer(self._comparison.tolerance_m, 8))

    def _is_surveyed(self, place: Iterable[float]) -> bool:
        return self._in_survey is None or bool(self._in_survey.Intersects(point(*place)))

    def _curve(self, outcomes: Sequence[Outcome]) -> Curve:
        confidences = self._comparison.confidences
        known = sum(outcome.status != "new" for outcome in outcomes)
        if confidences is None or not known:
            return []
        return by_threshold(
            (
                (confidences[outcome.detection], outcome.status == "known")
                for outcome in outcomes
                if outcome.detection is not None
            ),
            known,
        )

    def _overlaps(self, keys: Sequence[str], names: dict[str, str]) -> Iterator[tuple[str, float]]:
        pairs = {
            names[key]: [
                self._scored_ground([entry.shape for entry in entries if entry.key == key])
                for entries in (self._found, self._known)
            ]
            for key in keys
        }
        if self._surveyed is not None:
            ground = self._surveyed.Difference(self._ignored)
            pairs[BACKGROUND_CLASS] = [
                ground.Difference(union(side)) for side in zip(*pairs.values(), strict=True)
            ]
        for name, (found, known) in pairs.items():
            self._progress.check()
            shared = union([found.Intersection(known)]).GetArea()
            if joint := found.GetArea() + known.GetArea() - shared:
                yield name, shared / joint

    def _scored_ground(self, shapes: Sequence[ogr.Geometry]) -> ogr.Geometry:
        self._progress.check()
        ground = union(shapes).Difference(self._ignored)
        return ground if self._surveyed is None else union([ground.Intersection(self._surveyed)])


def _hull(shapes: Sequence[ogr.Geometry]) -> ogr.Geometry:
    corners = ogr.Geometry(ogr.wkbGeometryCollection)
    for shape in shapes:
        corners.AddGeometry(shape.ConvexHull())
    # The hull of one or two points has no area until it is given some width.
    return corners.ConvexHull().Buffer(1e-3)
