import numpy as np
import pytest

from archaeo_detect_plugin.core.card import InputRecipe, ModelCard, SiteClass, read_card
from archaeo_detect_plugin.core.errors import Cancelled
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.messages import Message
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.training_tiles import TileStore, tiles_touching
from archaeo_detect_plugin.runtime.client import Engine
from tests.installing import Log


def request_for(folder, epochs):
    """Bright squares on dark ground. The first tile is held out."""
    classes = (SiteClass("Grabhügel", "#000000", compact=True),)
    card = ModelCard("deeplabv3plus", "slim", 64, 0.5, InputRecipe("imagery", (0,), (1,)), classes)
    store, tiles = TileStore(folder, 1, 64), tiles_touching(0, Window(0, 0, 256, 256), 64)
    labels = np.zeros((64, 64), np.uint8)
    labels[20:36, 20:36] = 1
    for tile in tiles:
        store.write(tile, labels[None].astype(np.float32), labels)
    plan = {"checkpoint": str(folder / "model"), "state": str(folder / "state"), "epochs": epochs}
    arrays = {
        "tiles": np.array(tiles),
        "amounts": np.tile(np.bincount(labels.ravel()), (len(tiles), 1)),
        "is_training": np.arange(len(tiles)) > 0,
        "validation": np.array([[0, 0, 0, 64, 64]]),
    }
    return Message("train", {"card": card.to_json(), "tiles": str(folder), "plan": plan}, arrays)


def test_a_short_training_survives_a_cancel_and_learns(installed, folder):
    request, log = request_for(folder, epochs=2), Log()
    with pytest.raises(Cancelled), Engine(installed.python, Progress()) as engine:
        engine.send(request)
        first = engine.receive().fields
        engine.progress = Log(cancel_at="")
        engine.receive()
    assert read_card(folder / "model").classes[0].name == "Grabhügel"

    with Engine(installed.python, log) as engine:
        engine.send(request)
        recalled, second, end = (engine.receive() for _ in range(3))
    assert "Carrying on after epoch 1" in log.text
    assert (recalled.fields["loss"], end.kind) == (first["loss"], "trained")
    assert second.fields["loss"] < first["loss"] / 2
    assert read_card(folder / "model").scores["validation"]["rank"] > 0.8
