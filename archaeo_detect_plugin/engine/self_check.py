"""Proof that an installed engine works."""

from importlib import import_module

import torch

from ..core.errors import UserError
from ..core.networks import DEFAULT_NETWORK
from ..core.requests.base import Notify
from ..core.requests.self_check import CheckEngine, EngineChecked
from .device import choose_device, describe_device, laid_out
from .networks import build_network

# Jobs load these only when they need them, which would be late to learn that one is broken.
_MODULES = (".inference.detection", "segmentation_models_pytorch")
# NVIDIA's cards round the products of a convolution to three digits.
_MOST_ERROR = 0.05


@CheckEngine.handler
def check(request: CheckEngine, notify: Notify) -> EngineChecked:
    for name in _MODULES:
        import_module(name, __package__)
    device = choose_device(request.device)
    torch.manual_seed(0)
    # In training mode, the batch norms keep the signal of random weights from fading away.
    network, batch = build_network(DEFAULT_NETWORK, 3, 2).train(), torch.randn(2, 3, 64, 64)
    with torch.no_grad():
        expected = network(batch)
        logits = laid_out(network, device)(laid_out(batch, device)).cpu()
    if not torch.allclose(logits, expected, rtol=0, atol=_MOST_ERROR):
        raise UserError(
            f"PyTorch gives wrong numbers on {describe_device(device)}, so the engine cannot be used there."
        )
    build = "cu" + torch.version.cuda.replace(".", "") if torch.version.cuda else "cpu"
    return EngineChecked(str(torch.__version__), build, describe_device(device))
