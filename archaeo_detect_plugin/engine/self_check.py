"""Proof that an installed engine works."""

from importlib import import_module

import torch

from ..core.errors import UserError
from ..core.messages import Message
from ..core.networks import DEFAULT_NETWORK
from .device import choose_device, describe_device, laid_out
from .networks import build_network

# Jobs load these only when they need them, which would be late to learn that one is broken.
_MODULES = (".inference.detection", "segmentation_models_pytorch")
# NVIDIA's cards round the products of a convolution to three digits.
_MOST_ERROR = 0.05


def check(request: Message) -> Message:
    for name in _MODULES:
        import_module(name, __package__)
    device = choose_device(request.fields.get("device", "auto"))
    torch.manual_seed(0)
    # In training mode, the batch norms keep the signal of random weights from fading away.
    network, batch = build_network(DEFAULT_NETWORK, 3, 2).train(), torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        expected = network(batch)
        logits = laid_out(network, device)(laid_out(batch, device)).cpu()
    if not torch.allclose(logits, expected, rtol=0, atol=_MOST_ERROR):
        raise UserError(f"PyTorch gives wrong numbers on {describe_device(device)}.")
    build = "cu" + torch.version.cuda.replace(".", "") if torch.version.cuda else "cpu"
    return Message("checked", {"torch": torch.__version__, "build": build, "device": describe_device(device)})
