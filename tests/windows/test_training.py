import numpy as np
import pytest

from archaeo_detect_plugin.core.card import InputRecipe, ModelCard, SiteClass, read_card
from archaeo_detect_plugin.core.errors import Cancelled
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.requests.training import EpochRecord, TrainModel
from archaeo_detect_plugin.core.training import TrainingPlan
from archaeo_detect_plugin.core.training_tiles import TileStore, tiles_touching
from archaeo_detect_plugin.core.validation_split import Split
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
    plan = TrainingPlan(str(folder / "model"), state=str(folder / "state"), epochs=epochs)
    cells_by_class = np.tile(np.bincount(labels.ravel()), (len(tiles), 1))
    return TrainModel(card, plan, folder, tiles, cells_by_class, Split(tiles[1:], [(0, tiles[0].window)]))


def test_a_short_training_survives_a_cancel_and_learns(installed, folder):
    request, log = request_for(folder, epochs=2), Log()
    with pytest.raises(Cancelled), Engine(installed.python, Progress()) as engine:
        engine.send(request)
        first = engine.receive(EpochRecord)
        engine.progress = Log(cancel_at="")
        engine.receive(EpochRecord)
    assert read_card(folder / "model").classes[0].name == "Grabhügel"

    records = []
    with Engine(installed.python, log) as engine:
        engine.ask(request, records.append)
    recalled, second = records
    assert "Training continues after round 1" in log.text
    assert recalled.loss == first.loss
    assert second.loss < first.loss / 2
    assert read_card(folder / "model").scores["validation"]["rank"] > 0.8
