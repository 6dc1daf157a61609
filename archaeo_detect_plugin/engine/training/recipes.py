"""A recipe puts together the patches, the loss, the optimiser and the schedule."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from ...core.card import ModelCard
from ...core.networks import TrainingEffort
from ...core.training import TrainingPlan
from ..device import laid_out
from ..model_file import load_model
from ..networks import encoder_of
from ..networks.folding import folded
from .dataset import Dataset
from .first_weights import starting_network
from .loop import Trainer
from .objectives.losses import cross_entropy, entropy_and_dice
from .objectives.reconstruction import Reconstruction
from .objectives.review import ReviewObjective
from .objectives.segmentation import Segmentation
from .optimisers import Optimiser, muon_and_adamw, plain_adam
from .patches.labelled import BalancedPatches, UnlabelledPatches
from .patches.papers import FixedPatches, object_places, random_places
from .patches.review import ReviewPatches
from .patches.simulated import SimulatedPatches, simulated_cells
from .patches.source import MixedPatches, PatchSource
from .schedule import Schedule
from .validation.samples import validation_cells
from .validation.verdict_check import VerdictCheck

# Shares of the network's learning rate.
_IMAGENET_RATE = 0.3
_FINE_TUNING_RATE = 0.1
_REVIEW_RATE = 0.5
_REAL_SHARE = 0.3  # of the patches, beside simulated ones
_KARAMITROU_BATCH_AND_RATE = {500: (5, 1e-4), 2000: (15, 1e-3)}
_KAZIMI_BATCH, _KAZIMI_EPOCHS = 32, 100


@dataclass
class _Run:
    dataset: Dataset
    card: ModelCard
    plan: TrainingPlan
    device: torch.device
    network: nn.Module
    rng: np.random.Generator
    started: float  # when the time allowed began to run

    @property
    def effort(self) -> TrainingEffort:
        return self.card.network.effort

    @property
    def batch_size(self) -> int:
        return min(32, self.effort.batch_cells // self.card.patch_size**2)

    def steps_for(self, epoch_cells: int) -> int:
        return max(self.effort.steps_per_epoch, epoch_cells // (self.batch_size * self.card.patch_size**2))

    def schedule(self, steps: int, paper_epochs: int | None = None) -> Schedule:
        epochs, seconds = self.plan.epochs or paper_epochs, self.plan.seconds
        if not epochs and self.plan.enough_patches:
            epochs = math.ceil(self.plan.enough_patches / self.batch_size / steps)
        if seconds:
            # Reading and setting up count against the time allowed, but must not use it all up.
            seconds = max(seconds / 2, seconds - (time.monotonic() - self.started))
        return Schedule(epochs, seconds, steps, flexible=not paper_epochs)

    def shares(self, patches: PatchSource, count: int) -> Tensor:
        """Each class's share of the cells in the patches."""
        counts = np.sum([np.bincount(patches.draw().labels.ravel(), minlength=256) for _ in range(count)], 0)
        shares = counts[: len(self.card.classes) + 1] / counts.sum()
        return torch.tensor(shares, dtype=torch.float32, device=self.device)


def trainer_for(
    dataset: Dataset,
    card: ModelCard,
    plan: TrainingPlan,
    device: torch.device,
    epochs_done: int = 0,
    seconds_spent: float = 0,
) -> Trainer:
    started = time.monotonic() - seconds_spent
    torch.manual_seed(plan.seed)
    network = laid_out(starting_network(card, plan), device)
    run = _Run(dataset, card, plan, device, network, np.random.default_rng([plan.seed, epochs_done]), started)
    if plan.review_threshold:
        return _review(run, plan.review_threshold)
    if plan.objective:
        return _pretraining(run)
    return {"default": _default, "karamitrou": _karamitrou, "kazimi": _kazimi}[plan.recipe](run)


