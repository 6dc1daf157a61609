"""A model is one .safetensors file: the weights, with the card in its header."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from ..core.card import CARD_KEY, ModelCard, read_card, read_metadata
from ..core.errors import UserError
from ..core.system.files import replacing
from .channels import channel_count
from .networks import build_network
from .networks.spectral import Likelihood, Perceptron, RankedPerceptron
from .similar.network import SimilarityNetwork

_CHECKSUM_KEY = "archaeo_detect_sha256"
# In weights: half of the 4 KB in which disks store files.
_BLANK_RUN = 512


def new_network(card: ModelCard) -> nn.Module:
    if card.is_by_example:
        return SimilarityNetwork(card.input.bands, len(card.classes))
    channels, window = channel_count(card.input), card.input.window
    if card.input.ranked:
        return RankedPerceptron(channels, card.hidden_units, len(card.classes))
    if card.architecture == "mlp":
        return Perceptron(channels, window, card.hidden_units, len(card.classes))
    if card.architecture == "likelihood":
        return Likelihood(channels, window, len(card.classes))
    outputs = len(card.classes) + 1 if card.classes else channels
    return build_network(card.network, channels, outputs)


def save_model(path: Path, network: nn.Module, card: ModelCard) -> None:
    weights = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    metadata = {CARD_KEY: card.to_json(), _CHECKSUM_KEY: _checksum(weights)}
    with replacing(path) as draft:
        draft.write_bytes(save(weights, metadata))


def load_model(path: Path) -> tuple[nn.Module, ModelCard]:
    card = read_card(path)
    network = new_network(card)

    def damaged(cause: str) -> UserError:
        return UserError(f"The model {path.name} is damaged: {cause}. Get a fresh copy.")

    try:
        # Read, not mapped: Windows cannot replace a mapped file.
        weights = load(path.read_bytes())
        network.load_state_dict(weights)
    except (SafetensorError, RuntimeError) as error:
        raise damaged("its contents do not fit its own description") from error
    # Damaged weights would find nothing, which reads as "no sites".
    checksum = read_metadata(path).get(_CHECKSUM_KEY)
    if checksum is not None and checksum != _checksum(weights):
        raise damaged("its contents have changed since it was saved")
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise damaged("some of its values are not numbers")
    if checksum is None and any(_is_wiped(name, tensor, card) for name, tensor in weights.items()):
        raise damaged("part of it is blank, as after a copy that did not finish")
    return network.eval(), card


def _checksum(weights: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name in sorted(weights):
        digest.update(weights[name].numpy().tobytes())
    return digest.hexdigest()


def _is_wiped(name: str, tensor: Tensor, card: ModelCard) -> bool:
    """For models that have no checksum. Training leaves no layer all zero, nor a long run of zeros in one."""
    if (tensor.ndim > 1 or name.endswith("running_var")) and not tensor.any():
        return True
    if tensor.ndim < 4 or not card.training or tensor.numel() < _BLANK_RUN:
        return False
    # ImageNet weights have dead filters.
    if card.is_by_example or (not card.input.is_spectral and card.network.imagenet_weights):
        return False
    return not tensor.flatten().unfold(0, _BLANK_RUN, _BLANK_RUN).any(1).all()
