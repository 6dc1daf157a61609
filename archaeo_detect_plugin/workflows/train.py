"""Training a model from rasters and labels."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..core.card import ModelCard, read_card
from ..core.errors import UserError
from ..core.grid import Bounds
from ..core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, Record, class_key
from ..core.progress import Progress
from ..core.split import Split, split_by_blocks
from ..core.tiles import BACKGROUND, IGNORE, Tile, TileStore
from ..core.training import TrainingPlan
from ..geo.labels import Label, LabelMap, on_grid
from ..geo.reader import GridReader
from ..geo.source import RasterInput, Source
from ..runtime.client import Engine
from .classes import plan_classes, widest_cells, with_unnamed_ignored
from .inputs import reader_for_model
from .recipe import cell_size_for, input_recipe
from .tiling import Scene, choose_tiles, labelled_tiles, store_tiles
from .training_run import Ground, Trained, run_training

DEFAULT_MINUTES = 10
_VALIDATION_SHARE = 0.15
_BACKGROUND_CELLS = 2**27
# Validation runs after every epoch, so slow networks get less of it. In blocks of 512 × 512 cells.
_MOST_VALIDATION_BLOCKS = {
    "slim": 48,
    "simplenet": 48,
    "resnet18": 12,
    "resnet34": 12,
    "resnet50": 8,
    "segnet": 3,
}
# An object this wide still has ground around it in a 64-cell patch.
_SMALL_OBJECT_CELLS = 32


@dataclass(frozen=True)
class LabelledRaster:
    """The records and the area are in the raster's CRS. `surveyed` is None when all its ground is."""

    raster: RasterInput
    labels: Sequence[Record]
    surveyed: Sequence[Record] | None = None
    area: Bounds | None = None


@dataclass(frozen=True)
class TrainSettings:
    """None and `auto` are worked out from the rasters and labels, or taken from `plan.start_from`."""

    plan: TrainingPlan
    python: Path
    architecture: str = "deeplabv3plus"
    encoder: str = "slim"
    patch_size: int | None = None
    cell_size_m: float | None = None
    input_kind: str = "auto"
    class_kind: str = "auto"
    versions: Mapping[str, str] = field(default_factory=dict)
    proxy: Mapping[str, str] = field(default_factory=dict)


def train(
    rasters: Sequence[LabelledRaster], settings: TrainSettings, output: Path, progress: Progress
) -> Trained:
    started, plan = time.monotonic(), settings.plan
    with (
        TemporaryDirectory(prefix="archaeo-") as folder,
        Engine(settings.python, progress, settings.proxy) as engine,
    ):
        card, scenes = _prepare(rasters, settings, progress)
        ground, complete = _store_ground(card, scenes, Path(folder), plan.seed, progress)
        record = {
            "rasters": len(scenes),
            "labels": _describe(rasters[0].labels),
            "training_cells": ground.cells(held_out=False).tolist(),
            "validation_cells": ground.cells(held_out=True).tolist(),
            "validation_blocks": len(ground.split.validation),
            "all_ground_used": complete,
            "surveyed_only": rasters[0].surveyed is not None,
            "versions": dict(settings.versions),
        }
        seconds = plan.seconds
        if plan.recipe == "default" and not plan.epochs:
            seconds = seconds or DEFAULT_MINUTES * 60
        if seconds:
            # Reading counts against the budget, but must not use it all up.
            seconds = max(seconds / 2, seconds - (time.monotonic() - started))
        return run_training(
            engine, replace(card, training=record), ground, replace(plan, seconds=seconds), output, progress
        )


def _describe(records: Sequence[Record]) -> str:
    radii = [record.radius_m for record in records if record.radius_m]
    sizes = " to ".join(f"{radius:g}" for radius in sorted({min(radii), max(radii)})) if radii else ""
    return f"{len(records)} features" + (f"; radius of points and lines {sizes} m" if sizes else "")


