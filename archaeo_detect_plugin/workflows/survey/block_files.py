"""A finished block as bytes. Only the code that wrote one reads it."""

import io
import zlib
from dataclasses import astuple, dataclass
from itertools import accumulate, pairwise

import numpy as np
from osgeo import ogr

from ...core.grid import Window
from ...core.messages import Message, read_message, write_message
from ...geo.vector.stitching import BlockPieces, Piece
from ..shared.search import BlockCoverage

_EDGES = ("top", "left", "bottom", "right")


@dataclass(frozen=True)
class BlockResult:
    """`problems` gives the reason for each tile that could not be read. `stepped` is from `seams`."""

    pieces: BlockPieces
    coverage: BlockCoverage
    problems: dict[str, str]
    stepped: dict[str, int]


def packed(result: BlockResult) -> bytes:
    block, stream = result.pieces, io.BytesIO()
    outlines = [bytes(piece.outline.ExportToWkb()) for piece in block.pieces]
    fields = {
        "core": astuple(block.core),
        "covered": astuple(result.coverage.window),
        "areas_m2": list(result.coverage.areas_m2.items()),
        "problems": result.problems,
        "stepped": result.stepped,
    }
    arrays = {
        "outlines": np.frombuffer(b"".join(outlines), np.uint8),
        "ends": np.array([0, *accumulate(map(len, outlines))], np.int64),
        "measures": np.array(
            [(piece.class_index, piece.confidence, piece.relief) for piece in block.pieces], float
        ),
        "coverage": result.coverage.squares,
        **{name: getattr(block, name) for name in _EDGES},
    }
    write_message(stream, Message("block", fields, arrays))
    return zlib.compress(stream.getvalue(), 1)


def is_complete(data: bytes) -> bool:
    """Whether it is whole, by zlib's checksum, and all its tiles could be read."""
    try:
        return not _message(data).fields["problems"]
    except (zlib.error, EOFError, ValueError):
        return False


def unpacked(data: bytes) -> BlockResult:
    message = _message(data)
    fields, arrays = message.fields, message.arrays
    pieces = [
        Piece(
            ogr.CreateGeometryFromWkb(arrays["outlines"][start:stop].tobytes()),
            int(index),
            confidence,
            relief,
        )
        for (start, stop), (index, confidence, relief) in zip(
            pairwise(arrays["ends"]), arrays["measures"].tolist(), strict=True
        )
    ]
    block = BlockPieces(Window(*fields["core"]), pieces, *(arrays[name] for name in _EDGES))
    coverage = BlockCoverage(Window(*fields["covered"]), arrays["coverage"], dict(fields["areas_m2"]))
    return BlockResult(block, coverage, fields["problems"], fields["stepped"])


def _message(data: bytes) -> Message:
    return read_message(io.BytesIO(zlib.decompress(data)))
