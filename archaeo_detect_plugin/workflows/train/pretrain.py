"""Pretraining a network on rasters without labels."""

import time
from collections.abc import Sequence
from pathlib import Path

from ...core.grid import Bounds
from ...core.progress import Progress
from ...geo.raster.source import RasterInput, Source
from ...geo.vector.labels import LabelMap
from ...runtime.client import Engine
from ..shared.input_recipe import cell_size_for, input_recipe
from ..shared.inputs import reader_for_model
from .engine_run import Trained, run_training
from .plan import TrainingData, plan_training
from .settings import TrainSettings
from .starting_model import named_start
from .tiling import Scene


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
