"""Pretraining a network on rasters without labels."""

import time
from collections.abc import Sequence
from pathlib import Path

from ..core.card import ModelCard
from ..core.grid import Bounds
from ..core.progress import Progress
from ..geo.labels import LabelMap
from ..geo.source import RasterInput, Source
from ..runtime.client import Engine
from .inputs import reader_for_model
from .network_choice import TrainSettings, input_for, network_for
from .recipe import cell_size_for
from .tiling import Scene
from .training_run import Trained, run_training


def pretrain(
    rasters: Sequence[tuple[RasterInput, Bounds | None]],
    settings: TrainSettings,
    output: Path,
    progress: Progress,
) -> Trained:
    """Each raster comes with the area of it to use."""
    started, start = time.monotonic(), settings.start
    with Engine(settings.python, progress, settings.proxy) as engine:
        network = network_for(settings)
        sources = [Source(raster) for raster, _ in rasters]
        recipe = input_for(sources, settings, progress)
        cell = settings.cell_size_m or (start.cell_size_m if start else cell_size_for(sources, recipe))
        scenes = []
        for source, (_, area) in zip(sources, rasters, strict=True):
            reader = reader_for_model(source, recipe, cell, progress)
            if area:
                reader.crop(area)
            scenes.append(Scene(reader, LabelMap([], None, {}, set(), reader.grid, cell)))
        size = settings.patch_size or (start.patch_size if start else 64)
        card = ModelCard(*network, size, cell, recipe, classes=())
        trained = run_training(engine, card, scenes, settings, output, progress, started)
    if trained.card.scores["validation"]["explained"] <= 0:
        progress.warn("The network learned nothing. Give it more time, or rasters that are not blank.")
    return trained
