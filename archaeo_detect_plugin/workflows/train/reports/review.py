"""The report of training on a review."""

from pathlib import Path

from ...pages.page import Html, table, tag, write_page
from ...pages.plot import line_plot
from ..engine_run import Trained
from .methods import methods_record
from .patches import class_legend, patch_panels

_VERDICTS = {"accepted": "Accepted or added", "rejected": "Rejected", "unjudged": "Unsure, or not reviewed"}


def write_review_report(path: Path, trained: Trained) -> None:
    card = trained.card
    counts = {
        name: entry for name, entry in card.scores["validation"]["verdicts"].items() if entry["checked"]
    }
    shares = {
        _VERDICTS[name]: [
            (record.epoch, record.validation["verdicts"][name]["reported"] / entry["checked"])
            for record in trained.history
        ]
        for name, entry in counts.items()
    }
    write_page(
        path,
        "Training report",
        *([tag("p", tag("strong", trained.shortcoming))] if trained.shortcoming else []),
        tag(
            "p",
            "The model learned from every verdict, and was taught to give the same result as before "
            "everywhere else. The table shows how well it follows your review, and not how well it will do "
            "in a new area. For a score to publish, run “Detect sites” and “Score detections” in another "
            "area.",
        ),
        tag("h2", "The reviewed candidates"),
        table(
            ["Verdict", "Checked", "Reported by the new model"],
            ([_VERDICTS[name], entry["checked"], entry["reported"]] for name, entry in counts.items()),
        ),
        tag(
            "p",
            f"They were checked at a threshold of {card.scores['validation']['threshold']:g}, the one with "
            "which they were found. If the review is long, only a random sample is checked.",
        ),
        line_plot(
            shares,
            "round of training",
            "share reported",
            f"The model from round {card.training['best_epoch']} was kept.",
            y_most=1,
        ),
        *_not_followed(trained),
        *methods_record(card),
    )


def _not_followed(trained: Trained) -> list[Html]:
    examples = trained.examples.labelled
    if not examples:
        return []
    return [
        tag("h2", "Verdicts that the model does not follow"),
        tag(
            "p",
            "Each candidate is in the middle of its three pictures. They show the raster, the sites that "
            "you accepted, and what the model reports.",
            *class_legend(trained.card),
        ),
        *(tag("figure", *patch_panels(example, trained.card)) for example in examples),
    ]
