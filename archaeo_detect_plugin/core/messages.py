"""Messages between the two processes: a JSON header, then each array's raw bytes."""

import json
import math
import struct
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

_MAGIC = b"ARCH"
_PREFIX = struct.Struct("<4sI")
_DTYPES = frozenset({"bool", "uint8", "int32", "int64", "float32", "float64"})
MAX_HEADER_BYTES = 16 * 2**20
MAX_ARRAY_BYTES = 2**31


@dataclass(frozen=True)
class Message:
    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)


def write_message(stream: IO[bytes], message: Message) -> None:
    layout = [[name, array.dtype.name, array.shape] for name, array in message.arrays.items()]
    header = json.dumps({"kind": message.kind, "fields": message.fields, "arrays": layout}).encode()
    stream.write(_PREFIX.pack(_MAGIC, len(header)) + header)
    for array in message.arrays.values():
        stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    stream.flush()


def read_message(stream: IO[bytes]) -> Message:
    """Read from a buffered stream. Raises EOFError if it ends and ValueError if it is garbled."""
    magic, length = _PREFIX.unpack(_read(stream, _PREFIX.size))
    if magic != _MAGIC or length > MAX_HEADER_BYTES:
        raise ValueError("not a message")
    try:
        header = json.loads(_read(stream, length))
        kind, fields = header["kind"], header["fields"]
        if not isinstance(kind, str) or not isinstance(fields, dict):
            raise TypeError("kind or fields")
        arrays = {name: _read_array(stream, dtype, shape) for name, dtype, shape in header["arrays"]}
    except (KeyError, TypeError, RecursionError) as error:
        raise ValueError(f"bad message header: {error}") from error
    return Message(kind, fields, arrays)


def _read_array(stream: IO[bytes], dtype: str, shape: list[int]) -> np.ndarray:
    if dtype not in _DTYPES or not all(type(side) is int and side >= 0 for side in shape):
        raise ValueError("bad array layout")
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > MAX_ARRAY_BYTES:
        raise ValueError("array too large")
    return np.frombuffer(_read(stream, size), dtype).reshape(shape)


def _read(stream: IO[bytes], size: int) -> bytearray:
    # A bytearray keeps the arrays writable, which torch asks for.
    buffer = bytearray(size)
    if stream.readinto(buffer) != size:  # type: ignore[attr-defined]
        raise EOFError
    return buffer
