"""The report of a training run."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...core.card import ModelCard
from ...core.scores import Tally
from ...core.tiles import IGNORE
from ...geo.pictures import png
from ..training_run import Trained
from .page import Html, score, table, tag, write_page
from .plot import line_plot
from .tallies import tally_table

_BAR = "display:inline-block;height:.8em;margin-right:.5em;background:#789"


def write_training_report(path: Path, trained: Trained) -> None:
    card = trained.card
    scores = card.scores["validation"]
    names = ["background", *(site_class.name for site_class in card.classes)]
    write_page(
        path,
        "Training report",
        tag(
            "p",
            f"Scores are from {scores['area_km2']:.3g} km² of validation ground, which no training patch "
            f"touched. That ground also chose the epoch ({card.training['best_epoch']}) and the threshold "
            f"({card.threshold:g}), so they flatter a little. For a score to publish, run “Detect sites” "
            "and “Score detections” on other ground.",
        ),
        *_object_scores(card, scores),
        tag("h2", "Pixels and IoU by class"),
        table(
            ["Class", "Training pixels", "Share", "Validation pixels", "IoU"],
            [*_class_rows(card, names, scores["iou"]), ["Mean", "", "", "", score(scores["mean_iou"])]],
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
        tag("h2", "Learning curves"),
        *_curves(trained),
        *_examples(trained),
        tag("h2", "Methods record"),
        table(["Setting", "Value"], _methods(card)),
    )


def _object_scores(card: ModelCard, scores: dict[str, Any]) -> list[Html]:
    tallies = {
        name: Tally(entry["hits"], entry["false_alarms"], entry["known"] - entry["hits"])
        for name, entry in scores["objects"].items()
    }
    if not tallies:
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
    return [tag("h2", "Object scores"), tally_table(tallies, scores["area_km2"]), tag("p", note)]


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
        "training (the recipe's loss)": [(record["epoch"], record["loss"]) for record in history],
        "validation (plain cross-entropy)": [
            (record["epoch"], record["validation"]["loss"]) for record in history
        ],
    }
    scores = {"mean IoU": [(record["epoch"], record["validation"]["mean_iou"]) for record in history]}
    for record in history:
        for name, entry in record["validation"]["objects"].items():
            if entry["f1"] is not None:
                scores.setdefault(f"{name} F1", []).append((record["epoch"], entry["f1"]))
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
    examples, card = trained.examples, trained.card
    figures = []
    for index, picture in enumerate(examples.get("pictures", ())):
        panels = [
            picture,
            *(_painted(picture, examples[name][index], card) for name in ("truth", "predicted")),
        ]
        images = (
            tag("img", src=f"data:image/png;base64,{base64.b64encode(png(panel)).decode()}", alt=name)
            for panel, name in zip(panels, ("input", "labels", "prediction"), strict=True)
        )
        figures.append(tag("figure", *images, tag("figcaption", f"IoU {examples['iou'][index]:.2f}")))
    half = (len(figures) + 1) // 2
    legend = [
        part
        for entry in card.classes
        for part in (tag("span", " ■ ", style=f"color:{entry.colour}"), entry.name)
    ]
    return [
        tag("h2", "Best patches"),
        tag("p", "Each shows the input, the labels and the prediction. Dark ground is ignored.", *legend),
        *figures[:half],
        tag("h2", "Worst patches"),
        tag("p", "Look here for sites that the labels lack, and for labels in the wrong place."),
        *reversed(figures[half:]),
    ]


def _painted(picture: np.ndarray, labels: np.ndarray, card: ModelCard) -> np.ndarray:
    painted = picture.copy()
    colours = {value: bytes.fromhex(entry.colour[1:]) for value, entry in enumerate(card.classes, 1)} | {
        IGNORE: bytes(3)
    }
    for value, colour in colours.items():
        painted[:, labels == value] = (
            picture[:, labels == value] // 2 + np.frombuffer(colour, np.uint8)[:, None] // 2
        )
    return painted


def _methods(card: ModelCard) -> list[tuple[str, object]]:
    record = card.training
    held = sum(record["validation_cells"]) / (sum(record["validation_cells"]) + sum(record["training_cells"]))
    kinds = (
        f"{entry.name} ({'objects' if entry.compact else 'areas'} of {entry.min_area_m2:g} m² or more)"
        for entry in card.classes
    )
    repeat = "The time ran out before the plan's end, so this run cannot be repeated exactly."
    if not record["cut_short"]:
        repeat = (
            f"Run with the same inputs, SEED={record['seed']}, EPOCHS={record['epochs']} and no time limit, "
            "on the same computer."
        )
    return [
        ("Network", " with encoder ".join(filter(None, (card.architecture, card.encoder)))),
        ("Input", f"{card.input.kind}, {card.input.bands} band(s), from {record['rasters']} raster(s)"),
        ("Cells and patches", f"{card.cell_size_m:g} m; {card.patch_size} × {card.patch_size}"),
        ("Classes", ", ".join(kinds)),
        ("Labels", record["labels"]),
        ("Background", "unlabelled ground" + " inside the surveyed area" * record["surveyed_only"]),
        ("Split", f"{record['validation_blocks']} spatial blocks held out, with {held:.1%} of the pixels"),
        ("Started from", record["start"]),
        ("Recipe", record["recipe"]),
        (
            "Length",
            f"{record['epochs']} epochs of {record['steps_per_epoch']} batches of {record['batch_size']}, "
            f"in {record['minutes']} minutes",
        ),
        ("Seed", record["seed"]),
        ("To repeat", repeat),
        ("Device", record["device"]),
        ("Versions", ", ".join(f"{name} {version}" for name, version in record["versions"].items())),
    ]
