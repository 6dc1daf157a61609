"""`second_stage FOLDER`: train each start on the same splits, and score test patches as the paper does."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from scipy import ndimage

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.training import OBJECTIVES, SIMULATED_CLASSES, TrainingPlan
from archaeo_detect_plugin.core.training_tiles import IGNORE, TileStore, TrainingTile, tiles_touching
from archaeo_detect_plugin.core.validation_split import split_by_blocks
from archaeo_detect_plugin.engine.simulation.landscape import simulate
from archaeo_detect_plugin.engine.simulation.sites import SITES
from archaeo_detect_plugin.engine.training.dataset import Dataset
from archaeo_detect_plugin.engine.training.patches.papers import FixedPatches, object_places
from archaeo_detect_plugin.engine.training.patches.source import as_batch
from archaeo_detect_plugin.engine.training.recipes import trainer_for

Amounts = dict[TrainingTile, np.ndarray]
_CPU, _SEEDS, _VALIDATIONS = torch.device("cpu"), range(3), 5
_PAPER_DIAMETERS = {"barrow": (4, 17, 32), "charcoal_kiln": (4, 11.5, 19), "bomb_crater": (2.5, 6, 10)}


def _stored(
    store: TileStore, scene: int, heights: np.ndarray, labels: np.ndarray, tiles: Iterable[TrainingTile] = ()
) -> Amounts:
    whole, amounts = Window(0, 0, *labels.shape), {}
    for tile in tiles or tiles_touching(scene, whole, store.side):
        part = tile.window.within(whole)
        store.write(tile, heights[None][(..., *part)], labels[part])
        amounts[tile] = np.bincount(labels[part].ravel(), minlength=4)[:4]
    return amounts


def _confusion(data: Dataset, test: Amounts, classes: int, plan: TrainingPlan, steps: int) -> np.ndarray:
    card = replace(read_card(folder / "masked.safetensors"), classes=SIMULATED_CLASSES[:classes])
    trainer = trainer_for(data, card, plan, _CPU)
    # Every start gets the same number of steps, however many labels there are.
    trainer.schedule.steps_per_epoch = steps // _VALIDATIONS
    best: tuple[float, dict[str, torch.Tensor]] = -np.inf, {}
    for record in trainer.epochs(lambda fraction: None):
        if record.validation["mean_iou"] > best[0]:
            weights = {name: tensor.clone() for name, tensor in trainer.network.state_dict().items()}
            best = record.validation["mean_iou"], weights
    trainer.network.load_state_dict(best[1])
    rng, unseen = np.random.default_rng(0), replace(data, training=test)
    places = object_places(unseen, card, rng)
    patches, counts = FixedPatches(unseen, card, places, rng), np.zeros(16, int)
    for _ in range(len(places) // 32):
        channels, labels = as_batch([patches.draw() for _ in range(32)], card, _CPU)
        with torch.inference_mode():
            pairs = 4 * labels + trainer.network(channels).argmax(1)
        counts += np.bincount(pairs[labels != IGNORE], minlength=16)
    return counts.reshape(4, 4)[: classes + 1, : classes + 1]


def _compare(
    title: str, folds: Sequence[tuple[Dataset, Amounts]], classes: int, recipe: str, steps: int
) -> None:
    for start in ("", *OBJECTIVES):
        path, scores = str(folder / f"{start}.safetensors") if start else "", []
        for seed in _SEEDS:
            plan = TrainingPlan("", recipe, _VALIDATIONS, seed=seed, start_from=path)
            matrix = np.sum([_confusion(data, test, classes, plan, steps) for data, test in folds], 0)
            scores.append(100 * matrix.diagonal() / (matrix.sum(0) + matrix.sum(1) - matrix.diagonal()))
        by_class = zip(SIMULATED_CLASSES, np.mean(scores, 0)[1:], strict=False)
        means = np.mean(scores, 1)
        print(
            f"{title}, {recipe} recipe, {start or 'from scratch'}: "
            f"{', '.join(f'{entry.name} {iou:.1f}' for entry, iou in by_class)}; "
            f"mean with background {means.mean():.1f} ± {means.std(ddof=1):.1f}"
        )


def _simulated(store: TileStore, lowland: np.ndarray) -> None:
    for name, diameters in _PAPER_DIAMETERS.items():
        SITES[name] = replace(SITES[name], diameters=diameters)
    rng = np.random.default_rng(0)
    values = {entry.name: value for value, entry in enumerate(SIMULATED_CLASSES, 1)}
    grounds = [
        simulate(heights, np.zeros(heights.shape, np.uint8), 0.5, values, 1, rng) for heights in lowland
    ]
    scenes = [_stored(store, scene, *ground) for scene, ground in enumerate(grounds)]
    objects = [sum(ndimage.label(labels == value)[1] for value in values.values()) for _, labels in grounds]
    everything = frozenset(tile for scene in scenes for tile in scene)
    validation = np.array([(scene, 0, 0, *lowland.shape[1:]) for scene in range(17, 20)])
    test = {tile: cells for scene in scenes[20:] for tile, cells in scene.items()}
    print(f"simulated: {sum(objects[20:])} objects to test")
    few = int(np.searchsorted(np.cumsum(objects), 40)) + 1
    for count, recipe, steps in ((few, "kazimi", 300), (17, "kazimi", 600), (few, "default", 300)):
        data = Dataset(
            store,
            {tile: cells for scene in scenes[:count] for tile, cells in scene.items()},
            validation,
            everything,
        )
        _compare(f"{sum(objects[:count])} simulated objects", [(data, test)], 3, recipe, steps)


def _real(store: TileStore, heights: np.ndarray, mounds: np.ndarray, cuts: np.ndarray) -> None:
    heights = np.pad(heights, (0, 256), constant_values=np.nan)
    labels = np.zeros(heights.shape, np.uint8)
    rows, columns = np.ogrid[: heights.shape[0], : heights.shape[1]]
    near, whole = set(), Window(0, 0, rows.size, columns.size)
    for row, column in mounds:
        labels[np.hypot(rows + 0.5 - row, columns + 0.5 - column) <= 15] = 1
        around = Window.around(row, column, row, column).grown(64).clipped(whole)
        near |= set(tiles_touching(99, around, store.side))
    labels[np.isnan(heights)] = IGNORE
    amounts, folds = _stored(store, 99, heights, labels, near), []
    for left, right in pairwise([0, *cuts.tolist(), heights.shape[1]]):
        test = {
            tile: cells
            for tile, cells in amounts.items()
            if left <= tile.window.left + store.side / 2 < right
        }
        rest = {tile: cells for tile, cells in amounts.items() if tile not in test}
        split = split_by_blocks(rest, 2, 0.15, 20, 0)
        blocks = np.array(
            [(scene, block.top, block.left, block.bottom, block.right) for scene, block in split.validation]
        )
        folds.append(
            (Dataset(store, {tile: rest[tile] for tile in split.training}, blocks, frozenset(rest)), test)
        )
    _compare(f"{len(mounds)} real mounds in {len(folds)} folds", folds, 1, "kazimi", 200)


torch.set_flush_denormal(True)
folder = Path(sys.argv[1])
with TemporaryDirectory() as scratch, np.load(folder / "ground.npz") as ground:
    _simulated(TileStore(Path(scratch), 1, 640), ground["lowland"])
    _real(TileStore(Path(scratch), 1, 64), ground["plateau"], ground["mounds"], ground["cuts"])
