"""Having the engine train on stored tiles, and keeping the best weights whatever happens."""

import shutil
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from ..core.card import ModelCard, read_card
from ..core.errors import Cancelled, UserError
from ..core.messages import Message
from ..core.progress import Progress
from ..core.split import Split
from ..core.tiles import Tile, TileStore
from ..core.training import TrainingPlan
from ..runtime.client import Engine


@dataclass(frozen=True)
class Ground:
    store: TileStore
    amounts: Mapping[Tile, np.ndarray]
    split: Split

    def cells(self, held_out: bool) -> np.ndarray:
        """By class, background first."""
        training = sum(self.amounts[tile] for tile in self.split.training)
        return np.asarray(sum(self.amounts.values()) - training if held_out else training)


@dataclass(frozen=True)
class Trained:
    card: ModelCard
    history: list[dict[str, Any]]
    examples: dict[str, np.ndarray]


def checkpoint_beside(model: Path) -> Path:
    """A name that no file has yet."""
    names = (model.with_name(f"{model.stem}.unfinished-{number}.safetensors") for number in count(1))
    return next(name for name in names if not name.exists())


def run_training(
    engine: Engine, card: ModelCard, ground: Ground, plan: TrainingPlan, output: Path, progress: Progress
) -> Trained:
    checkpoint = Path(plan.checkpoint)
    progress.info(f"Until training ends, its best weights so far are kept in {checkpoint}.")
    training = set(ground.split.training)
    arrays = {
        "tiles": np.array(list(ground.amounts), np.int64),
        "amounts": np.array(list(ground.amounts.values()), np.int64),
        "is_training": np.array([tile in training for tile in ground.amounts]),
        "validation": np.array(
            [(scene, *astuple(window)) for scene, window in ground.split.validation], np.int64
        ),
    }
    engine.send(
        Message(
            "train", {"card": card.to_json(), "tiles": str(ground.store.folder), "plan": asdict(plan)}, arrays
        )
    )
    history = []
    try:
        while (reply := engine.receive()).kind == "epoch":
            history.append(reply.fields)
            progress.info(_epoch_line(reply.fields))
    except (Cancelled, UserError) as error:
        kept = (
            f"The best weights so far are in {checkpoint}, which is a usable model."
            if checkpoint.exists()
            else "No epoch had ended, so no weights were kept."
        )
        raise type(error)(f"{error} {kept}".strip()) from error
    # Copied, so that the weights outlive a failure in writing the other outputs.
    shutil.copyfile(checkpoint, output)
    return Trained(read_card(output), history, reply.arrays)


def _epoch_line(record: dict[str, Any]) -> str:
    scores = record["validation"]
    parts = [
        f"loss {record['loss']:.3f}",
        f"validation loss {scores['loss']:.3f}",
        f"mean IoU {scores['mean_iou']:.3f}",
    ]
    parts += [
        f"{name} F1 {entry['f1']:.3f}" for name, entry in scores["objects"].items() if entry["f1"] is not None
    ]
    left = timedelta(seconds=round(record["seconds_left"]))
    return f"Epoch {record['epoch']}: {', '.join(parts)}; {left} left."
