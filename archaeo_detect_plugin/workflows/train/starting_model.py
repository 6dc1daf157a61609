"""Choosing the model that training starts from."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...core.card import ModelCard, read_card
from ...core.errors import UserError
from ...core.inventory import class_key
from ...geo.vector.labels import Label
from ..shared.search import BUNDLED_MODEL
from .classes import are_earthwork_sized
from .settings import TrainSettings

_COARSEST_FOR_BUNDLED_M = 1.1


class Model(NamedTuple):
    path: Path
    card: ModelCard

    @classmethod
    def read(cls, path: Path) -> "Model":
        return cls(path, read_card(path))

    @property
    def is_bundled(self) -> bool:
        return self.path == BUNDLED_MODEL


def named_start(settings: TrainSettings) -> Model | None:
    """The one that was asked for, or else the one that found the reviewed candidates."""
    path = BUNDLED_MODEL if settings.first_weights == "bundled" else settings.start_from
    if settings.review and settings.review.model and settings.leaves_start_open:
        path = _unchanged(settings.review.model, settings.review.model_digest)
    if path is None:
        return None
    start = Model.read(path)
    if start.card.input.is_spectral:
        raise UserError("A spectral classifier cannot be fine-tuned. Train it again with more labels.")
    if start.card.is_by_example:
        raise UserError(
            f"{path.name} is a saved search by example, which cannot be fine-tuned. Search again with more "
            "examples, or leave the model to fine-tune empty."
        )
    return start


def _unchanged(model: Path, digest: str) -> Path:
    if not model.is_file() or digest not in ("", hashlib.sha256(model.read_bytes()).hexdigest()):
        raise UserError(
            f"These candidates were found by the model {model}, which has since been "
            f"{'replaced' if model.is_file() else 'moved or deleted'}. Give the model to fine-tune "
            "(START_FROM), or set FIRST_WEIGHTS to bundled or random."
        )
    return model


def bundled_suits(
    settings: TrainSettings, bundled: ModelCard, labels: Sequence[Label], coarsest_cell_m: float
) -> bool:
    """It is the best start for small earthworks on fine terrain, unless something else was asked for."""
    if not settings.leaves_start_open:
        return False
    if settings.patch_size not in (None, bundled.patch_size):
        return False
    if settings.cell_size_m not in (None, bundled.cell_size_m):
        return False
    if settings.simulate:
        return True
    if settings.review and settings.review.classes:
        own = {class_key(entry.name) for entry in bundled.classes}
        if own.intersection(map(class_key, settings.review.classes)):
            return True
    if settings.class_kind == "areas" or coarsest_cell_m > _COARSEST_FOR_BUNDLED_M:
        return False
    return are_earthwork_sized(labels, bundled.cell_size_m)
