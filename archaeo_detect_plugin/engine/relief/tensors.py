"""The operations of the relief formulas, for torch."""

import torch
from torch import Tensor

from ...core.relief.arrays import Array, ArrayOperations


def restore_nodata(values: Tensor, source: Tensor) -> Tensor:
    """Make `values` NaN where `source` is, in place, by adding zero times `source`.

    Masking takes several times as long, and Apple's GPUs skip an `add_` whose `alpha` is 0.
    """
    return values.addcmul_(source, source.new_zeros(()))


class TensorOperations(ArrayOperations):
    library = torch

    def add_scaled(self, base: Tensor, values: Tensor, factor: float, out: Tensor | None = None) -> Tensor:
        return torch.add(base, values, alpha=factor, out=out)

    def add_product(self, base: Tensor, first: Tensor, second: Tensor, out: Tensor) -> Tensor:
        return torch.addcmul(base, first, second, out=out)

    def add_quotient(self, base: Tensor, dividend: Tensor, divisor: Tensor, out: Tensor) -> Tensor:
        return torch.addcdiv(base, dividend, divisor, out=out)

    def interpolate(self, start: Tensor, end: Tensor, share: float, out: Tensor) -> Tensor:
        return torch.lerp(start, end, share, out=out)

    def copy(self, values: Tensor) -> Tensor:
        return values.clone(memory_format=torch.contiguous_format)

    def as_float64(self, values: Tensor) -> Tensor:
        """Apple's GPUs have no float64, so their values move to the CPU."""
        return (values.cpu() if values.device.type == "mps" else values).double()

    def converted(self, values: Array, like: Tensor) -> Tensor:
        return torch.as_tensor(values).to(like.dtype).to(like.device)

    def with_nodata_of(self, values: Tensor, source: Tensor) -> Tensor:
        return restore_nodata(values, source)


TORCH = TensorOperations()
