"""Turning requests, replies and notices into messages, and back by their annotations.

A field may be a JSON value, a Path, an array, a dataclass or a NamedTuple; a tuple, list or Sequence
of these; a dict or Mapping of these with text for keys; or any one of them or None.
"""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..messages import Message


def encode(record: object) -> Message:
    """`record` is a dataclass of this package. Its arrays are not copied."""
    topic = type(record).__module__.rpartition(".")[2]
    arrays: dict[str, np.ndarray] = {}
    return Message(f"{topic}.{type(record).__name__}", _to_json(record, arrays), arrays)


def decode(message: Message) -> object:
    """Raises ValueError if the message is not a dataclass of this package."""
    try:
        topic, name = message.kind.split(".")
        record_type = getattr(import_module(f".{topic}", __package__), name)
        if not is_dataclass(record_type):
            raise TypeError("not a dataclass")
        return _from_json(message.fields, record_type, message.arrays)
    except (ImportError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"bad message {message.kind}: {error}") from error


def _to_json(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """An array is added to `arrays`, and its name there stands for it."""
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = value
        return name
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Path):
        return str(value)
    if is_dataclass(value):
        return {field.name: _to_json(getattr(value, field.name), arrays) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: _to_json(item, arrays) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_to_json(item, arrays) for item in value]
    return value


def _from_json(value: Any, annotation: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    kind, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if value is None:
        return None
    if kind in (Union, UnionType):
        (present,) = set(arguments) - {NoneType}
        return _from_json(value, present, arrays)
    if kind is np.ndarray:
        return arrays[value]
    if kind is Path:
        return Path(value)
    if kind in (dict, Mapping):
        return {key: _from_json(item, arguments[1], arrays) for key, item in value.items()}
    if kind in (list, Sequence):
        return [_from_json(item, arguments[0], arrays) for item in value]
    if kind is tuple:
        item_types = [arguments[0]] * len(value) if arguments[-1] is ... else arguments
        return tuple(_from_json(*pair, arrays) for pair in zip(value, item_types, strict=True))
    if _is_named_tuple(kind):
        pairs = zip(value, _annotations(kind).values(), strict=True)
        return kind(*(_from_json(*pair, arrays) for pair in pairs))
    if isinstance(kind, type) and is_dataclass(kind):
        types = _annotations(kind)
        return kind(**{name: _from_json(item, types[name], arrays) for name, item in value.items()})
    return value


def _is_named_tuple(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, tuple)


@cache
def _annotations(kind: Any) -> dict[str, Any]:
    return get_type_hints(kind)
