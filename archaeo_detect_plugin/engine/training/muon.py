"""The Muon optimiser (Jordan et al. 2024), for convolutions.

torch's own takes only matrices, and always works in bfloat16, which most laptop CPUs emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from ..device import has_bfloat16

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made nearly orthogonal, scaled to suit AdamW's learning rates."""

    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - _MOMENTUM)
                matrix = weight.grad.lerp(velocity, _MOMENTUM).flatten(1)
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(
                    _orthogonalised(matrix).reshape(weight.shape),
                    alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5,
                )


def _orthogonalised(matrix: Tensor) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = (matrix / (matrix.norm() + 1e-7)).to(
        torch.bfloat16 if has_bfloat16(matrix.device) else matrix.dtype
    )
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix.float()
