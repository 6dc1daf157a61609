"""The weights that training starts from."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from ...core.card import ModelCard
from ...core.errors import UserError
from ...core.inventory import class_key
from ...core.tiles import IGNORE
from ...core.training import TrainingPlan
from ..channels import channel_count
from ..model_file import load_model, new_network
from ..networks import head_of
from .patches import PatchSource, as_batch

_PATCHES_TO_COMPARE = 64
_LEAST_SHARE_FOUND = 0.25


def starting_network(card: ModelCard, plan: TrainingPlan) -> nn.Module:
    network = new_network(card)
    if plan.start_from:
        _inherit(network, card, *load_model(Path(plan.start_from)))
    elif plan.imagenet:
        _load_imagenet(network.get_submodule("encoder"), card, plan.imagenet_folder)
    return network


@torch.no_grad()
def _inherit(network: nn.Module, card: ModelCard, earlier: nn.Module, earlier_card: ModelCard) -> None:
    """Everything but the outputs of new classes. A pretrained model's outputs are no classes at all."""
    (name, head), weights = head_of(network), earlier.state_dict()
    pairs = {0: 0, **_same_classes(card, earlier_card)} if card.classes and earlier_card.classes else {}
    if card.classes or earlier_card.classes:
        for part, fresh in head.state_dict().items():
            for new, old in pairs.items():
                fresh[new] = weights[f"{name}.{part}"][old]
            weights[f"{name}.{part}"] = fresh
    network.load_state_dict(weights)


def _same_classes(card: ModelCard, earlier_card: ModelCard) -> dict[int, int]:
    """New outputs to old ones."""
    outputs = {class_key(entry.name): output for output, entry in enumerate(earlier_card.classes, 1)}
    keys = [class_key(entry.name) for entry in card.classes]
    return {new: outputs[key] for new, key in enumerate(keys, 1) if key in outputs}


@torch.no_grad()
def adopt_nearest_classes(
    network: nn.Module, card: ModelCard, plan: TrainingPlan, patches: PatchSource
) -> bool:
    """Start each new class from the old one that finds most of it: a "Grabhügel" from "barrow".

    Returns whether every class now has a trained output.
    """
    earlier, earlier_card = load_model(Path(plan.start_from))
    new_outputs = set(range(1, len(card.classes) + 1)) - _same_classes(card, earlier_card).keys()
    if not earlier_card.classes or not new_outputs:
        return bool(earlier_card.classes)
    found = torch.zeros(IGNORE + 1, len(earlier_card.classes) + 1)
    for _ in range(_PATCHES_TO_COMPARE):
        channels, labels = as_batch([patches.draw()], card, torch.device("cpu"))
        found.index_add_(0, labels.flatten(), earlier(channels)[0].softmax(0).flatten(1).T)
    shares, nearest = (found / found.sum(1, keepdim=True).clamp(min=1))[:, 1:].max(1)
    adopted = [new for new in new_outputs if shares[new] >= _LEAST_SHARE_FOUND]
    for fresh, old in zip(head_of(network)[1].parameters(), head_of(earlier)[1].parameters(), strict=True):
        fresh[adopted] = old[nearest[adopted] + 1].to(fresh.device)
    return len(adopted) == len(new_outputs)


def _load_imagenet(encoder: nn.Module, card: ModelCard, folder: str) -> None:
    from timm.models import adapt_input_conv

    repository = f"timm/{card.encoder}.a1_in1k"
    offline = (
        f"Download model.safetensors from huggingface.co/{repository}, and give its folder as "
        "IMAGENET_FOLDER."
    )
    path = Path(folder, "model.safetensors") if folder else _download(repository, offline)
    try:
        weights = {name: tensor for name, tensor in load_file(path).items() if not name.startswith("fc.")}
        weights["conv1.weight"] = adapt_input_conv(channel_count(card.input), weights["conv1.weight"])
        encoder.load_state_dict(weights)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise UserError(
            f"{path} is missing, or does not hold weights for {card.encoder}. {offline}"
        ) from error


def _download(repository: str, remedy: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        # No revision is pinned: the file holds only numbers, whose shapes are checked.
        return Path(hf_hub_download(repository, "model.safetensors"))  # nosec B615
    except Exception as error:  # the hub's client raises many kinds, and they change between releases
        raise UserError(f"The ImageNet weights could not be fetched. {remedy}") from error
