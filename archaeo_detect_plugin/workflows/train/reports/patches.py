"""Pictures of patches, with their labels and what a model makes of them."""

import numpy as np

from ....core.card import ModelCard
from ....core.training_tiles import IGNORE
from ...pages.page import Html, image, tag
from ..engine_run import Trained


def patch_panels(trained: Trained, index: int) -> list[Html]:
    examples, picture = trained.examples, trained.examples["pictures"][index]
    return [
        image(picture, "input"),
        image(_painted(picture, examples["truth"][index], trained.card), "labels"),
        image(_painted(picture, examples["predicted"][index], trained.card), "prediction"),
    ]


def class_legend(card: ModelCard) -> list[str]:
    return [
        part
        for entry in card.classes
        for part in (tag("span", " ■ ", style=f"color:{entry.colour}"), entry.name)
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
