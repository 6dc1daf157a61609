import json
from dataclasses import replace

import pytest
from safetensors.torch import load_file, save_file

from archaeo_detect_plugin.core.card import CARD_KEY, read_card
from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.engine.model_file import load_model, new_network, save_model
from tests.engine.inputs import BUNDLED


def released(path, card_text=None):
    """The bundled model as it was saved before models had a checksum."""
    save_file(load_file(BUNDLED), path, {CARD_KEY: card_text or read_card(BUNDLED).to_json()})
    return path


def blank(path, start, stop):
    content = bytearray(path.read_bytes())
    content[start:stop] = bytes(len(content[start:stop]))
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("source", ["bundled", "new"])
def test_one_changed_bit_is_noticed(tmp_path, card, source):
    path = tmp_path / "m"
    if source == "new":
        save_model(path, new_network(card), card)
    else:
        path.write_bytes(BUNDLED.read_bytes())
    load_model(path)
    content = bytearray(path.read_bytes())
    content[-1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(UserError, match="changed since it was saved"):
        load_model(path)


@pytest.mark.parametrize(("start", "stop"), [(2**19 + 2**18, None), (-8192, None), (409_600, 413_696)])
def test_an_older_model_opens_unless_part_of_it_is_blank(tmp_path, start, stop):
    assert load_model(released(tmp_path / "m"))[1] == read_card(BUNDLED)
    with pytest.raises(UserError, match="part of it is blank"):
        load_model(blank(tmp_path / "m", start, stop))


def test_an_older_resnet_whose_second_half_is_blank_is_refused(tmp_path, card):
    card, path = replace(card, encoder="resnet18"), tmp_path / "m"
    save_file(new_network(card).state_dict(), path, {CARD_KEY: card.to_json()})
    load_model(path)
    with pytest.raises(UserError, match="part of it is blank"):
        load_model(blank(path, path.stat().st_size // 2, None))


@pytest.mark.parametrize("record", [{"simulated": 5}, {"simulated": [[]]}, {"recipe": {}}, {"objective": 1}])
def test_an_odd_record_of_training_is_refused(tmp_path, record):
    text = json.dumps({**json.loads(read_card(BUNDLED).to_json()), "training": record})
    with pytest.raises(UserError, match="invalid record"):
        load_model(released(tmp_path / "m", text))
