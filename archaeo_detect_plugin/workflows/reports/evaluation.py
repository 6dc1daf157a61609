"""The report of an evaluation."""

from pathlib import Path

from ..evaluate import Evaluation
from .page import Html, score, table, tag, write_page
from .plot import line_plot
from .tallies import tally_table

_MOST_POINTS = 500


def write_evaluation_report(
    path: Path, result: Evaluation, tolerance_m: float, versions: dict[str, str]
) -> None:
    tallies = dict(result.tallies)
    if len(tallies) != 1:
        tallies["All classes together"] = result.total
    area = (
        "the surveyed area"
        if result.area_is_surveyed
        else "the convex hull of both layers, a rough stand-in for a surveyed area"
    )
    write_page(
        path,
        "Detections against the inventory",
        tag("p", "Inventories are incomplete, so an unmatched detection is a candidate, not a proven error."),
        tag("h2", "Object scores"),
        tally_table(tallies, result.area_km2),
        *_overlap(result),
        *_curve(result),
        tag("h2", "Methods record"),
        table(
            ["Rule", "Value"],
            [
                (
                    "Matching",
                    "One to one within each class, most confident first. A duplicate counts as unmatched.",
                ),
                ("Against points and lines", f"The detection's centroid lies within {tolerance_m:g} m."),
                ("Against polygons", "The detection's centroid lies in the polygon's bounding box."),
                ("Area", f"{result.area_km2:.4g} km²: {area}."),
                ("Left out", f"{result.left_out} object(s) outside the surveyed area or on ignored ground."),
                ("Versions", ", ".join(f"{name} {version}" for name, version in versions.items())),
            ],
        ),
    )


def _overlap(result: Evaluation) -> list[Html]:
    if not result.iou:
        return []
    rows = [*((name, score(value)) for name, value in result.iou.items()), ("Mean", score(result.mean_iou))]
    note = (
        "Shared area over joint area, which is pixel IoU for outlines that follow pixels. Background needs "
        "a surveyed area."
    )
    return [tag("h2", "Pixel IoU"), table(["Class", "IoU"], rows), tag("p", note)]


def _curve(result: Evaluation) -> list[Html]:
    heading = tag("h2", "Precision and recall by threshold")
    if result.suggested is None:
        return [
            heading,
            tag("p", "There is no curve: that needs detections with a confidence, and known objects."),
        ]
    threshold, best = result.suggested
    series = {
        name: [
            (tally.recall or 0, tally.precision or 0)
            for _, tally in [*curve[:: len(curve) // _MOST_POINTS + 1], curve[-1]]
        ]
        for name, curve in result.curves.items()
        if curve
    }
    return [
        heading,
        line_plot(
            series,
            "recall",
            "precision",
            "The ring marks the suggested threshold.",
            1,
            1,
            (best.recall or 0, best.precision or 0),
        ),
        tag(
            "p",
            tag("b", f"Suggested threshold: {threshold:g}"),
            f", which gives precision {score(best.precision)}, recall {score(best.recall)} and F1 "
            f"{score(best.f1)} here. A threshold chosen on this ground flatters its own score: use it "
            "elsewhere, and publish the table above. To see lower thresholds, detect again with a lower "
            "one.",
        ),
    ]
