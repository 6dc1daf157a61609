"""The weights that training starts from."""

from pathlib import Path

import torch
from torch import nn

from ...core.card import ModelCard
from ...core.training import TrainingPlan
from ...core.training_tiles import BACKGROUND
from ..channels import channel_count
from ..imagenet import load_imagenet, weights_at_hand, weights_from_hub
from ..model_file import load_model, new_network
from ..networks import head_of, module_of


def starting_network(card: ModelCard, plan: TrainingPlan) -> nn.Module:
    network = new_network(card)
    if plan.start_from:
        _inherit(network, card, plan)
    elif plan.imagenet:
        _load_imagenet(network, card, plan.imagenet_folder)
    return network


@torch.no_grad()
def _inherit(network: nn.Module, card: ModelCard, plan: TrainingPlan) -> None:
    """Everything but the outputs of new classes. A pretrained model's outputs are no classes at all."""
    earlier, earlier_card = load_model(Path(plan.start_from))
    (name, head), weights = head_of(network), earlier.state_dict()
    pairs = _inherited_outputs(card, earlier_card, plan) if card.classes and earlier_card.classes else {}
    if card.classes or earlier_card.classes:
        for part, fresh in head.state_dict().items():
            for new, old in pairs.items():
                fresh[new] = weights[f"{name}.{part}"][old]
            weights[f"{name}.{part}"] = fresh
    network.load_state_dict(weights)


def _inherited_outputs(card: ModelCard, earlier_card: ModelCard, plan: TrainingPlan) -> dict[int, int]:
    """New outputs to old ones, background included."""
    outputs = {entry.name: output for output, entry in enumerate(earlier_card.classes, 1)}
    pairs = {BACKGROUND: BACKGROUND}
    for new, entry in enumerate(card.classes, 1):
        if entry.name in plan.takes_after:
            pairs[new] = outputs[plan.takes_after[entry.name]]
    return pairs


def _load_imagenet(network: nn.Module, card: ModelCard, folder: str) -> None:
    spec = card.network
    path = weights_at_hand(spec, Path(folder)) if folder else weights_from_hub(spec)
    channels = channel_count(card.input)
    load_imagenet(path, spec, lambda weights: module_of(spec).load_imagenet(network, weights, channels))
