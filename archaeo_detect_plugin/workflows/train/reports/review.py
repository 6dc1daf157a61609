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
            "The model learned from every verdict, and was held to its earlier answers everywhere else. The "
            "table shows how well it follows the review, and not how well it does on new ground. For a "
            "score to publish, run “Detect sites” and “Score detections” elsewhere.",
        ),
        tag("h2", "The reviewed candidates"),
        table(
            ["Verdict", "Checked", "Reported by the new model"],
            ([_VERDICTS[name], entry["checked"], entry["reported"]] for name, entry in counts.items()),
        ),
        tag(
            "p",
            f"They were checked at a threshold of {card.scores['validation']['threshold']:g}, that of the "
            "reviewed search. Of a long review, a random sample is checked.",
        ),
        line_plot(
            shares, "epoch", "share reported", f"Epoch {card.training['best_epoch']} was kept.", y_most=1
        ),
        *_not_followed(trained),
        *methods_record(card),
    )


def _not_followed(trained: Trained) -> list[Html]:
    examples = trained.examples.labelled
    if not examples:
        return []
    return [
        tag("h2", "Verdicts that it does not follow"),
        tag(
            "p",
            "Each candidate is in the middle of its pictures: the ground, the sites that you accepted, and "
            "what the model reports.",
            *class_legend(trained.card),
        ),
        *(tag("figure", *patch_panels(example, trained.card)) for example in examples),
    ]
