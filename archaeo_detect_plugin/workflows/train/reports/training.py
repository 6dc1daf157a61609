"""The report of a training run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ....core.card import ModelCard
from ....core.object_scores import Tally
from ...pages.page import Html, score, table, tag, write_page
from ...pages.plot import line_plot
from ...pages.tallies import tally_table
from ..engine_run import Trained
from .methods import methods_record
from .patches import class_legend, patch_panels

_BAR = "display:inline-block;height:.8em;margin-right:.5em;background:#789"


def write_training_report(path: Path, trained: Trained) -> None:
    card = trained.card
    threshold = "" if card.training["threshold_inherited"] else f" and the threshold ({card.threshold:g})"
    scores = card.scores["validation"]
    names = ["background", *(site_class.name for site_class in card.classes)]
    real = ", real" if card.training["simulated"] else ""
    write_page(
        path,
        "Training report",
        *([tag("p", tag("strong", trained.shortcoming))] if trained.shortcoming else []),
        tag(
            "p",
            f"The scores come from the validation area: {scores['area_km2']:.3g} km² that was set aside, "
            "and that the model did not learn from. That area was also used to pick the best round of "
            f"training ({card.training['best_epoch']}){threshold}, so the scores are a little too good. For "
            "a score to publish, run “Detect sites” and “Score detections” in another area.",
        ),
        *_object_scores(card, scores),
        *_simulated_scores(scores),
        tag("h2", "Overlap with the labels (IoU)"),
        table(
            ["Class", "Training pixels" + real, "Share", "Validation pixels" + real, "IoU"],
            [
                *_class_rows(card, names, scores["iou"]),
                ["Mean, background included", "", "", "", score(scores["mean_iou"])],
            ],
        ),
        tag(
            "p",
            "IoU (intersection over union) is the area that the model's outlines and your labels share, "
            "divided by the area that they cover together. Identical outlines give 1. Ignored areas, and "
            "the uncertain rim around points and lines, are not counted.",
        ),
        tag("h2", "Confusion matrix"),
        table(
            ["Labelled ↓  Predicted →", *names],
            (
                [name, *(f"{cells:,}" for cells in row)]
                for name, row in zip(names, scores["confusion"], strict=True)
            ),
        ),
        tag(
            "p",
            "Each row shows which classes the model gave to the pixels of one labelled class. This table "
            "and the IoU count all objects, including those whose confidence or area is too low for them to "
            "be reported.",
        ),
        tag("h2", "Learning curves"),
        *_curves(trained),
        *_examples(trained),
        *methods_record(card),
    )


def _object_scores(card: ModelCard, scores: dict[str, Any]) -> list[Html]:
    tallies = {
        name: Tally(entry["hits"], entry["false_alarms"], entry["known"] - entry["hits"])
        for name, entry in scores["objects"].items()
        if entry["known"] or not entry["simulated"]
    }
    if not scores["objects"]:
        return [
            tag("h2", "Sites found and missed"),
            tag("p", "All classes are mapped as areas, so they are scored by IoU alone."),
        ]
    note = (
        "A detection matches a label if its centre lies in the label's bounding box. Each label can match "
        "one detection."
    )
    if not card.training["all_ground_used"]:
        note += (
            " Only a sample of the area far from the labels was used, so expect more false alarms on the "
            "whole raster."
        )
    if not tallies:
        return []
    return [tag("h2", "Sites found and missed"), tally_table(tallies, scores["area_km2"]), tag("p", note)]


def _simulated_scores(scores: dict[str, Any]) -> list[Html]:
    rows = []
    for name, entry in scores["objects"].items():
        if entry["simulated"]:
            tally = Tally(entry["simulated_hits"], 0, entry["simulated"] - entry["simulated_hits"])
            candidates = f"{entry['false_alarms']} ({entry['false_alarms'] / scores['area_km2']:.1f} per km²)"
            rows.append([name, entry["simulated"], score(tally.recall, tally.recall_interval), candidates])
    if not rows:
        return []
    return [
        tag("h2", "Simulated sites"),
        table(["Class", "Simulated", "Recall", "Candidates in the real terrain"], rows),
        tag(
            "p",
            "Recall is the share of the simulated sites that were found. Only those that stand out from "
            "their surroundings are counted. Real sites are less typical, so expect to find a smaller share "
            "of them. Candidates in the real terrain may be unrecorded sites. The IoU and the confusion "
            "matrix below include the simulated sites, but the counts of real pixels do not.",
        ),
    ]


def _class_rows(card: ModelCard, names: Sequence[str], iou: Sequence[float | None]) -> list[list[object]]:
    training, validation = card.training["training_cells"], card.training["validation_cells"]
    rows: list[list[object]] = []
    for name, cells, held, value in zip(names, training, validation, iou, strict=True):
        share = cells / sum(training)
        bar = tag("span", style=f"{_BAR};width:{max(1, 120 * share):.0f}px")
        rows.append([name, f"{cells:,}", tag("span", bar, f"{share:.2%}"), f"{held:,}", score(value)])
    return rows


def _curves(trained: Trained) -> list[Html]:
    history, best = trained.history, trained.card.training["best_epoch"]
    losses = {
        "training area": [(record.epoch, record.loss) for record in history],
        "validation area": [(record.epoch, record.validation["loss"]) for record in history],
    }
    scores = {"mean IoU": [(record.epoch, record.validation["mean_iou"]) for record in history]}
    for record in history:
        for name, entry in record.validation["objects"].items():
            if entry["f1"] is not None:
                scores.setdefault(f"{name} F1", []).append((record.epoch, entry["f1"]))
            if entry["simulated"]:
                recall = entry["simulated_hits"] / entry["simulated"]
                scores.setdefault(f"{name} recall, simulated", []).append((record.epoch, recall))
    return [
        line_plot(
            losses,
            "round of training (epoch)",
            "error (loss)",
            "Both errors should fall. They are measured differently (by the recipe's loss, and by "
            "cross-entropy), so do not compare their heights.",
        ),
        line_plot(
            scores,
            "round of training (epoch)",
            "score",
            "Scores in the validation area. The ring marks the round whose model was kept.",
            y_most=1,
            mark=scores["mean IoU"][best - 1],
        ),
    ]


def _examples(trained: Trained) -> list[Html]:
    card = trained.card
    figures = []
    for example in trained.examples.labelled:
        origin = "; simulated sites, which are not in your real terrain" if example.simulated else ""
        figures.append(
            tag(
                "figure",
                *patch_panels(example, card),
                tag("figcaption", f"IoU {example.iou:.2f}{origin}"),
            )
        )
    half = (len(figures) + 1) // 2
    return [
        tag("h2", "Where the model agrees best with the labels"),
        tag(
            "p",
            "Each example shows the raster, the labels and what the model reports. Darkened areas are "
            "ignored.",
            *class_legend(card),
        ),
        *figures[:half],
        tag("h2", "Where the model disagrees most with the labels"),
        tag(
            "p",
            "Look here for real sites that your labels lack, and for labels in the wrong place.",
        ),
        *reversed(figures[half:]),
    ]
