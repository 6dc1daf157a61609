from dataclasses import replace

import numpy as np
import pytest
import torch

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.tiles import IGNORE, TileStore, tiles_touching
from archaeo_detect_plugin.core.training import TrainingPlan
from archaeo_detect_plugin.engine.training.dataset import Dataset
from archaeo_detect_plugin.engine.training.hard_negatives import Place
from archaeo_detect_plugin.engine.training.patches import Patch
from archaeo_detect_plugin.engine.training.recipes import trainer_for
from archaeo_detect_plugin.engine.training.transplants import TransplantedPatches, sites_of
from benchmarks.in_engine.throughput import BUNDLED

CENTRES = [(100, 300), (256, 400), (400, 120)]  # the second lies on two tiles
HELD_OUT = (128, 128)


def hillside(folder, relief):
    """Sites of 12 cells' radius on a slope. The one on the validation ground is 100 times as high."""
    rows, columns = np.mgrid[:512, :512] + 0.5
    heights, labels = 900 + 0.05 * columns, np.zeros((512, 512), np.uint8)
    for centre in [*CENTRES, HELD_OUT]:
        y, x = (rows - centre[0]) / 12, (columns - centre[1]) / 12
        heights += relief(x) * np.exp(-((y**2 + x**2) ** 2)) * (100 if centre == HELD_OUT else 1)
        labels[np.hypot(y, x) < 1] = 1
    whole, store, amounts = Window(0, 0, 512, 512), TileStore(folder, 1, 256), {}
    for tile in (tiles := tiles_touching(0, whole, 256)):
        part = tile.window.within(whole)
        store.write(tile, heights[part][None].astype(np.float32), labels[part])
        amounts[tile] = np.bincount(labels[part].ravel(), minlength=2)
    del amounts[tiles[0]]
    return Dataset(store, amounts, np.array([[0, 0, 0, 256, 256]]), frozenset(tiles))


class FlatField:
    def draw(self):
        return Patch(np.zeros((1, 256, 256), np.float32), np.zeros((256, 256), np.uint8), Place(0, 0, 0))


def transplanted(dataset):
    source = TransplantedPatches(FlatField(), dataset, list(sites_of(dataset)), np.random.default_rng(0))
    values, labels, _ = zip(*(source.draw() for _ in range(20)), strict=True)
    return np.concatenate(values), np.stack(labels)


def test_each_training_site_is_listed_once(tmp_path):
    sites = sorted(
        (site.centre.row, site.centre.column) for site in sites_of(hillside(tmp_path, np.ones_like))
    )
    assert sites == CENTRES


@pytest.mark.parametrize("sign", [1, -1])
def test_a_site_moves_with_its_label_and_without_its_hillside(tmp_path, sign):
    heights, labels = transplanted(hillside(tmp_path, lambda x: sign))
    assert (labels == 1).sum() > 20 * 450
    assert sign * heights[labels == 1].mean() > 0.6
    assert (labels[np.abs(heights) > 0.7] == 1).all()
    assert np.abs(heights).max() < 1.6
    assert np.abs(heights[labels == 0]).mean() < 0.01


def test_a_terrace_stays_on_its_slope(tmp_path):
    assert not transplanted(hillside(tmp_path, lambda x: -0.6 * x))[1].any()


@pytest.mark.parametrize(("epochs", "steps"), [(None, 150), (7, 350)])
def test_few_sites_get_a_short_fine_tuning_at_the_first_threshold(tmp_path, epochs, steps):
    bundled = read_card(BUNDLED)
    plan = TrainingPlan("", epochs=epochs, seconds=600, start_from=str(BUNDLED))
    card, dataset = replace(bundled, classes=bundled.classes[:1]), hillside(tmp_path, np.ones_like)
    trainer = trainer_for(dataset, card, plan, torch.device("cpu"))
    assert trainer.schedule.epochs * trainer.schedule.steps_per_epoch == steps
    assert trainer.lesson.validate(trainer.network.eval())["threshold"] == bundled.threshold
    patch = trainer.lesson.patches.draw()
    assert (patch.labels[np.isnan(patch.values[0])] == IGNORE).all()
    assert not trainer_for(dataset, card, replace(plan, start_from=""), torch.device("cpu")).record[
        "transplanted"
    ]
