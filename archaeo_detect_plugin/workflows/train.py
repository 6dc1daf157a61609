"""Training a model from rasters, with labels, simulated sites or both."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ..core.card import InputRecipe, ModelCard, SiteClass, read_card
from ..core.errors import UserError
from ..core.grid import Bounds
from ..core.inventory import BACKGROUND_CLASS, IGNORE_CLASS, Record, class_key
from ..core.progress import Progress
from ..core.tiles import BACKGROUND, IGNORE
from ..core.training import SIMULATED_CLASSES
from ..geo.labels import Label, LabelMap, on_grid
from ..geo.reader import GridReader
from ..geo.source import RasterInput, Source
from ..runtime.client import Engine
from .classes import (
    are_earthwork_sized,
    plan_classes,
    widest_cells,
    with_simulated_kind,
    with_unnamed_ignored,
)
from .inputs import reader_for_model
from .network_choice import TrainSettings, input_for, network_for
from .recipe import cell_size_for
from .search import BUNDLED_MODEL
from .tiling import Scene
from .training_run import Trained, run_training

# An object this wide still has ground around it in a 64-cell patch.
_SMALL_OBJECT_CELLS = 32
_SIMULATION_CELL_M = 0.5
_SIMULATION_CELLS_M = (0.25, 2)
_COARSEST_FOR_BUNDLED_M = 1.1


@dataclass(frozen=True)
class LabelledRaster:
    """The records and the area are in the raster's CRS. `surveyed` is None when all its ground is."""

    raster: RasterInput
    labels: Sequence[Record]
    surveyed: Sequence[Record] | None = None
    area: Bounds | None = None


def train(
    rasters: Sequence[LabelledRaster], settings: TrainSettings, output: Path, progress: Progress
) -> Trained:
    started = time.monotonic()
    with Engine(settings.python, progress, settings.proxy) as engine:
        sources = [Source(entry.raster) for entry in rasters]
        if settings.first_weights == "bundled":
            settings = _from_bundled(settings)
        network_for(settings)  # refuses early
        recipe = input_for(sources, settings, progress)
        if recipe.is_terrain:
            simulated = settings.plan.simulate
            rasters = [
                replace(entry, labels=with_simulated_kind(entry.labels, simulated)) for entry in rasters
            ]
        if recipe.is_terrain and (kinds := _kinds_to_keep(rasters[0].labels, settings)):
            progress.info(
                "Simulated sites are mixed in, so that the model does not forget what it has learned."
            )
            settings = replace(settings, plan=replace(settings.plan, simulate=kinds))
        if recipe.is_terrain and _bundled_suits(rasters, sources, settings):
            progress.info("Starting from the bundled model. FIRST_WEIGHTS=random starts from nothing.")
            settings = _from_bundled(settings)
        card, scenes = _prepare(rasters, sources, recipe, settings, progress)
        start, entry = settings.start, rasters[0]
        # Once the user has said where no site is, that holds over any model's opinion.
        searched = entry.surveyed is not None or any(
            class_key(label.class_name) == BACKGROUND_CLASS for label in entry.labels
        )
        can_screen = start and start.classes and start.cell_size_m == card.cell_size_m
        if settings.plan.simulate and can_screen and not searched:
            settings = replace(settings, plan=replace(settings.plan, screen=True))
        if settings.from_review and start and start.classes:
            # The few verdicts that are held out are of the plainest candidates, and would set it too high.
            settings = replace(settings, plan=replace(settings.plan, threshold=start.threshold))
        return run_training(engine, card, scenes, settings, output, progress, started)


def _from_bundled(settings: TrainSettings) -> TrainSettings:
    return replace(settings, plan=replace(settings.plan, start_from=str(BUNDLED_MODEL)))


def _kinds_to_keep(labels: Sequence[Record], settings: TrainSettings) -> list[str]:
    """A review shows a model few of its classes, and only the examples that it found easiest."""
    plan, start = settings.plan, settings.start
    if not settings.from_review or plan.simulate or plan.recipe != "default":
        return []
    kinds = [entry.name for entry in SIMULATED_CLASSES]
    if start:
        return [name for name in kinds if name in start.training.get("simulated", ())]
    named = {class_key(label.class_name) for label in labels} - {BACKGROUND_CLASS, IGNORE_CLASS}
    return kinds if not named or named.intersection(map(class_key, kinds)) else []


