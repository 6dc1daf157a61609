import contextlib
import io
import json
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from archaeo_detect_plugin.core.messages import Message, read_message, write_message

any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)
any_array = arrays.arrays(
    st.sampled_from(["bool", "uint8", "int32", "float32", "float64"]), arrays.array_shapes(min_side=0)
)


def encoded(message):
    stream = io.BytesIO()
    write_message(stream, message)
    return stream.getvalue()


EXAMPLE = encoded(Message("detect", {"threshold": 0.5}, {"values": np.ones((2, 3), np.float32)}))


@given(st.dictionaries(st.text(), any_json), st.dictionaries(st.text(), any_array, max_size=3))
def test_round_trip(fields, sent):
    sent = {name: array.T for name, array in sent.items()}
    received = read_message(io.BytesIO(encoded(Message("kind", fields, sent))))
    assert (received.kind, received.fields, list(received.arrays)) == ("kind", fields, list(sent))
    for name, array in sent.items():
        np.testing.assert_array_equal(received.arrays[name], array, strict=True)


def test_every_truncation_is_noticed():
    for length in range(len(EXAMPLE)):
        with pytest.raises(EOFError):
            read_message(io.BytesIO(EXAMPLE[:length]))


@settings(max_examples=500)
@given(st.lists(st.tuples(st.integers(0, len(EXAMPLE) - 1), st.integers(0, 255)), max_size=4))
def test_garbled_bytes_raise_only_the_stated_errors(changes):
    data = bytearray(EXAMPLE)
    for position, value in changes:
        data[position] = value
    with contextlib.suppress(EOFError, ValueError):
        assert isinstance(read_message(io.BytesIO(data)).fields, dict)


@pytest.mark.parametrize(
    "layout", [["a", "object", [1]], ["a", "uint8", [-1]], ["a", "uint8", [2**20, 2**20]], ["a", [], 3], 7]
)
def test_bad_layouts_are_refused(layout):
    header = json.dumps({"kind": "k", "fields": {}, "arrays": [layout]}).encode()
    with pytest.raises(ValueError, match=r"layout|large|header"):
        read_message(io.BytesIO(b"ARCH" + struct.pack("<I", len(header)) + header))
