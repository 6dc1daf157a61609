import contextlib
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archaeo_detect_plugin.core.card import InputRecipe, ModelCard, SiteClass, read_card
from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL
from tests.support import write_safetensors

CARD = ModelCard(
    "deeplabv3plus",
    "slim",
    64,
    0.5,
    InputRecipe("imagery", (1, 2), (3, 4)),
    (SiteClass("Hög", "#102030", True, 3),),
)
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


def test_round_trip(tmp_path):
    assert read_card(write_safetensors(tmp_path / "m", {}, CARD.to_json())) == CARD


def test_the_bundled_card():
    card = read_card(BUNDLED_MODEL)
    assert [entry.name for entry in card.classes] == ["barrow", "charcoal_kiln", "bomb_crater"]
    assert (card.cell_size_m, card.input.kind) == (0.5, "terrain")
    assert "/" not in card.to_json()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 2}, "newer format 2, so update"),
        ({"patch_size": 10**9}, "patch size"),
        ({"cell_size_m": 1e-9}, "cell size"),
        ({"cell_size_m": math.nan}, "cell size"),
        ({"encoder": "tu-anything"}, "encoder"),
        ({"classes": 2 * [{"name": "a", "colour": "#000000", "compact": True}]}, "classes"),
        ({"input": {"kind": "imagery", "mean": [0] * 999, "std": [1] * 999}}, "band count"),
        ({"input": {"kind": "imagery", "mean": [0], "std": [0]}}, "deviation"),
    ],
)
def test_refusals_name_the_cause(tmp_path, change, cause):
    path = write_safetensors(tmp_path / "m", {}, json.dumps({**json.loads(CARD.to_json()), **change}))
    with pytest.raises(UserError, match=cause):
        read_card(path)


@settings(max_examples=400)
@given(st.data(), any_json)
def test_any_value_anywhere_is_read_or_refused(data, value):
    fields = json.loads(CARD.to_json())
    part = data.draw(st.sampled_from([fields, fields["input"], fields["classes"][0]]))
    part[data.draw(st.sampled_from(sorted(part)))] = value
    with contextlib.suppress(ValueError):
        card = ModelCard.from_json(json.dumps(fields))
        assert card.patch_size in (64, 256)
        assert 0 < card.input.bands <= 256


@given(st.binary(max_size=40))
def test_a_foreign_file_is_refused(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "foreign"
    path.write_bytes(content)
    with pytest.raises(UserError, match="not an Archaeo Detect model"):
        read_card(path)
