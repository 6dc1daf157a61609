"""What all requests have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, get_args

Reply = TypeVar("Reply")
Asked = TypeVar("Asked")


class Notice:
    """Something that the engine reports before it replies."""


@dataclass(frozen=True)
class LogLine(Notice):
    text: str


@dataclass(frozen=True)
class FractionDone(Notice):
    fraction: float


@dataclass(frozen=True)
class Refusal:
    """Takes the place of a reply. The reason is for the user."""

    reason: str


Notify = Callable[[Notice], None]
HANDLERS: dict[type, Callable[[Any, Notify], Any]] = {}


class Request(Generic[Reply]):
    """A `Request[None]` gets no reply.

    `handled_in` is the engine's module that holds the handler. It is imported when first needed, so that
    no job waits for another's libraries.
    """

    handled_in: ClassVar[str]

    @classmethod
    def reply_type(cls) -> type[Reply]:
        return get_args(cls.__orig_bases__[0])[0]  # type: ignore[attr-defined]

    @classmethod
    def handler(
        cls: type[Asked], function: Callable[[Asked, Notify], Reply | Callable[[], Reply]]
    ) -> Callable[[Asked, Notify], Reply | Callable[[], Reply]]:
        """Marks the function that answers this request.

        It may return a function that finishes the reply, so that the next request can start meanwhile.
        """
        HANDLERS[cls] = function
        return function
