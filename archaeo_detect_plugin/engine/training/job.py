"""One training request, from tiles on disk to a model file."""

import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ...core.card import ModelCard
from ...core.requests.base import FractionDone, LogLine, Notify
from ...core.requests.training import EpochRecord, Examples, TrainModel
from ...core.training import TrainingPlan
from ...core.wording import count_of
from ..device import choose_device, describe_device, repeatable
from ..model_file import load_model, save_model
from .dataset import Dataset
from .loop import Trainer
from .recipes import trainer_for
from .resume import SavedState
from .screening import set_candidates_aside


@TrainModel.handler
@repeatable()
def train(request: TrainModel, notify: Notify) -> Examples:
    """The best weights so far are always whole at the plan's checkpoint."""
    received = time.monotonic()
    plan, card = request.plan, request.card
    device, checkpoint = choose_device(plan.device), Path(plan.checkpoint)
    notify(LogLine(f"Running on {describe_device(device)}."))
    state = SavedState(Path(plan.state), request) if plan.state else None
    history: list[EpochRecord] = state.history() if state and checkpoint.exists() else []
    dataset = Dataset.from_request(request)
    if plan.screen_at:
        count = set_candidates_aside(dataset, Path(plan.start_from), plan.screen_at, device)
        notify(
            LogLine(
                f"The starting model sees {count_of(count, 'possible site')} in the terrain. Such places "
                "are not taught as background."
            )
        )
    spent = request.seconds_spent + time.monotonic() - received
    trainer = trainer_for(dataset, card, plan, device, len(history), spent)
    if state and history:
        state.restore(trainer)
        notify(LogLine(f"Training continues after round {len(history)}."))
    started = time.monotonic() - (history[-1].seconds_trained if history else 0)
    for record in history:
        notify(record)
    for record in trainer.epochs(lambda fraction: notify(FractionDone(fraction)), len(history)):
        scores = record.validation
        if all(scores["rank"] >= earlier.validation["rank"] for earlier in history):
            training = {**card.training, **_method(card, plan, trainer, device), "best_epoch": record.epoch}
            threshold = plan.threshold or scores.get("threshold", card.threshold)
            best = replace(card, threshold=threshold, scores={"validation": scores}, training=training)
            save_model(checkpoint, trainer.network, best)
        history.append(replace(record, seconds_trained=time.monotonic() - started))
        if state:
            state.save(trainer, history)
        notify(history[-1])
    network, card = load_model(checkpoint)
    last = history[-1]
    ending = {
        "epochs": len(history),
        "steps": last.steps,
        "cut_short": last.steps < trainer.schedule.epochs * trainer.schedule.steps_per_epoch,
        "minutes": round(last.seconds_trained / 60, 1),
    }
    save_model(checkpoint, network, replace(card, training={**card.training, **ending}))
    return trainer.objective.examples(network.to(device), card.threshold)


def _method(card: ModelCard, plan: TrainingPlan, trainer: Trainer, device: torch.device) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("torch", "segmentation-models-pytorch", "numpy")}
    return {
        **({"objective": plan.objective} if plan.objective else {"recipe": plan.recipe}),
        "seed": plan.seed,
        "encoder_frozen": trainer.frozen is not None,
        "batch_size": trainer.objective.batch_size,
        "steps_per_epoch": trainer.schedule.steps_per_epoch,
        "device": describe_device(device),
        "versions": {**card.training.get("versions", {}), **libraries},
    }
