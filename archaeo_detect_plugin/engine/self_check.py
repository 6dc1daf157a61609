"""Proof that an installed engine works."""

import torch

from ..core.errors import UserError
from ..core.messages import Message
from .device import choose_device, describe_device
from .networks import build_network


def check(request: Message) -> Message:
    device = choose_device("auto")
    network = build_network("deeplabv3plus", "slim", 3, 2).to(device).eval()
    with torch.inference_mode():
        logits = network(torch.randn(1, 3, 64, 64, device=device))
    if not logits.isfinite().all():
        raise UserError(f"PyTorch gives wrong numbers on {describe_device(device)}. Install the cpu build.")
    return Message("checked", {"torch": torch.__version__, "device": describe_device(device)})
