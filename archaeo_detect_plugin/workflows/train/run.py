"""Training a model from rasters, with labels, simulated sites or both."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...core.card import InputRecipe
from ...core.errors import UserError
from ...core.inventory import class_key, with_unnamed_ignored
from ...core.progress import Progress
from ...core.wording import count_of
from ...geo.raster.reader import GridReader
from ...geo.raster.source import Source
from ...geo.vector.labels import Label, on_grid
from ...runtime.client import Engine
from ..shared.input_recipe import cell_size_for, input_recipe
from ..shared.inputs import reader_for_model
from ..shared.lighting import is_lit, metre_grid
from ..shared.search import BUNDLED_MODEL
from .classes import sites_by_class
from .engine_run import Trained, run_training
from .labelled_rasters import LabelledRaster, each_once, labels_on, scenes_for
from .likeness import likeness
from .plan import TrainingData, network_for, plan_training
from .settings import TrainSettings
from .starting_model import Model, bundled_suits, named_start


def train(
    rasters: Sequence[LabelledRaster], settings: TrainSettings, output: Path, progress: Progress
) -> Trained:
    started = time.monotonic()
    rasters = [
        replace(entry, labels=with_unnamed_ignored(entry.labels, None if number else progress))
        for number, entry in enumerate(rasters)
    ]
    with Engine(settings.python, progress, settings.proxy) as engine:
        inputs = _Inputs(rasters, [Source(entry.raster) for entry in rasters], settings, engine, progress)
        data, start = inputs.examined()
        planned = plan_training(settings, data, start)
        readers = inputs.readers(planned.card.input, planned.card.cell_size_m, progress)
        scenes = scenes_for(planned, readers, rasters, bool(settings.review), progress)
        return run_training(engine, planned, scenes, output, progress, started)


@dataclass(frozen=True)
class _Inputs:
    rasters: Sequence[LabelledRaster]
    sources: Sequence[Source]
    settings: TrainSettings
    engine: Engine
    progress: Progress

    def examined(self) -> tuple[TrainingData, Model | None]:
        """All that the plan depends on, and the model to start from."""
        settings, sources, progress = self.settings, self.sources, self.progress
        start, bundled = named_start(settings), Model.read(BUNDLED_MODEL)
        network_for(settings, start.card if start else None)  # refuses before any raster is read
        recipe = start.card.input if start else input_recipe(sources, settings.input_kind, progress)
        grids = [metre_grid(source, entry.area) for source, entry in zip(sources, self.rasters, strict=True)]
        by_raster = [
            on_grid(progress.checked(entry.labels), grid, 1)
            for entry, grid in zip(self.rasters, grids, strict=True)
        ]
        labels = each_once(by_raster)
        self._account_for(labels)
        if not recipe.is_terrain and (
            settings.input_kind == "hillshade" or is_lit(sources, grids, by_raster)
        ):
            progress.info(
                "The light in these rasters comes from one side, as in a hillshade, so training does not "
                "rotate its examples. Use the model only on rasters that are lit from the same side."
            )
            recipe = replace(recipe, lit=True)
        coarsest = max(max(source.cell_size_m) for source in sources)
        if not start and recipe.is_terrain and bundled_suits(settings, bundled.card, labels, coarsest):
            progress.info(
                "Starting from the bundled model. To start afresh instead, set FIRST_WEIGHTS to random."
            )
            start = bundled
        like_start = self._likeness(start, labels) if start and settings.recipe == "default" else {}
        like_simulated: Mapping[str, str] = {}
        if settings.simulate and recipe.is_terrain:
            like_simulated = like_start if start == bundled else self._likeness(bundled, labels)
        data = TrainingData(recipe, cell_size_for(sources, recipe), labels, like_start, like_simulated)
        return data, start

    def readers(self, recipe: InputRecipe, cell_size_m: float, progress: Progress) -> list[GridReader]:
        readers = [reader_for_model(source, recipe, cell_size_m, progress) for source in self.sources]
        for reader, entry in zip(readers, self.rasters, strict=True):
            if entry.area:
                reader.crop(entry.area)
        return readers

    def _account_for(self, labels: Sequence[Label]) -> None:
        records = self.rasters[0].labels
        if records and not labels and self.settings.simulate:
            raise UserError("No label lies over the raster. Check the CRS of both, or leave LABELS out.")
        if (outside := len(records) - len({label.record.label for label in labels})) > 0:
            self.progress.info(f"Left out {count_of(outside, 'label')} outside the rasters or the area.")

    def _likeness(self, model: Model, labels: Sequence[Label]) -> Mapping[str, str]:
        """Of the classes whose names the model does not know."""
        known = {class_key(entry.name) for entry in model.card.classes}
        unknown = sorted(sites_by_class(labels).keys() - known)
        if not known or not unknown:
            return {}
        readers = self.readers(model.card.input, model.card.cell_size_m, Progress())
        on_grids = labels_on(readers, self.rasters, self.progress)
        return likeness(self.engine, model, self.settings.device, readers, on_grids, unknown)
