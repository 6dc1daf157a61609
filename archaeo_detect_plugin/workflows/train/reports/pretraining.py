"""The report of a pretraining run."""

from pathlib import Path

from ....core.requests.training import RebuiltExample
from ...pages.page import Html, image, tag, write_page
from ...pages.plot import line_plot
from ..engine_run import Trained
from .methods import methods_record

_TRUTH, _GIVEN, _REBUILT = "the original", "what the network was given", "what it reproduced"


def write_pretraining_report(path: Path, trained: Trained) -> None:
    card, history = trained.card, trained.history
    masked = card.training["objective"] == "masked"
    panels = (_TRUTH, _GIVEN, _REBUILT) if masked else (_TRUTH, _REBUILT)
    losses = {
        "training": [(record.epoch, record.loss) for record in history],
        "validation": [(record.epoch, record.validation["loss"]) for record in history],
    }
    kept = losses["validation"][card.training["best_epoch"] - 1]
    caption = (
        "These examples are from the validation area. Each group shows, from left to right: "
        f"{'; '.join(panels)}."
    )
    if masked:
        caption += " The half that was given is shown as it was."
    if card.input.is_terrain:
        caption += " Light is higher than the ground around it, and dark lower."
    write_page(
        path,
        "Pretraining report",
        tag(
            "p",
            "The network learned to reproduce small squares (patches) of your rasters. In the validation "
            f"area, which it did not learn from, it reproduces {card.scores['validation']['explained']:.1%} "
            f"of the variance of {'the hidden half of each patch' if masked else 'each patch'}. It cannot "
            "find sites yet: give it to “Train a model” as the model to fine-tune (START_FROM). This "
            "percentage does not say how much it will help there.",
        ),
        tag("h2", "Learning curves"),
        line_plot(
            losses,
            "round of training",
            "mean squared error",
            "The ring marks the round whose model was kept.",
            mark=kept,
        ),
        tag("h2", "Examples"),
        tag("p", caption),
        *(_figure(example, masked) for example in trained.examples.rebuilt),
        *methods_record(card),
    )


def _figure(example: RebuiltExample, masked: bool) -> Html:
    given = [image(example.given, _GIVEN)] if masked else []
    return tag("figure", image(example.truth, _TRUTH), *given, image(example.rebuilt, _REBUILT))
