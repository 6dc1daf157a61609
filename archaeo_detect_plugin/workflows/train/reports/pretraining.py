"""The report of a pretraining run."""

from pathlib import Path

from ....core.requests.training import RebuiltExample
from ...pages.page import Html, image, tag, write_page
from ...pages.plot import line_plot
from ..engine_run import Trained
from .methods import methods_record

_TRUTH, _GIVEN, _REBUILT = "the patch", "what the network was given", "what it rebuilt"


def write_pretraining_report(path: Path, trained: Trained) -> None:
    card, history = trained.card, trained.history
    masked = card.training["objective"] == "masked"
    panels = (_TRUTH, _GIVEN, _REBUILT) if masked else (_TRUTH, _REBUILT)
    losses = {
        "training": [(record.epoch, record.loss) for record in history],
        "validation": [(record.epoch, record.validation["loss"]) for record in history],
    }
    kept = losses["validation"][card.training["best_epoch"] - 1]
    caption = f"Held-out ground. In each group, from left to right: {'; '.join(panels)}."
    if masked:
        caption += " The half that was given is shown as it was."
    if card.input.is_terrain:
        caption += " Light is higher than the ground around it, and dark lower."
    write_page(
        path,
        "Pretraining report",
        tag(
            "p",
            f"On held-out ground the network rebuilds {card.scores['validation']['explained']:.1%} of the "
            f"variance of {'the hidden half of each patch' if masked else 'each patch'}. It finds no sites "
            "yet: give it to “Train a model” as the model to fine-tune (START_FROM). The share does not say "
            "how much it will help there.",
        ),
        tag("h2", "Learning curves"),
        line_plot(
            losses, "epoch", "mean squared error", "The ring marks the epoch that was kept.", mark=kept
        ),
        tag("h2", "Rebuilt patches"),
        tag("p", caption),
        *(_figure(example, masked) for example in trained.examples.rebuilt),
        *methods_record(card),
    )


def _figure(example: RebuiltExample, masked: bool) -> Html:
    given = [image(example.given, _GIVEN)] if masked else []
    return tag("figure", image(example.truth, _TRUTH), *given, image(example.rebuilt, _REBUILT))
