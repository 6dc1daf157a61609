"""The objective of a review: follow its verdicts, and otherwise answer as the first model did.

A review says nothing about ground without a verdict, which may hold sites that nobody was shown.
Holding the network to its earlier answers there (learning without forgetting, Li and Hoiem 2017)
also keeps the classes that the review lacks.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ....core.card import ModelCard
from ....core.requests.training import Examples
from ....core.training_tiles import BACKGROUND, IGNORE
from ..patches.review import CLEARANCE_CELLS, SIMULATED, ReviewPatches
from ..patches.source import as_batch, outputs_of
from ..validation.verdict_check import VerdictCheck

# A verdict pushes no further than these probabilities, so that it changes no more than it must.
# A rejected candidate goes so far below the threshold at which it was found, or to the least given here.
_BELOW_THRESHOLD, _LEAST_REJECTED, _ACCEPTED = 0.25, 0.3, 0.95
# Each patch's verdicts count as this many cells, however small or large the objects are.
_VERDICT_CELLS = 100
# A candidate without a verdict is held only lightly, and so can follow the rejected ones that it is like.
_CANDIDATE_WEIGHT, _CANDIDATE_PROBABILITY = 0.1, 0.05
_SIMULATED_WEIGHT = 2


@dataclass
class ReviewObjective:
    """The network's first outputs are those of `first_model`. New classes follow them."""

    card: ModelCard
    device: torch.device
    patches: ReviewPatches
    check: VerdictCheck
    first_model: nn.Module
    batch_size: int

    def loss(self, network: nn.Module) -> Tensor:
        patches = self.patches.batch(self.batch_size)
        channels, labels = as_batch(patches, self.card, self.device)
        with torch.no_grad():
            earlier = outputs_of(self.first_model, channels).contiguous().softmax(1)
        logs = outputs_of(network, channels).contiguous().log_softmax(1)
        judged, simulated_site = labels < SIMULATED, _grown(labels == SIMULATED)
        candidate = earlier[:, BACKGROUND] < 1 - _CANDIDATE_PROBABILITY
        weights = torch.where(
            simulated_site, _SIMULATED_WEIGHT, torch.where(candidate, _CANDIDATE_WEIGHT, 1.0)
        )
        held = ~_grown(judged) & ((labels != IGNORE) | simulated_site)
        drift = (_divergence(earlier, logs) * weights * held).sum()
        rejected = max(_LEAST_REJECTED, self.check.threshold - _BELOW_THRESHOLD)
        return (drift / _VERDICT_CELLS + _disagreement(logs, labels, judged, rejected)) / len(patches)

    def validate(self, network: nn.Module) -> dict[str, Any]:
        outcome = self.check.run(network)
        self.patches.stress(outcome.not_followed)
        return {
            "rank": -len(outcome.not_followed),
            "threshold": self.check.threshold,
            "verdicts": outcome.counts,
        }

    def examples(self, network: nn.Module, threshold: float) -> Examples:
        return Examples(labelled=self.check.pictures(network))


def _divergence(earlier: Tensor, logs: Tensor) -> Tensor:
    """Kullback and Leibler's, for each cell."""
    return (earlier * (earlier.clamp(min=1e-8).log() - logs[:, : earlier.shape[1]])).sum(1)


def _disagreement(logs: Tensor, labels: Tensor, judged: Tensor, rejected: float) -> Tensor:
    """`rejected` is the probability of a site that a rejected candidate may keep."""
    right = logs.gather(1, torch.where(judged, labels, BACKGROUND)[:, None])[:, 0]
    errors = (torch.where(labels == BACKGROUND, 1 - rejected, _ACCEPTED).log() - right).relu() * judged
    return (errors.sum((1, 2)) / judged.sum((1, 2)).clamp(min=1)).sum()


def _grown(cells: Tensor) -> Tensor:
    """By the clearance on every side. Max pooling gives the same, but slowly on a CPU."""
    across = cells.clone()
    for step in range(1, CLEARANCE_CELLS + 1):
        across[..., step:] |= cells[..., :-step]
        across[..., :-step] |= cells[..., step:]
    grown = across.clone()
    for step in range(1, CLEARANCE_CELLS + 1):
        grown[..., step:, :] |= across[..., :-step, :]
        grown[..., :-step, :] |= across[..., step:, :]
    return grown