def _bundled_suits(
    rasters: Sequence[LabelledRaster], sources: Sequence[Source], settings: TrainSettings
) -> bool:
    """It is the best start for small earthworks on fine terrain, unless something else was asked for."""
    plan = settings.plan
    if (
        settings.first_weights != "auto"
        or plan.start_from
        or plan.recipe != "default"
        or not settings.has_default_network
    ):
        return False
    bundled = read_card(BUNDLED_MODEL)
    if settings.patch_size not in (None, bundled.patch_size) or settings.cell_size_m not in (
        None,
        bundled.cell_size_m,
    ):
        return False
    if plan.simulate:
        return True
    if (
        settings.class_kind == "areas"
        or max(max(source.cell_size_m) for source in sources) > _COARSEST_FOR_BUNDLED_M
    ):
        return False
    _, labels = _on_grids(rasters, sources, bundled.input, bundled.cell_size_m, Progress())
    return are_earthwork_sized([label for found in labels for label in found], bundled.cell_size_m)


def _on_grids(
    rasters: Sequence[LabelledRaster],
    sources: Sequence[Source],
    recipe: InputRecipe,
    cell: float,
    progress: Progress,
) -> tuple[list[GridReader], list[list[Label]]]:
    readers, labels = [reader_for_model(source, recipe, cell, progress) for source in sources], []
    for number, (entry, reader) in enumerate(zip(rasters, readers, strict=True)):
        if entry.area:
            reader.crop(entry.area)
        records = with_unnamed_ignored(entry.labels, None if number else progress)
        labels.append(on_grid(progress.checked(records), reader.grid, cell))
    return readers, labels


def _prepare(
    rasters: Sequence[LabelledRaster],
    sources: Sequence[Source],
    recipe: InputRecipe,
    settings: TrainSettings,
    progress: Progress,
) -> tuple[ModelCard, list[Scene]]:
    start, plan = settings.start, settings.plan
    own_cell = _SIMULATION_CELL_M if plan.simulate else cell_size_for(sources, recipe)
    cell = settings.cell_size_m or (start.cell_size_m if start else own_cell)
    if plan.simulate:
        _check_simulation(recipe, cell, plan.recipe)
    readers, labels = _on_grids(rasters, sources, recipe, cell, progress)
    everything = [label for found in labels for label in found]
    if plan.simulate and rasters[0].labels and not everything:
        raise UserError("No label lies over the raster. Check the CRS of both, or leave LABELS out.")
    classes = plan_classes(
        everything, cell, settings.class_kind, start.classes if start else (), plan.simulate, progress
    )
    if (outside := len(rasters[0].labels) - len({label.record.label for label in everything})) > 0:
        progress.info(f"{outside} label(s) lie off the rasters or the area, and are not used.")
    size = settings.patch_size or _patch_size(settings, classes, everything, cell)
    record = {
        "recipe": plan.recipe,
        "labels": _describe(rasters[0].labels),
        "surveyed_only": rasters[0].surveyed is not None,
    }
    card = ModelCard(*network_for(settings), size, cell, recipe, classes, training=record)
    return card, [
        _scene(card, *parts, settings.from_review) for parts in zip(readers, labels, rasters, strict=True)
    ]


def _check_simulation(recipe: InputRecipe, cell: float, training_recipe: str) -> None:
    least, most = _SIMULATION_CELLS_M
    if not recipe.is_terrain:
        raise UserError(
            "Sites can be simulated only in the heights of a terrain model, not in an image or a picture "
            "of relief."
        )
    if not least <= cell <= most:
        raise UserError(f"Simulated sites need cells of {least:g} to {most:g} m, not {cell:g} m.")
    if training_recipe != "default":
        raise UserError(
            f"The {training_recipe} recipe learns from labels alone. Use the default one with SIMULATE."
        )


def _patch_size(
    settings: TrainSettings, classes: Sequence[SiteClass], labels: Sequence[Label], cell: float
) -> int:
    if start := settings.start:
        return start.patch_size
    if settings.plan.simulate or settings.plan.recipe != "default":
        return 64 if settings.plan.recipe == "kazimi" else 256
    small = all(entry.compact for entry in classes) and widest_cells(labels, cell) <= _SMALL_OBJECT_CELLS
    return 64 if small else 256


def _describe(records: Sequence[Record]) -> str:
    radii = [record.radius_m for record in records if record.radius_m]
    sizes = " to ".join(f"{radius:g}" for radius in sorted({min(radii), max(radii)})) if radii else ""
    return f"{len(records)} features" + (f"; radius of points and lines {sizes} m" if sizes else "")


def _scene(
    card: ModelCard, reader: GridReader, labels: Sequence[Label], entry: LabelledRaster, from_review: bool
) -> Scene:
    values = {class_key(site_class.name): value for value, site_class in enumerate(card.classes, 1)}
    compact = {value for value, site_class in enumerate(card.classes, 1) if site_class.compact}
    values |= {BACKGROUND_CLASS: BACKGROUND, IGNORE_CLASS: IGNORE}
    surveyed = None if entry.surveyed is None else on_grid(entry.surveyed, reader.grid, card.cell_size_m)
    return Scene(
        reader, LabelMap(labels, surveyed, values, compact, reader.grid, card.cell_size_m, from_review)
    )
