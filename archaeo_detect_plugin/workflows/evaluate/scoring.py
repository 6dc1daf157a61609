"""Matching detections to recorded sites, and counting."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from ...core.errors import UserError
from ...core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, listed, spellings
from ...core.matching import match
from ...core.object_scores import Tally, by_threshold
from ...core.progress import Progress
from ...core.wording import count_of
from ...geo.metres import MetricPlane
from ...geo.raster.source import parse_crs
from ...geo.vector.dissolved import parts_of
from ...geo.vector.hits import centroid, possible_hits
from ...geo.vector.shapes import iou, union
from .comparison import KNOWN, MISSED, NEW, Comparison, Curve, Evaluation, Outcome, tally_of
from .scored_ground import ScoredGround
from .sites import Site, hull_of, sites_of

ALL_CLASSES = "all classes"
_FAR_APART_M = 50_000
_BEYOND_M = 2000
# Objects with these statuses are not scored.
_UNSURVEYED, _UNSEARCHED, _IGNORED = "unsurveyed", "unsearched", "ignored"
_LEFT_OUT = {
    _UNSURVEYED: ("object", "The scores leave out {count} outside the surveyed area."),
    _UNSEARCHED: (
        "recorded site",
        "The scores leave out {count} outside the searched area. Such sites do not count as missed: "
        "{entries}.",
    ),
    _IGNORED: ("unmatched detection", "The scores leave out {count} on ignored entries of the inventory."),
}


def evaluate(comparison: Comparison, progress: Progress) -> Evaluation:
    return _Evaluator(comparison, progress).run()


class _Evaluator:
    def __init__(self, comparison: Comparison, progress: Progress) -> None:
        self._comparison, self._progress = comparison, progress
        records = (*comparison.detections, *comparison.reference)
        self._names = spellings(record.class_name for record in records)
        first = next((part for record in records for part in parts_of(record.wkb)), None)
        self._plane = MetricPlane(parse_crs(comparison.crs_wkt), centroid(first) if first else (0, 0))
        reference = sites_of(comparison.reference, self._plane, progress)
        # An entry without a class is something, but nothing that a detection can be right or wrong about.
        ignored = [site for site in reference if site.key in (IGNORE_CLASS, "")]
        self._recorded = [site for site in reference if site.key not in (IGNORE_CLASS, "", BACKGROUND_CLASS)]
        self._found = sites_of(
            comparison.detections, self._plane, progress, may_be_dissolved=comparison.searched is None
        )
        if (confidences := comparison.confidences) is not None:
            self._found.sort(key=lambda site: -confidences[site.index])
        self._keys = sorted({site.key for site in (*self._found, *self._recorded)})
        self._ground = ScoredGround(
            comparison.surveyed, comparison.searched, ignored, self._plane, comparison.tolerance_m
        )

    def run(self) -> Evaluation:
        self._refuse_the_meaningless()
        everything = [*self._found, *self._recorded]
        result = Evaluation(self._ground.area_km2(everything), self._ground.description)
        unscored: dict[str, list[Outcome]] = {why: [] for why in _LEFT_OUT}
        for done, key in enumerate(self._keys, 1):
            scored: list[Outcome] = []
            for outcome in self._outcomes(key, self._found):
                unscored.get(outcome.status, scored).append(outcome)
            if scored:
                result.outcomes += scored
                result.tallies[self._name(key)] = tally_of(scored)
                result.curves[self._name(key)] = self._curve(scored)
            self._progress.advance(0.5 * done / len(self._keys))
        for why, (noun, sentence) in _LEFT_OUT.items():
            if outcomes := unscored[why]:
                entries = self._labels(outcome.reference for outcome in outcomes)
                result.left_out.append(sentence.format(count=count_of(len(outcomes), noun), entries=entries))
        overall = self._curve(result.outcomes)
        if len(result.tallies) > 1:
            result.curves[ALL_CLASSES] = overall
        self._check_the_ground(result)
        self._check_the_inventory()
        self._suggest_threshold(result, overall)
        if all(site.dimension == 2 for site in everything):
            self._measure_overlaps(result)
        return result

    def _name(self, key: str) -> str:
        return self._names[key] or "(no class)"

    def _refuse_the_meaningless(self) -> None:
        if not self._recorded:
            raise UserError(
                "The inventory holds no object with a shape and a class. Check the layer, its selection "
                "and the class field."
            )
        found, recorded = ({site.key for site in sites} for sites in (self._found, self._recorded))
        if found and not found & recorded:
            ours, theirs = (listed([self._names[key] for key in sorted(keys)]) for keys in (found, recorded))
            raise UserError(
                f"The detections' classes ({ours}) share no name with the inventory's ({theirs}). "
                "Rename the inventory's, or leave CLASS_FIELD out to score without classes."
            )
        if found and hull_of(self._found).Distance(hull_of(self._recorded)) > _FAR_APART_M:
            raise UserError(
                "The detections lie over 50 km from every recorded site. Check the CRS of both layers, "
                "and that x and y are not swapped."
            )

    def _check_the_ground(self, result: Evaluation) -> None:
        total, warn = result.total, self._progress.warn
        advice = "Check that both layers show in the same place in QGIS."
        if not total.hits + total.missed:
            if self._ground.surveyed:
                raise UserError(f"No recorded site lies in {result.ground}. {advice}")
            # That is no mistake where someone searches new ground.
            warn(f"No recorded site lies in the searched area, so the scores say nothing. {advice}")
        elif self._found and not total.hits:
            warn(f"No detection matches a recorded site. {advice}")
        if self._found and self._ground.outline is None:
            searched = hull_of(self._found)
            if far := [site.index for site in self._recorded if searched.Distance(site.shape) > _BEYOND_M]:
                warn(
                    "These recorded sites lie over 2 km from all detections, and count as missed: "
                    f"{self._labels(far)}. If that area was not searched, give the surveyed area."
                )

    def _check_the_inventory(self) -> None:
        reference = self._comparison.reference
        if unnamed := [record.label for record in reference if not record.class_name]:
            self._progress.warn(
                "These inventory entries have no class, so they and detections on them are not scored: "
                f"{listed(unnamed)}."
            )
        records = len({site.index for site in self._recorded})
        if len(self._recorded) > records:
            self._progress.info(
                f"The inventory has {len(self._recorded)} sites in {count_of(records, 'record')}. Each site "
                "is scored separately."
            )
        places = Counter((site.key, site.centre) for site in self._recorded)
        if repeated := [site.index for site in self._recorded if places[site.key, site.centre] > 1]:
            self._progress.warn(
                f"These inventory entries share their place with another: {self._labels(repeated)}. Each "
                "needs a detection of its own, so delete any that are entered twice."
            )

    def _labels(self, entries: Iterable[int | None]) -> str:
        labels = (self._comparison.reference[index].label for index in entries if index is not None)
        return listed(list(dict.fromkeys(labels)))

    def _outcomes(self, key: str, detections: Sequence[Site]) -> Iterator[Outcome]:
        found = [site for site in detections if site.key == key]
        recorded = [site for site in self._recorded if site.key == key]
        name, ground = self._name(key), self._ground
        options = possible_hits(found, recorded, self._comparison.tolerance_m)
        # All objects are matched before any is left out, so that one on the survey's edge counts once.
        hits = match([[index for _, index in nearby] for nearby in options])
        for site, nearby, hit in zip(found, options, hits, strict=True):
            self._progress.check()
            wkb = bytes(self._plane.from_metres(site.shape).ExportToWkb())
            if not ground.is_surveyed(site if hit is None else recorded[hit]):
                yield Outcome(_UNSURVEYED, name, wkb)
            elif hit is None:
                yield Outcome(_IGNORED if ground.ignored.holds(site) else NEW, name, wkb, site.index)
            else:
                distance = next(distance for distance, index in nearby if index == hit)
                yield Outcome(KNOWN, name, wkb, site.index, recorded[hit].index, round(distance, 2))
        for index in sorted(set(range(len(recorded))) - set(hits)):
            self._progress.check()
            site = recorded[index]
            if not ground.is_surveyed(site):
                yield Outcome(_UNSURVEYED, name, b"")
            elif not ground.is_searched(site):
                yield Outcome(_UNSEARCHED, name, b"", None, site.index)
            else:
                wkb = bytes(self._plane.from_metres(ground.reach_of(site)).ExportToWkb())
                yield Outcome(MISSED, name, wkb, None, site.index)

    def _curve(self, outcomes: Sequence[Outcome]) -> Curve:
        confidences = self._comparison.confidences
        recorded = sum(outcome.status != NEW for outcome in outcomes)
        if confidences is None or not recorded:
            return []
        return by_threshold(
            (
                (confidences[outcome.detection], outcome.status == KNOWN)
                for outcome in outcomes
                if outcome.detection is not None
            ),
            recorded,
        )

    def _suggest_threshold(self, result: Evaluation, curve: Curve) -> None:
        confidences = self._comparison.confidences
        if confidences is None or not result.total.hits:
            result.why_no_threshold = (
                "A suggestion needs detections that have a confidence and that match recorded sites."
            )
        elif self._comparison.why_no_threshold:
            result.why_no_threshold = self._comparison.why_no_threshold
        else:
            threshold, _ = max(curve, key=lambda entry: entry[1].f1 or 0)
            # Scored afresh: at the ground's edge, fewer detections change which objects count.
            kept = [site for site in self._found if confidences[site.index] >= threshold]
            tallies = (tally_of(list(self._outcomes(key, kept))) for key in self._keys)
            result.suggested = threshold, sum(tallies, Tally())

    def _measure_overlaps(self, result: Evaluation) -> None:
        ground, all_found, all_recorded = self._ground, [], []
        for key in self._keys:
            self._progress.check()
            found, recorded = (
                ground.part_of(site.shape for site in sites if site.key == key)
                for sites in (self._found, self._recorded)
            )
            if not (found.IsEmpty() and recorded.IsEmpty()):
                result.class_iou[self._name(key)] = iou(found, recorded)
            all_found.append(found)
            all_recorded.append(recorded)
        # Only a surveyed area says that the ground between the recorded sites is truly empty.
        if ground.surveyed:
            whole = ground.part_of([ground.surveyed.shape])
            found, recorded = (whole.Difference(union(side)) for side in (all_found, all_recorded))
            if not (found.IsEmpty() and recorded.IsEmpty()):
                result.background_iou = iou(found, recorded)
