"""Pretraining a network on rasters without labels."""

import time
from collections.abc import Sequence
from pathlib import Path

from ..core.grid import Bounds
from ..core.progress import Progress
from ..geo.labels import LabelMap
from ..geo.source import RasterInput, Source
from ..runtime.client import Engine
from .inputs import reader_for_model
from .recipe import cell_size_for, input_recipe
from .starting_model import named_start
from .tiling import Scene
from .training_plan import TrainingData, plan_training
from .training_run import Trained, run_training
from .training_settings import TrainSettings


def pretrain(
    rasters: Sequence[tuple[RasterInput, Bounds | None]],
    settings: TrainSettings,
    output: Path,
    progress: Progress,
) -> Trained:
    """Each raster comes with the area of it to use."""
    started, start = time.monotonic(), named_start(settings)
    with Engine(settings.python, progress, settings.proxy) as engine:
        sources = [Source(raster) for raster, _ in rasters]
        recipe = start.card.input if start else input_recipe(sources, settings.input_kind, progress)
        planned = plan_training(settings, TrainingData(recipe, cell_size_for(sources, recipe)), start)
        cell, scenes = planned.card.cell_size_m, []
        for source, (_, area) in zip(sources, rasters, strict=True):
            reader = reader_for_model(source, recipe, cell, progress)
            if area:
                reader.crop(area)
            scenes.append(Scene(reader, LabelMap([], None, {}, set(), reader.grid, cell)))
        trained = run_training(engine, planned, scenes, output, progress, started)
    if trained.card.scores["validation"]["explained"] <= 0:
        progress.warn("The network learned nothing. Give it more time, or rasters that are not blank.")
    return trained
