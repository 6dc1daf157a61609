"""How a job reports to whoever started it, and learns that it should stop."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from .errors import Cancelled

Item = TypeVar("Item")


class Progress:
    """Reports nothing and never cancels. Each interface overrides what it can show."""

    def info(self, text: str) -> None:
        """Log a line."""

    def warn(self, text: str) -> None:
        """Log something that the user should not miss."""

    def advance(self, fraction: float) -> None:
        """Move the progress bar to a fraction between 0 and 1."""

    def is_cancelled(self) -> bool:
        return False

    def check(self) -> None:
        """Raise if the user has cancelled. Long loops call this several times a second."""
        if self.is_cancelled():
            raise Cancelled

    def checked(self, items: Iterable[Item]) -> Iterator[Item]:
        """The items, with a check before each."""
        for item in items:
            self.check()
            yield item
