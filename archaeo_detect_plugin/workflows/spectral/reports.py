"""The reports of the multispectral algorithms."""

from itertools import cycle
from pathlib import Path

import numpy as np

from ...core.card import COLOURS
from ...core.pixel_scores import accuracy, kappa
from ..pages.page import Html, image, score, table, tag, write_page
from ..pages.plot import line_plot
from .cluster_map import ClusterMap
from .compare_classes import Comparison
from .train import Fitted


def write_map_report(path: Path, result: ClusterMap) -> None:
    neurons, groups = np.moveaxis(result.neurons, 2, 0), np.unique(result.groups).tolist()
    shown = [0, 1, 2] if len(neurons) >= 3 else [0, 0, 0]
    colours = [colour for colour, _ in zip(cycle(COLOURS), groups)]
    palette = np.array([list(bytes.fromhex(colour[1:])) for colour in colours], np.uint8)
    bands = ", ".join(str(result.bands[index]) for index in shown)
    pictures = {
        f"The cluster map, with bands {bands} as red, green and blue.": _stretched(neurons[shown]),
        f"Brighter neurons stand for more pixels of the image, up to {result.hits.max():,}.": _stretched(
            np.sqrt(result.hits)[None]
        ),
        "Bright neurons are unlike their neighbours, and so separate kinds of land cover.": _stretched(
            np.sqrt(result.distances)[None]
        ),
        "The suggested groups.": np.moveaxis(palette[result.groups], 2, 0),
    }
    rows = [_group_row(result, group, colour) for group, colour in zip(groups, colours, strict=True)]
    write_page(
        path,
        "Cluster map report",
        tag(
            "p",
            f"The cluster map has {result.grid.rows} × {result.grid.columns} cells, called neurons, each of "
            f"which stands for one typical spectrum. It was made from {result.hits.sum():,} pixels. On "
            f"average, a pixel differs from its neuron by {result.quantisation_error:.4g} "
            f"{'standard deviations' if result.scaled else 'image units'} (the quantisation error).",
        ),
        *(
            tag("figure", image(pixels, caption, style="width:420px"), tag("figcaption", caption))
            for caption, pixels in pictures.items()
        ),
        tag("h2", "Suggested groups"),
        tag(
            "p",
            "These groups of similar neurons were found automatically (by k-means), and are only a start. "
            "Rename, merge and redraw them from what you know of the area.",
        ),
        table(["Group", "Neurons", "Pixels", *(f"Band {number}" for number in result.bands)], rows),
    )


def _group_row(result: ClusterMap, group: int, colour: str) -> list[object]:
    members = result.groups == group
    mean_spectrum = np.average(result.neurons[members], 0, result.hits[members] + 1e-9)
    return [
        tag("span", tag("span", "■ ", style=f"color:{colour}"), f"group {group + 1}"),
        int(members.sum()),
        f"{result.hits[members].sum() / result.hits.sum():.1%}",
        *(f"{value:.4g}" for value in mean_spectrum),
    ]


def _stretched(planes: np.ndarray) -> np.ndarray:
    least, most = np.percentile(planes, (1, 99), axis=(1, 2), keepdims=True)
    return (255 * np.clip((planes - least) / np.where(most > least, most - least, 1), 0, 1)).astype(np.uint8)


def write_classifier_report(path: Path, fitted: Fitted) -> None:
    card, record = fitted.card, fitted.card.training
    names, confusion = [entry.name for entry in card.classes], np.array(card.scores["confusion"])
    method = "Gaussian maximum likelihood, equal priors"
    ranked = ", ranked" if card.input.ranked else ""
    curve = []
    if card.architecture == "mlp":
        method = (
            f"Neural network (MLP) with {card.hidden_units} hidden units and weight decay "
            f"{record['decay']:g}; {record['epochs']} rounds (epochs) of scaled conjugate gradient; classes "
            f"{'balanced' if record['balanced'] else 'weighted as labelled'}"
        )
        curve = [
            line_plot(
                {"training": list(enumerate(fitted.errors.tolist(), 1))},
                "round of training",
                "error",
                "The error should fall as training goes on.",
            )
        ]
    by_class = [
        [
            name,
            labels,
            f"{pixels:,}",
            score(accuracy(np.array([[right, row - right]]))),
            score(accuracy(np.array([[right, column - right]]))),
        ]
        for name, labels, pixels, right, row, column in zip(
            names,
            record["labels"],
            record["pixels"],
            confusion.diagonal(),
            confusion.sum(1),
            confusion.sum(0),
            strict=False,
        )
    ]
    write_page(
        path,
        "Spectral classifier report",
        tag(
            "p",
            f"The accuracy is {score(accuracy(confusion))} and kappa is {score(kappa(confusion))}, measured "
            f"on {confusion.sum():,} pixels of labels that were set aside for testing. Accuracy is the "
            "share of pixels that got the right class, and kappa corrects it for chance. Unclassified "
            "pixels count as wrong. After this test, the saved model was trained on all the labels."
            if confusion.any()
            else (
                "There were too few labels to set any aside for testing, so there is no score. Draw four or "
                "more of each class."
            ),
        ),
        tag(
            "p",
            "Labels drawn on a cluster map show only how well the classes are separated on that map. To "
            "score the classification of the image, draw labels on the image.",
        ),
        table(["Class", "Labels", "Pixels", "Producer's accuracy", "User's accuracy"], by_class),
        tag(
            "p",
            "Producer's accuracy is the share of a class's labelled pixels that were given that class. "
            "User's accuracy is the share of the pixels given a class that are labelled as it.",
        ),
        tag("h2", "Confusion matrix"),
        _matrix("Labelled ↓  Predicted →", names, [*names, "unclassified"], confusion),
        *curve,
        tag("h2", "Methods record"),
        table(
            ["Setting", "Value"],
            [
                ("Method", method),
                (
                    "Input",
                    f"bands {', '.join(map(str, card.input.band_numbers))}, in windows of "
                    f"{card.input.window} × {card.input.window}{ranked}",
                ),
                ("Unclassified", f"where the likeliest class has a probability under {card.threshold:g}"),
                ("Testing", "a quarter of each class's labels was set aside, each with all its pixels"),
                ("Seed", record["seed"]),
                ("Versions", ", ".join(f"{name} {version}" for name, version in record["versions"].items())),
            ],
        ),
    )


def write_comparison_report(path: Path, result: Comparison) -> None:
    total, both = result.confusion.sum(), result.confusion[1:, 1:]
    write_page(
        path,
        "Comparison of two classifications",
        table(
            ["Map", "Unclassified pixels", "Relative variance"],
            (
                [title, f"{count:,} of {total:,} ({count / total:.1%})", score(variance)]
                for title, count, variance in zip(
                    result.titles, result.unclassified, result.relative_variances, strict=True
                )
            ),
        ),
        tag(
            "p",
            "Relative variance is the share of the image's variance that the classes explain, over the "
            "pixels that the map classifies.",
        ),
        tag(
            "p",
            f"Kappa is {score(kappa(both))} and agreement {score(accuracy(both))}, over the {both.sum():,} "
            "pixels that both classify. Agreement is the share of those pixels that have the same class in "
            "both, and kappa corrects it for chance.",
        ),
        _matrix(f"{result.titles[0]} ↓  {result.titles[1]} →", result.names, result.names, result.confusion),
    )


def _matrix(corner: str, rows: list[str], columns: list[str], counts: np.ndarray) -> Html:
    return table(
        [corner, *columns],
        ([name, *(f"{count:,}" for count in row)] for name, row in zip(rows, counts, strict=True)),
    )
