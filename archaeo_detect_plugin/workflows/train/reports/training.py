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
            f"Scores are from {scores['area_km2']:.3g} km² of validation ground, which no training patch "
            f"touched. That ground also chose the epoch ({card.training['best_epoch']}){threshold}, so they "
            "flatter a little. For a score to publish, run “Detect sites” and “Score detections” on other "
            "ground.",
        ),
        *_object_scores(card, scores),
        *_simulated_scores(scores),
        tag("h2", "Pixels and IoU by class"),
        table(
            ["Class", "Training pixels" + real, "Share", "Validation pixels" + real, "IoU"],
            [
                *_class_rows(card, names, scores["iou"]),
                ["Mean, background included", "", "", "", score(scores["mean_iou"])],
            ],
        ),
        tag("p", "Ignored ground, and the doubtful rim around points and lines, count nowhere."),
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
            "The matrix and the IoU take in the whole outline of every object, also of those that are too "
            "doubtful or small to be reported.",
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
            tag("h2", "Object scores"),
            tag("p", "All classes are mapped as areas, so they are scored by IoU alone."),
        ]
    note = "A detection hits when its centre lies in a label's bounding box, one to one."
    if not card.training["all_ground_used"]:
        note += (
            " Only a sample of the ground far from labels was used, so expect more false alarms on the "
            "whole raster."
        )
    return (
        [tag("h2", "Object scores"), tally_table(tallies, scores["area_km2"]), tag("p", note)]
        if tallies
        else []
    )


def _simulated_scores(scores: dict[str, Any]) -> list[Html]:
    rows = [
        [
            name,
            entry["simulated"],
            score(tally.recall, tally.recall_interval),
            f"{entry['false_alarms']} ({entry['false_alarms'] / scores['area_km2']:.1f} a km²)",
        ]
        for name, entry in scores["objects"].items()
        if entry["simulated"]
        for tally in [Tally(entry["simulated_hits"], 0, entry["simulated"] - entry["simulated_hits"])]
    ]
    if not rows:
        return []
    return [
        tag("h2", "Simulated sites"),
        table(["Class", "Simulated", "Recall", "Candidates on the untouched ground"], rows),
        tag(
            "p",
            "Only simulated sites that stand out from the ground are counted. Real ones are less typical, so "
            "expect to find a smaller share of them. Candidates on the untouched ground may be real, "
            "unrecorded sites. The IoU and the confusion matrix below include the simulated sites; the "
            "counts of real pixels do not.",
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
        "training (the recipe's loss)": [(record.epoch, record.loss) for record in history],
        "validation (plain cross-entropy)": [(record.epoch, record.validation["loss"]) for record in history],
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
        line_plot(losses, "epoch", "loss", "Loss."),
        line_plot(
            scores,
            "epoch",
            "score",
            "Validation scores. The ring marks the epoch that was kept.",
            y_most=1,
            mark=scores["mean IoU"][best - 1],
        ),
    ]


def _examples(trained: Trained) -> list[Html]:
    card = trained.card
    figures = []
    for example in trained.examples.labelled:
        origin = "; simulated sites, which are not on your ground" if example.simulated else ""
        figures.append(
            tag(
                "figure",
                *patch_panels(example, card),
                tag("figcaption", f"IoU {example.iou:.2f}{origin}"),
            )
        )
    half = (len(figures) + 1) // 2
    return [
        tag("h2", "Best patches"),
        tag(
            "p",
            "Each shows the input, the labels and the prediction. Dark ground is ignored.",
            *class_legend(card),
        ),
        *figures[:half],
        tag("h2", "Worst patches"),
        tag(
            "p",
            "On real ground, look here for sites that the labels lack, and for labels in the wrong place.",
        ),
        *reversed(figures[half:]),
    ]
