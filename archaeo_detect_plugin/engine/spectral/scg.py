"""Scaled conjugate gradient (Møller 1993), with exact curvature in place of his finite difference."""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

from torch import Tensor

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 1e-6, 1e-15, 1e10


class Evaluated(Protocol):
    weights: Tensor
    error: float

    def gradient(self) -> Tensor: ...

    def curvature(self, direction: Tensor) -> Tensor: ...


Point = TypeVar("Point", bound=Evaluated)


def minimise(at: Callable[[Tensor], Point], weights: Tensor) -> Iterator[Point]:
    """The best point after each epoch. It ends when no step helps any more."""
    point, damping, steps = at(weights), _FIRST_DAMPING, 0
    direction = downhill = -point.gradient()
    bend: float | None = None
    while damping < _MOST_DAMPING and (length := float(direction @ direction)) > 0:
        bend = float(direction @ point.curvature(direction)) if bend is None else bend
        if bend + damping * length <= 0:  # no minimum lies this way, so damp until one does
            damping = -2 * bend / length
        slope = float(direction @ downhill)
        step = slope / (bend + damping * length)
        trial = at(point.weights + step * direction)
        # 1 where the error is just the quadratic that was assumed.
        agreement = 2 * (point.error - trial.error) / max(step * slope, 1e-300)
        if agreement >= 0.75:
            damping = max(damping / 4, _LEAST_DAMPING)
        elif not agreement >= 0.25:
            damping += (bend / length + damping) * (1 - max(-10, agreement))
        if agreement > 0:
            point, before, bend, steps = trial, downhill, None, steps + 1
            downhill = -point.gradient()
            carried = 0 if steps % len(weights) == 0 else float(downhill @ (downhill - before)) / slope
            direction = downhill + carried * direction
            if direction @ downhill <= 0:
                direction = downhill
        yield point
