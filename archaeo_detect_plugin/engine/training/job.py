"""One training request, from tiles on disk to a model file."""

import time
from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ...core.card import ModelCard
from ...core.messages import Message
from ...core.training import TrainingPlan
from ..device import choose_device, describe_device, repeatable
from ..model_file import load_model, save_model
from .dataset import Dataset
from .loop import Trainer
from .recipes import trainer_for
from .resume import SavedState
from .screening import set_candidates_aside


@repeatable()
def train(request: Message, send: Callable[[Message], None]) -> Message:
    """The best weights so far are always whole at the plan's checkpoint."""
    received = time.monotonic()
    plan, card = TrainingPlan(**request.fields["plan"]), ModelCard.from_json(request.fields["card"])
    device, checkpoint = choose_device(plan.device), Path(plan.checkpoint)
    send(Message("log", {"text": f"Running on {describe_device(device)}."}))
    state = SavedState(Path(plan.state), request) if plan.state else None
    history = state.history() if state and checkpoint.exists() else []
    dataset = Dataset.from_request(request, card.input.bands)
    if plan.screen_at:
        count = set_candidates_aside(dataset, Path(plan.start_from), plan.screen_at, device)
        send(
            Message("log", {"text": f"{count} possible site(s) in the terrain are not taught as background."})
        )
    spent = request.fields.get("seconds_spent", 0) + time.monotonic() - received
    trainer = trainer_for(dataset, card, plan, device, len(history), spent)
    if state and history:
        state.restore(trainer)
        send(Message("log", {"text": f"Carrying on after epoch {len(history)}."}))
    started = time.monotonic() - (history[-1]["seconds"] if history else 0)
    for record in history:
        send(Message("epoch", record))
    for record in trainer.epochs(lambda part: send(Message("progress", {"fraction": part})), len(history)):
        scores = record["validation"]
        if all(scores["rank"] >= earlier["validation"]["rank"] for earlier in history):
            training = {
                **card.training,
                **_method(card, plan, trainer, device),
                "best_epoch": record["epoch"],
            }
            threshold = plan.threshold or scores.get("threshold", card.threshold)
            save_model(
                checkpoint,
                trainer.network,
                replace(card, threshold=threshold, scores={"validation": scores}, training=training),
            )
        history.append({**record, "seconds": time.monotonic() - started})
        if state:
            state.save(trainer, history)
        send(Message("epoch", record))
    network, card = load_model(checkpoint)
    ending = {
        "epochs": len(history),
        "steps": history[-1]["steps"],
        "cut_short": history[-1]["steps"] < trainer.schedule.epochs * trainer.schedule.steps_per_epoch,
        "minutes": round(history[-1]["seconds"] / 60, 1),
    }
    save_model(checkpoint, network, replace(card, training={**card.training, **ending}))
    return Message("trained", arrays=trainer.objective.examples(network.to(device), card.threshold))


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
