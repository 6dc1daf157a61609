"""The report of an evaluation, and its summary for the log."""

from collections.abc import Iterator
from pathlib import Path

from ..pages.page import Html, score, table, tag, write_page
from ..pages.plot import line_plot
from ..pages.tallies import tally_table
from .comparison import Comparison, Evaluation

_MOST_POINTS = 500
_HOW_TO_READ = (
    "A detection that matches a recorded site is marked “known” in the output layer, and an unmatched one "
    "“new”. Inventories are incomplete, so an unmatched detection may be a real site or a false alarm."
)


def summary(result: Evaluation, comparison: Comparison) -> Iterator[str]:
    yield f"The scores cover {_scored_area(result)}"
    yield from result.left_out
    for name, tally in result.tallies.items():
        yield (
            f"{name}: {tally.hits} known, {tally.unmatched} new, {tally.missed} missed; "
            f"precision {score(tally.precision)}, recall {score(tally.recall)}, F1 "
            f"{score(tally.f1, tally.f1_interval)}."
        )
    if result.iou:
        yield _about_the_mean(result)
    yield _about_the_threshold(result, comparison)


def write_evaluation_report(
    path: Path,
    result: Evaluation,
    comparison: Comparison,
    settings: dict[str, str],
    versions: dict[str, str],
) -> None:
    """`settings` are further rows for the methods record."""
    tallies = dict(result.tallies)
    if len(tallies) != 1:
        tallies["All classes together"] = result.total
    remarks = result.left_out or ["Nothing was left out."]
    write_page(
        path,
        "Detections against the inventory",
        tag("p", _HOW_TO_READ),
        tag("h2", "Sites found and missed"),
        tally_table(tallies, result.area_km2),
        tag("h2", "What was scored"),
        tag(
            "ul",
            tag("li", f"The scores cover {_scored_area(result)}"),
            *(tag("li", remark) for remark in remarks),
        ),
        *_overlap(result),
        *_curve(result, comparison),
        tag("h2", "Methods record"),
        table(
            ["Rule", "Value"],
            [
                *settings.items(),
                *_rules(comparison.tolerance_m),
                ("Area", _scored_area(result)),
                ("Versions", ", ".join(f"{name} {version}" for name, version in versions.items())),
            ],
        ),
    )


def _scored_area(result: Evaluation) -> str:
    return f"{result.area_km2:.4g} km²: {result.ground}." if result.area_km2 else f"{result.ground}."


def _rules(tolerance_m: float) -> list[tuple[str, str]]:
    within = f"within {tolerance_m:g} m"
    return [
        (
            "Matching",
            "Each recorded site can match one detection of its class. The most confident detections are "
            "matched first, and a second one on the same site counts as unmatched. Each point, line and "
            "outline of a record is one object, and so is each of several round outlines that were "
            "dissolved into one.",
        ),
        (
            "Compact or long",
            "An outline is compact if it fills 70% of its convex hull, and half of a circle with that "
            "hull's perimeter. Other outlines (longer than about 4 to 1, ragged or hollow) and lines are "
            "long.",
        ),
        (
            "Against points",
            f"The detection's centroid lies {within}. For a long detection that is larger than that circle, "
            "any part of it may.",
        ),
        (
            "Against lines",
            f"A compact detection's centroid lies {within}. Of a long detection and the line, half of one "
            f"and a quarter of the other lie {within} of each other. A detected line matches a polygon "
            "likewise.",
        ),
        (
            "Against compact polygons",
            "A compact detection's centroid lies in the polygon's bounding box (after Fiorucci et al. 2022). "
            "A long outline overlaps it with an IoU of 0.5 or more.",
        ),
        (
            "Against long polygons",
            "The detection overlaps it with an IoU of 0.5 or more, or is compact and has its centroid in the "
            "polygon itself.",
        ),
    ]


def _overlap(result: Evaluation) -> list[Html]:
    if not result.iou:
        return []
    rows = [(name, score(value)) for name, value in result.iou.items()]
    rows.append(("Mean without background", score(result.mean_class_iou)))
    if result.background_iou is not None:
        rows.append(("Mean with background", score(result.mean_iou)))
    note = (
        "IoU (intersection over union) is the area that detections and recorded sites share, divided by the "
        "area that they cover together. For outlines that follow pixels, it equals pixel IoU. "
    )
    return [
        tag("h2", "Overlap of the outlines (IoU)"),
        table(["Class", "IoU"], rows),
        tag("p", note, _about_the_mean(result)),
    ]


def _about_the_mean(result: Evaluation) -> str:
    if result.background_iou is None:
        return (
            f"The mean IoU (MEAN_IOU) is {score(result.mean_iou)}, without background, which counts only in "
            "a surveyed area."
        )
    return (
        f"The mean IoU (MEAN_IOU) is {score(result.mean_iou)}, with background as a class. Without "
        f"background (MEAN_CLASS_IOU) it is {score(result.mean_class_iou)}."
    )


def _about_the_threshold(result: Evaluation, comparison: Comparison) -> str:
    if result.suggested is None:
        return f"No threshold is suggested. {result.why_no_threshold}"
    threshold, best = result.suggested
    action = "Searching with it" if comparison.searched else "Dropping the detections below it"
    return (
        f"Suggested threshold: {threshold:.10g}. {action} gives precision {score(best.precision)}, recall "
        f"{score(best.recall)} and F1 {score(best.f1)} here."
    )


def _curve(result: Evaluation, comparison: Comparison) -> list[Html]:
    parts = [tag("h2", "Precision and recall by confidence")]
    series = {
        name: [
            (tally.recall or 0, tally.precision or 0)
            for _, tally in [*curve[:: len(curve) // _MOST_POINTS + 1], curve[-1]]
        ]
        for name, curve in result.curves.items()
        if curve
    }
    caption, mark = "The curve shows how precision and recall change as the threshold rises.", None
    if result.suggested:
        _, best = result.suggested
        caption += " The ring marks the suggested threshold."
        mark = best.recall or 0, best.precision or 0
    if series:
        parts.append(line_plot(series, "recall", "precision", caption, 1, 1, mark))
    parts.append(tag("p", _about_the_threshold(result, comparison)))
    if result.suggested:
        advice = (
            "This threshold was chosen to suit this area, so its score here is too good. Use it in other "
            "areas, and publish the table above. To try lower thresholds, search again with a lower one."
        )
        parts.append(tag("p", advice))
    return parts
