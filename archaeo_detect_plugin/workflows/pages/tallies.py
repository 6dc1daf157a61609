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
        "Unmatched a km²",
        "Precision",
        "Recall",
        "F1",
    ]
    note = (
        "In brackets: 95% Wilson intervals, which treat objects as independent. Sites that cluster make "
        "the true ones wider."
    )
    return tag("div", table(header, rows), tag("p", note))
