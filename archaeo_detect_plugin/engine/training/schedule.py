"""How long training lasts, and how the learning rate moves over that time."""

import math
import time

_STEADY_SHARE = 0.3
_WARM_UP_STEPS = 20
MOST_EPOCHS = 1000


class Schedule:
    """Warm up, hold, then fall to zero.

    Given minutes, it settles the number of epochs at the last moment that it can: just before the
    rate must start to fall. A run given that number of epochs therefore takes the very same steps.
    """

    def __init__(
        self, epochs: int | None, seconds: float | None, steps_per_epoch: int, flexible: bool = True
    ) -> None:
        self._flexible = flexible
        self.steps_per_epoch = steps_per_epoch
        self.epochs = epochs or MOST_EPOCHS
        self.skipped = 0  # epochs that an earlier run did
        self._start = time.monotonic()
        self._deadline = self._start + seconds if seconds else math.inf

    def begin_epoch(self, done: int) -> None:
        """Shorten the plan, while that leaves the steps already taken as they were."""
        if self._flexible and 0 < done <= self._steady(self.epochs) and self._deadline < math.inf:
            affordable = done + int(0.97 * (self._deadline - time.monotonic()) / self._epoch_seconds(done))
            if self._steady(affordable) <= done:
                shortest = next(
                    epochs for epochs in range(done, MOST_EPOCHS + 4) if self._steady(epochs) >= done
                )
                self.epochs = min(self.epochs, max(shortest, affordable))

    def rate(self, step: int) -> float:
        """The share of the full learning rate at this step."""
        total = self.epochs * self.steps_per_epoch
        steady = self._steady(self.epochs) * self.steps_per_epoch
        warming = (step + 1) / _WARM_UP_STEPS
        falling = (total - step) / max(1, total - steady) if step >= steady else 1
        return min(warming, 1, falling)

    def out_of_time(self) -> bool:
        return time.monotonic() >= self._deadline

    def seconds_left(self, done: int) -> float:
        by_epochs = (self.epochs - done) * self._epoch_seconds(done)
        return max(0, min(by_epochs, self._deadline - time.monotonic()))

    def fraction(self, step: int) -> float:
        by_time = (time.monotonic() - self._start) / (self._deadline - self._start)
        return min(1, max(by_time, step / (self.epochs * self.steps_per_epoch)))

    def _epoch_seconds(self, done: int) -> float:
        return (time.monotonic() - self._start) / max(1, done - self.skipped)

    @staticmethod
    def _steady(epochs: int) -> int:
        return math.ceil(_STEADY_SHARE * epochs) if epochs > 1 else 0
