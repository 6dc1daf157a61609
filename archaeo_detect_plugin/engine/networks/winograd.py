"""A 3 × 3 convolution in a quarter of the multiplications: F(4 × 4, 3 × 3) of Lavin and Gray (2016)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

_TILE, _READ = 4, 6
# A polynomial is evaluated at these points and at infinity. They keep rounding errors small.
_POINTS = (0, 1, -1, 0.5, -2)


def _powers(count: int) -> Tensor:
    finite = torch.tensor(_POINTS, dtype=torch.float64)[:, None] ** torch.arange(count)
    return torch.cat([finite, torch.eye(count, dtype=torch.float64)[-1:]])


def _both_ways(matrix: Tensor) -> Tensor:
    return torch.kron(matrix.contiguous(), matrix.contiguous()).float()


class Winograd(nn.Module):
    """For inference only. Its weights take four times the memory."""

    @staticmethod
    def can_replace(layer: nn.Conv2d, side: int) -> bool:
        plain = (layer.kernel_size, layer.stride, layer.groups) == ((3, 3), (1, 1), 1)
        return plain and layer.padding == layer.dilation and side % (_TILE * layer.dilation[0]) == 0

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self._step, self._bias = layer.dilation[0], layer.bias
        taps = layer.weight.detach().permute(2, 3, 1, 0).flatten(0, 1)
        self._weights = torch.tensordot(_both_ways(_powers(3)), taps, 1)
        self._into, self._back = _both_ways(_powers(_READ).inverse().T), _both_ways(_powers(_TILE).T)

    def forward(self, features: Tensor) -> Tensor:
        step, (count, width, rows, columns) = self._step, features.shape
        padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, *[step] * 4))
        # A dilated convolution is a plain one on each of several interleaved grids.
        grids = padded.unflatten(2, (-1, step)).unflatten(1, (-1, step))
        tiles = grids.unfold(1, _READ, _TILE).unfold(3, _READ, _TILE).permute(6, 7, 0, 1, 2, 3, 4, 5)
        spectra = (self._into @ tiles.reshape(_READ**2, -1)).view(_READ**2, -1, width)
        cells = self._back @ torch.bmm(spectra, self._weights).flatten(1)
        cells = cells.view(_TILE, _TILE, *tiles.shape[2:-1], -1).permute(2, 3, 0, 4, 5, 1, 6, 7)
        result = cells.reshape(count, rows, columns, -1)
        return (result if self._bias is None else result.add_(self._bias)).permute(0, 3, 1, 2)