def _default(run: _Run) -> Trainer:
    dataset, card, plan = run.dataset, run.card, run.plan
    patches: PatchSource = BalancedPatches(dataset, card, run.rng)
    # A cell costs three times as much to train on as to validate, so validation takes about a seventh.
    epoch_cells = 2 * validation_cells(dataset, card)
    if plan.simulate:
        labelled = dataset.lookalikes or any(cells[1:].any() for cells in dataset.training.values())
        simulated = SimulatedPatches(dataset, card, plan.simulate, run.rng)
        patches = MixedPatches(patches, simulated, _REAL_SHARE if labelled else 0, run.rng)
        epoch_cells = 2 * epoch_cells + 4 * simulated_cells(dataset)
    shares = run.shares(patches, 200)
    # Objects are too small to be learned without more weight. Areas would spread beyond their edges.
    boost = shares.new_tensor([4, *(4 if entry.compact else 1 for entry in card.classes)])
    criterion = entropy_and_dice(
        run.network, (shares.max() / shares.clamp(min=1e-6)).pow(0.25).minimum(boost)
    )
    schedule = run.schedule(run.steps_for(epoch_cells))
    rate = run.effort.learning_rate
    if plan.fine_tuning:
        rate *= _FINE_TUNING_RATE
    elif plan.imagenet:
        rate *= _IMAGENET_RATE
    return Trainer(
        run.network,
        Segmentation(
            dataset,
            card,
            run.device,
            patches,
            run.batch_size,
            criterion,
            plan.simulate,
            threshold=plan.threshold,
        ),
        muon_and_adamw(run.network, lambda step: rate * schedule.rate(step)),
        schedule,
    )


def _review(run: _Run, threshold: float) -> Trainer:
    first_model, _ = load_model(Path(run.plan.start_from))
    check = VerdictCheck(run.dataset, run.card, run.device, threshold)
    objective = ReviewObjective(
        run.card,
        run.device,
        ReviewPatches(run.dataset, run.card, run.plan.simulate, run.rng),
        check,
        laid_out(folded(first_model), run.device),
        run.batch_size,
    )
    schedule, rate = run.schedule(run.effort.steps_per_epoch), run.effort.learning_rate * _REVIEW_RATE
    optimiser = muon_and_adamw(run.network, lambda step: rate * schedule.rate(step))
    return Trainer(run.network, objective, optimiser, schedule, steady_norms=True)


def _karamitrou(run: _Run) -> Trainer:
    """Karamitrou et al. (2022). The paper leaves two things open: the gradient's norm is clipped at 1,
    and classes are weighted by their inverse frequency.
    """
    count = run.plan.paper_patches
    batch_size, rate = _KARAMITROU_BATCH_AND_RATE[count]
    patches = FixedPatches(run.dataset, run.card, random_places(run.dataset, count, run.rng), run.rng)
    shares, steps = run.shares(patches, count), count // batch_size
    criterion = cross_entropy(torch.where(shares > 0, 1 / shares, 0))
    adam = torch.optim.Adam(run.network.parameters(), rate, betas=(0.9, 0.999), eps=1e-8, weight_decay=1e-9)
    return Trainer(
        run.network,
        Segmentation(run.dataset, run.card, run.device, patches, batch_size, criterion),
        Optimiser([adam], lambda step: rate * 0.4 ** (step // steps // 5), most_norm=1.0),
        run.schedule(steps, paper_epochs=30),
    )


def _kazimi(run: _Run) -> Trainer:
    """The second stage of Kazimi et al. (2021). From random weights, their control, nothing is frozen."""
    frozen = encoder_of(run.network).requires_grad_(False) if run.plan.start_from else None
    places = object_places(run.dataset, run.card, run.rng)
    patches = FixedPatches(run.dataset, run.card, places, run.rng)
    criterion = cross_entropy(torch.ones(len(run.card.classes) + 1, device=run.device))
    return Trainer(
        run.network,
        Segmentation(
            run.dataset, run.card, run.device, patches, _KAZIMI_BATCH, criterion, ranked_by_iou=True
        ),
        plain_adam(run.network),
        run.schedule(max(1, len(places) // _KAZIMI_BATCH), _KAZIMI_EPOCHS),
        frozen,
    )


def _pretraining(run: _Run) -> Trainer:
    """The auto-encoder is trained as Kazimi et al. train it."""
    masked = run.plan.objective == "masked"
    schedule = run.schedule(2 * run.effort.steps_per_epoch, None if masked else _KAZIMI_EPOCHS)
    batch_size = run.batch_size if masked or run.card.patch_size > 64 else _KAZIMI_BATCH
    patches = UnlabelledPatches(run.dataset, run.card, run.rng)
    objective = Reconstruction(run.dataset, run.card, run.device, patches, batch_size, masked, run.rng)
    if masked:
        optimiser = muon_and_adamw(run.network, lambda step: run.effort.learning_rate * schedule.rate(step))
    else:
        optimiser = plain_adam(run.network)
    return Trainer(run.network, objective, optimiser, schedule)
