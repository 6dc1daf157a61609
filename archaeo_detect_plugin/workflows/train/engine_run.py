"""Having the engine train on stored tiles, and keeping the best weights whatever happens."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count
from pathlib import Path

import numpy as np

from ...core.card import ModelCard, read_card
from ...core.errors import Cancelled, UserError
from ...core.progress import Progress
from ...core.requests.base import Notice
from ...core.requests.training import EpochRecord, Examples, TrainModel
from ...core.system.scratch import scratch_folder
from ...core.training import TrainingPlan
from ...core.wording import count_of
from ...runtime.client import Engine
from .data import TrainingSet, store_training_set
from .plan import Planned
from .tiling import Scene

_FEW_DEFIED = 0.1


@dataclass(frozen=True)
class Trained:
    card: ModelCard
    history: list[EpochRecord]
    examples: Examples

    @property
    def shortcoming(self) -> str:
        """A warning if the model misses a whole class or contradicts the review, and otherwise empty."""
        if verdicts := self.card.scores["validation"].get("verdicts"):
            return _defied(verdicts)
        unlearned = [
            name
            for name, entry in self.card.scores["validation"].get("objects", {}).items()
            if (entry["known"] or entry["simulated"]) and not (entry["hits"] or entry["simulated_hits"])
        ]
        if not unlearned:
            return ""
        return (
            "In the validation area, the model found none of the sites of the class "
            f"{' or '.join(unlearned)}. Do not use it to search for them. Train for longer, or check the "
            "labels."
        )


def _defied(verdicts: dict[str, dict[str, int]]) -> str:
    rejected, accepted = verdicts["rejected"], verdicts["accepted"]
    back, lost = rejected["reported"], accepted["checked"] - accepted["reported"]
    if back <= _FEW_DEFIED * rejected["checked"] and lost <= _FEW_DEFIED * accepted["checked"]:
        return ""
    return (
        f"The model still reports {back} of {rejected['checked']} rejected candidates, and misses {lost} of "
        f"{accepted['checked']} accepted sites. Train for longer, or check that you gave similar objects "
        "the same verdict."
    )


def checkpoint_beside(model: Path) -> Path:
    """A name that no file has yet."""
    names = (model.with_name(f"{model.stem}.unfinished-{number}.safetensors") for number in count(1))
    return next(name for name in names if not name.exists())


def run_training(
    engine: Engine,
    planned: Planned,
    scenes: Sequence[Scene],
    output: Path,
    progress: Progress,
    started: float,
) -> Trained:
    """`started` is when the time allowed began to run, by `time.monotonic`."""
    card, plan = planned.card, planned.plan
    for note in planned.notes:
        (progress.warn if note.is_warning else progress.info)(note.text)
    progress.info(
        f"Training on {count_of(card.input.bands, 'band')} of {card.input.kind} in cells of "
        f"{card.cell_size_m:.3g} m, starting from {card.training['start']}. The network looks at squares "
        f"(patches) of {card.patch_size} × {card.patch_size} cells, and is checked after each round of "
        "training (epoch)."
    )
    with scratch_folder() as folder, engine:
        ground = store_training_set(card, scenes, plan, folder)
        for site_class, cells in zip(card.classes, ground.cells(held_out=True)[1:], strict=True):
            if ground.split.validation and not cells and site_class.name not in plan.simulate.values():
                progress.warn(
                    f"All labels of {site_class.name} lie in one place, so none can be set aside to check "
                    "the model, and the class gets no score."
                )
        card = replace(card, training={**card.training, **ground.record(), "rasters": len(scenes)})
        return _run(engine, card, ground, plan, output, progress, time.monotonic() - started)


def _run(
    engine: Engine,
    card: ModelCard,
    ground: TrainingSet,
    plan: TrainingPlan,
    output: Path,
    progress: Progress,
    seconds_spent: float,
) -> Trained:
    checkpoint = Path(plan.checkpoint)
    progress.info(f"Until training ends, the best model so far is kept in {checkpoint}.")
    request = TrainModel(
        card=card,
        plan=plan,
        tile_folder=ground.store.folder,
        tiles=list(ground.amounts),
        cells_by_class=np.array(list(ground.amounts.values()), np.int64),
        split=ground.split,
        lookalikes=ground.lookalikes,
        reviewed=ground.reviewed,
        seconds_spent=seconds_spent,
    )
    history: list[EpochRecord] = []

    def log_epoch(notice: Notice) -> None:
        if isinstance(notice, EpochRecord):
            history.append(notice)
            progress.info(_epoch_line(notice))

    try:
        examples = engine.ask(request, log_epoch)
    except (Cancelled, UserError) as error:
        kept = (
            f"The best model so far is saved as {checkpoint}, and you can use it."
            if checkpoint.exists()
            else "The first round of training had not ended, so no model was saved."
        )
        raise type(error)(f"{error} {kept}".strip()) from error
    # Copied, so that the weights outlive a failure in writing the other outputs.
    shutil.copyfile(checkpoint, output)
    trained = Trained(read_card(output), history, examples)
    if trained.shortcoming:
        progress.warn(trained.shortcoming)
    return trained


def _epoch_line(record: EpochRecord) -> str:
    scores = record.validation
    parts = [f"training error {record.loss:.3f}"]
    if verdicts := scores.get("verdicts"):
        parts += [
            f"{verdicts[name]['reported']} of {verdicts[name]['checked']} {name} candidates reported"
            for name in ("accepted", "rejected")
            if verdicts[name]["checked"]
        ]
    elif "explained" in scores:
        parts += [
            f"validation error {scores['loss']:.3f}",
            f"{scores['explained']:.1%} of the variance reproduced",
        ]
    else:
        parts += [
            f"validation error {scores['loss']:.3f}",
            f"overlap with the labels (mean IoU) {scores['mean_iou']:.3f}",
        ]
    for name, entry in scores.get("objects", {}).items():
        if entry["f1"] is not None:
            parts.append(f"{name} F1 {entry['f1']:.3f}")
        elif entry["simulated"]:
            parts.append(
                f"{name} {entry['simulated_hits'] / entry['simulated']:.0%} of simulated sites found "
                f"({count_of(entry['false_alarms'], 'candidate')} in the real terrain)"
            )
    left = timedelta(seconds=round(record.seconds_left))
    return f"Round {record.epoch}: {', '.join(parts)}. Time left: {left}."
