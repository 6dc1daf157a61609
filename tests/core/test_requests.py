import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.messages import Message, read_message, write_message
from archaeo_detect_plugin.core.requests.detection import BlockDetections, DetectInBlock, ObjectPieces
from archaeo_detect_plugin.core.requests.encoding import decode, encode
from archaeo_detect_plugin.core.requests.training import TrainModel
from archaeo_detect_plugin.core.training import ReviewedPlace, TrainingPlan
from archaeo_detect_plugin.core.training_tiles import TrainingTile
from archaeo_detect_plugin.core.validation_split import Split


def through_the_pipe(record):
    stream = io.BytesIO()
    write_message(stream, encode(record))
    return decode(read_message(io.BytesIO(stream.getvalue())))


def test_nested_records_come_back_as_their_own_types():
    tiles = [TrainingTile(0, 0, 0, 64), TrainingTile(0, np.int64(1), 0, 64)]
    sent = TrainModel(
        card=read_card(Path(__file__).parents[2] / "models" / "earthworks.safetensors"),
        plan=TrainingPlan("model", seconds=1.5, simulate={"barrow": "Grabhügel"}),
        tile_folder=Path("Hügel 輪"),
        tiles=tiles,
        cells_by_class=np.arange(4).reshape(2, 2),
        split=Split(tiles[:1], [(0, Window(64, 0, 128, 64))]),
        lookalikes=[(0, 1, 2)],
        reviewed=[ReviewedPlace(0, 1, 2, 3, 4)],
    )
    received = through_the_pipe(sent)
    np.testing.assert_array_equal(received.cells_by_class, sent.cells_by_class, strict=True)
    assert replace(received, cells_by_class=None) == replace(sent, cells_by_class=None)
    assert (type(received.tiles[0]), type(received.reviewed[0])) == (TrainingTile, ReviewedPlace)


def test_optional_arrays_keep_their_places_and_are_not_copied():
    arrays = [np.full(3, number, np.int32) for number in range(7)]
    received = decode(encode(BlockDetections(ObjectPieces(*arrays[:6]), probabilities=arrays[6])))
    assert received.pieces.numbers is arrays[0]
    assert received.pieces.joins_below is arrays[5]
    assert received.probabilities is arrays[6]
    assert received.class_map is None


def test_a_request_knows_the_type_of_its_reply():
    assert DetectInBlock.reply_type() is BlockDetections


@pytest.mark.parametrize(
    "message",
    [
        Message("detect"),
        Message("nowhere.BlockDetections"),
        Message("detection.Path"),
        Message("detection.LoadModel", {"model": "a"}),
        Message("detection.BlockDetections", {"colour": 1}),
        Message("detection.BlockDetections", {"class_map": "0"}),
    ],
)
def test_a_message_that_is_no_known_record_is_refused(message):
    with pytest.raises(ValueError, match="bad message"):
        decode(message)