def _prepare(
    rasters: Sequence[LabelledRaster], settings: TrainSettings, progress: Progress
) -> tuple[ModelCard, list[Scene]]:
    start = read_card(Path(settings.plan.start_from)) if settings.plan.start_from else None
    architecture, encoder = _network(settings, start, progress)
    sources = [Source(entry.raster) for entry in rasters]
    recipe = start.input if start else input_recipe(sources, settings.input_kind, progress)
    cell = settings.cell_size_m or (start.cell_size_m if start else cell_size_for(sources, recipe))
    readers = [reader_for_model(source, recipe, cell, progress) for source in sources]
    labels = []
    for number, (entry, reader) in enumerate(zip(rasters, readers, strict=True)):
        if entry.area:
            reader.crop(entry.area)
        records = with_unnamed_ignored(entry.labels, None if number else progress)
        labels.append(on_grid(progress.checked(records), reader.grid, cell))
    everything = [label for found in labels for label in found]
    classes = plan_classes(everything, cell, settings.class_kind, start.classes if start else (), progress)
    if outside := len(rasters[0].labels) - len({label.record.label for label in everything}):
        progress.info(f"{outside} label(s) lie off the rasters or the area, and are not used.")
    small = all(entry.compact for entry in classes) and widest_cells(everything, cell) <= _SMALL_OBJECT_CELLS
    usual = start.patch_size if start else 64 if small and settings.plan.recipe == "default" else 256
    card = ModelCard(architecture, encoder, settings.patch_size or usual, cell, recipe, classes)
    progress.info(
        f"Training on {recipe.bands} band(s) of {recipe.kind}, in cells of {cell:.3g} m and patches of "
        f"{card.patch_size} cells."
    )
    return card, [_scene(card, *parts) for parts in zip(readers, labels, rasters, strict=True)]


def _network(settings: TrainSettings, start: ModelCard | None, progress: Progress) -> tuple[str, str | None]:
    asked = settings.architecture, settings.encoder if settings.architecture == "deeplabv3plus" else None
    if start is None:
        if settings.plan.imagenet and asked[1] in (None, "slim"):
            raise UserError(
                "ImageNet weights exist only for DeepLabv3+ with a ResNet encoder. Set ENCODER to "
                "resnet18, or do without them."
            )
        return asked
    if settings.plan.imagenet:
        raise UserError("Start from a model or from ImageNet weights, not from both.")
    own = start.architecture, start.encoder
    name = " ".join(filter(None, own))
    if asked not in (own, (TrainSettings.architecture, TrainSettings.encoder)):
        raise UserError(
            f"The model to start from is a {name}. Leave ARCHITECTURE and ENCODER at their defaults, or "
            "start from another."
        )
    progress.info(f"Fine-tuning a {name}. The new model has only the classes in your labels.")
    return own


def _scene(card: ModelCard, reader: GridReader, labels: Sequence[Label], entry: LabelledRaster) -> Scene:
    values = {class_key(site_class.name): value for value, site_class in enumerate(card.classes, 1)}
    compact = {value for value, site_class in enumerate(card.classes, 1) if site_class.compact}
    values |= {BACKGROUND_CLASS: BACKGROUND, IGNORE_CLASS: IGNORE}
    surveyed = None if entry.surveyed is None else on_grid(entry.surveyed, reader.grid, card.cell_size_m)
    return Scene(reader, LabelMap(labels, surveyed, values, compact, reader.grid, card.cell_size_m))


def _store_ground(
    card: ModelCard, scenes: Sequence[Scene], folder: Path, seed: int, progress: Progress
) -> tuple[Ground, bool]:
    # Labels that lie close together need small tiles to be split at all.
    side = 256 if len(labelled_tiles(scenes, 256)) >= 24 else 64
    store = TileStore(folder, card.input.bands, side)
    tiles, complete = choose_tiles(scenes, store, min(8000, _BACKGROUND_CELLS // side**2), seed)
    amounts = store_tiles(store, scenes, tiles, len(card.classes) + 1)
    totals = sum(amounts.values(), np.zeros(len(card.classes) + 1))
    for site_class, cells in zip(card.classes, totals[1:], strict=True):
        if not cells:
            raise UserError(
                f"The labels of {site_class.name} cover no cell with data: they lie on nodata, or are "
                "smaller than a cell. Correct or remove them."
            )
    if not totals[BACKGROUND] and len(card.classes) == 1:
        raise UserError(
            "There is no background to learn from. Check that the surveyed area covers ground around the "
            "labels."
        )
    ground = Ground(store, amounts, _split(card, amounts, side, seed))
    for site_class, cells in zip(card.classes, ground.cells(held_out=True)[1:], strict=True):
        if not cells:
            progress.warn(
                f"All of {site_class.name} lies in one place, so none is held out and it gets no score."
            )
    return ground, complete


def _split(card: ModelCard, amounts: Mapping[Tile, np.ndarray], side: int, seed: int) -> Split:
    most = _MOST_VALIDATION_BLOCKS[card.encoder or card.architecture] * (1 if side == 256 else 6)
    for tiles in (2, 1):
        split = split_by_blocks(amounts, tiles, _VALIDATION_SHARE, most, seed)
        if any(amounts[tile][1:].any() for tile in amounts.keys() - set(split.training)):
            return split
    raise UserError(
        f"The labels all lie within about {side * card.cell_size_m:.3g} m, so none can be held out to check "
        "the model. Add labels from other parts of the raster."
    )
