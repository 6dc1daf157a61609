"""Pictures of patches, with their labels and what a model makes of them."""

import numpy as np

from ....core.card import ModelCard
from ....core.requests.training import LabelledExample
from ....core.training_tiles import IGNORE
from ...pages.page import Html, image, tag


def patch_panels(example: LabelledExample, card: ModelCard) -> list[Html]:
    return [
        image(example.picture, "input"),
        image(_painted(example.picture, example.truth, card), "labels"),
        image(_painted(example.picture, example.predicted, card), "prediction"),
    ]


def class_legend(card: ModelCard) -> list[str]:
    return [
        part
        for entry in card.classes
        for part in (tag("span", " ■ ", style=f"color:{entry.colour}"), entry.name)
    ]


def _painted(picture: np.ndarray, labels: np.ndarray, card: ModelCard) -> np.ndarray:
    painted = picture.copy()
    colours = {value: bytes.fromhex(entry.colour[1:]) for value, entry in enumerate(card.classes, 1)}
    colours[IGNORE] = bytes.fromhex("000000")
    for value, colour in colours.items():
        cells = labels == value
        painted[:, cells] = picture[:, cells] // 2 + np.frombuffer(colour, np.uint8)[:, None] // 2
    return painted
