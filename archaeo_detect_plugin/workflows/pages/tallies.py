"""The table of object scores that both reports show."""

from collections.abc import Mapping

from ...core.object_scores import Tally
from .page import Html, score, table, tag


def tally_table(tallies: Mapping[str, Tally], area_km2: float | None) -> Html:
    rows = [
        [
            name,
            tally.hits + tally.missed,
            tally.hits,
            tally.missed,
            tally.unmatched,
            f"{tally.unmatched / area_km2:.3g}" if area_km2 else "–",
            score(tally.precision, tally.precision_interval),
            score(tally.recall, tally.recall_interval),
            score(tally.f1, tally.f1_interval),
        ]
        for name, tally in tallies.items()
    ]
    header = [
        "Class",
        "Sites",
        "Found",
        "Missed",
        "Unmatched",
        "Unmatched per km²",
        "Precision",
        "Recall",
        "F1",
    ]
    note = (
        "Precision is the share of the detections that match a site, and recall is the share of the sites "
        "that were found. F1 combines the two. The brackets give the range in which each score probably "
        "lies (a 95% Wilson interval). If sites lie in clusters, the true range is wider."
    )
    return tag("div", table(header, rows), tag("p", note))
