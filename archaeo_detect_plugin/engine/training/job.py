"""One training request, from tiles on disk to a model file."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from ...core.card import ModelCard
from ...core.messages import Message
from ...core.training import TrainingPlan
from ..device import choose_device, describe_device
from ..model_file import load_model, save_model
from ..predictor import Predictor
from .dataset import Dataset
from .examples import examples
from .labelled import BalancedPatches, FixedPatches
from .loop import Trainer
from .patches import PatchSource
from .recipes import DefaultRecipe, KaramitrouRecipe
from .schedule import Schedule
from .simulated import SimulatedPatches, simulated_samples
from .start import starting_network
from .validation import Sample, held_out_samples, validation_cells


class _Effort(NamedTuple):
    batch_cells: int
    steps_per_epoch: int
    rate: float


# Many small steps teach more than a few large ones in the same time on a CPU.
_EFFORTS = {
    "slim": _Effort(4 * 256**2, 50, 5e-3),
    "simplenet": _Effort(2 * 256**2, 100, 5e-3),
    "resnet": _Effort(2 * 256**2, 30, 2e-3),
    "segnet": _Effort(256**2, 10, 1e-3),
}
_SIMULATED_STEPS_PER_EPOCH = 1250
_FINE_TUNING_RATE = 0.3


def train(request: Message, send: Callable[[Message], None]) -> Message:
    """The best weights so far are always whole at the plan's checkpoint."""
    plan, card = TrainingPlan(**request.fields["plan"]), ModelCard.from_json(request.fields["card"])
    device = choose_device(plan.device)
    send(Message("log", {"text": f"Running on {describe_device(device)}."}))
    dataset = Dataset.from_request(request, card.input.bands)
    trainer = _trainer(
        dataset, card, plan, device, lambda fraction: send(Message("progress", {"fraction": fraction}))
    )
    started, best, checkpoint = time.monotonic(), -math.inf, Path(plan.checkpoint)
    for record in trainer.epochs():
        scores = record["validation"]
        if scores["rank"] >= best:
            best = scores["rank"]
            training = {**card.training, **_method(card, plan, trainer), "best_epoch": record["epoch"]}
            save_model(
                checkpoint,
                trainer.network,
                replace(
                    card, threshold=scores["threshold"], scores={"validation": scores}, training=training
                ),
            )
        send(Message("epoch", record))
    network, card = load_model(checkpoint)
    ending = {
        "epochs": record["epoch"],
        "cut_short": record["steps"] < trainer.schedule.epochs * trainer.schedule.steps_per_epoch,
        "minutes": round((time.monotonic() - started) / 60, 1),
    }
    save_model(checkpoint, network, replace(card, training={**card.training, **ending}))
    predictor = Predictor(network.to(device), card, device)
    return Message("trained", arrays=examples(predictor, card, held_out_samples(dataset)))


def _trainer(
    dataset: Dataset,
    card: ModelCard,
    plan: TrainingPlan,
    device: torch.device,
    advance: Callable[[float], None],
) -> Trainer:
    started = time.monotonic()
    torch.manual_seed(plan.seed)
    torch.backends.cudnn.deterministic = True
    rng = np.random.default_rng(plan.seed)
    network = starting_network(card, plan).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    patches: PatchSource
    epochs: int | None
    if plan.recipe == "karamitrou":
        patches = FixedPatches(dataset, card, plan.paper_patches, rng)
        batch_size, rate = KaramitrouRecipe.BATCH_AND_RATE[plan.paper_patches]
        steps, epochs, shares = (
            plan.paper_patches // batch_size,
            plan.epochs or KaramitrouRecipe.EPOCHS,
            _shares(patches, card, plan.paper_patches),
        )
    else:
        patches = (SimulatedPatches if plan.simulate else BalancedPatches)(dataset, card, rng)
        batch_size, steps, rate = _effort(dataset, card, plan)
        epochs, shares = plan.epochs, _shares(patches, card, 200)
    seconds = plan.seconds and max(1, plan.seconds - (time.monotonic() - started))
    schedule = Schedule(epochs, seconds, steps, flexible=plan.recipe == "default")
    recipe = (KaramitrouRecipe if plan.recipe == "karamitrou" else DefaultRecipe)(
        network, schedule, rate, shares.to(device)
    )

    def validation() -> Iterator[Sample]:
        yield from held_out_samples(dataset)
        if plan.simulate:
            yield from simulated_samples(dataset, card)

    return Trainer(network, card, device, patches, batch_size, recipe, schedule, validation, advance)


def _effort(dataset: Dataset, card: ModelCard, plan: TrainingPlan) -> tuple[int, int, float]:
    """Batch size, steps an epoch and learning rate."""
    effort = _EFFORTS.get(card.encoder or card.architecture, _EFFORTS["resnet"])
    batch_size = min(32, effort.batch_cells // card.patch_size**2)
    # A cell costs three times as much to train on as to validate, so validation takes about a seventh.
    steps = max(
        effort.steps_per_epoch, 2 * validation_cells(dataset, card) // (batch_size * card.patch_size**2)
    )
    rate = effort.rate * (_FINE_TUNING_RATE if plan.start_from or plan.imagenet else 1)
    return batch_size, _SIMULATED_STEPS_PER_EPOCH if plan.simulate else steps, rate


def _shares(patches: PatchSource, card: ModelCard, count: int) -> torch.Tensor:
    """Each class's share of the cells in the patches."""
    counts = np.sum([np.bincount(patches.draw().labels.ravel(), minlength=256) for _ in range(count)], 0)
    return torch.tensor(counts[: len(card.classes) + 1] / counts.sum(), dtype=torch.float32)


def _method(card: ModelCard, plan: TrainingPlan, trainer: Trainer) -> dict[str, Any]:
    libraries = {name: version(name) for name in ("torch", "segmentation-models-pytorch", "numpy")}
    return {
        "recipe": plan.recipe,
        "simulated": plan.simulate,
        "start": "another model"
        if plan.start_from
        else "ImageNet weights"
        if plan.imagenet
        else "random weights",
        "seed": plan.seed,
        "batch_size": trainer.batch_size,
        "steps_per_epoch": trainer.schedule.steps_per_epoch,
        "device": describe_device(trainer.device),
        "versions": {**card.training.get("versions", {}), **libraries},
    }
