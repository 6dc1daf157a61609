"""A model is one .safetensors file: the weights, with the card in its header."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import nn

from ..core.card import CARD_KEY, ModelCard, read_card
from ..core.errors import UserError
from ..core.files import replacing
from .channels import channel_count
from .networks import build_network
from .networks.spectral import Likelihood, Perceptron, RankedPerceptron


def new_network(card: ModelCard) -> nn.Module:
    channels, window = channel_count(card.input), card.input.window
    if card.input.ranked:
        return RankedPerceptron(channels, card.hidden_units, len(card.classes))
    if card.architecture == "mlp":
        return Perceptron(channels, window, card.hidden_units, len(card.classes))
    if card.architecture == "likelihood":
        return Likelihood(channels, window, len(card.classes))
    return build_network(
        card.architecture, card.encoder, channels, len(card.classes) + 1 if card.classes else channels
    )


def save_model(path: Path, network: nn.Module, card: ModelCard) -> None:
    weights = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    with replacing(path) as draft:
        draft.write_bytes(save(weights, {CARD_KEY: card.to_json()}))


def load_model(path: Path) -> tuple[nn.Module, ModelCard]:
    card = read_card(path)
    network = new_network(card)
    damaged = UserError(
        f"The model {path.name} is damaged: its weights do not fit its card. Get a fresh copy."
    )
    try:
        # Read, not mapped: Windows cannot replace a mapped file.
        weights = load(path.read_bytes())
        network.load_state_dict(weights)
    except (SafetensorError, RuntimeError) as error:
        raise damaged from error
    # NaN weights would find nothing, which reads as "no sites".
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise damaged
    return network.eval(), card
