"""Training on simulated sites, set into unlabelled terrain. This makes the bundled model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.card import InputRecipe, ModelCard, SiteClass
from ..core.errors import UserError
from ..core.inventory import IGNORE_CLASS, Record
from ..core.progress import Progress
from ..core.split import split_by_blocks
from ..core.tiles import IGNORE, TileStore
from ..core.training import TrainingPlan
from ..geo.labels import Label, LabelMap, on_grid
from ..geo.source import RasterInput, Source
from ..runtime.client import Engine
from .inputs import reader_for_model
from .tiling import Scene, choose_tiles, store_tiles
from .training_run import Ground, Trained, run_training

CARD = ModelCard(
    "deeplabv3plus",
    "slim",
    patch_size=256,
    cell_size_m=0.5,
    input=InputRecipe("terrain"),
    classes=(
        SiteClass("barrow", "#e6194b", compact=True, min_area_m2=12),
        SiteClass("charcoal_kiln", "#f5a300", compact=True, min_area_m2=15),
        SiteClass("bomb_crater", "#1f78ff", compact=True, min_area_m2=3),
    ),
)
_CLEARANCE_M = 25
_MOST_TILES = 6000


def train_simulated(
    terrain: Sequence[tuple[RasterInput, Sequence[Record]]],
    plan: TrainingPlan,
    output: Path,
    python: Path,
    progress: Progress,
) -> Trained:
    """Each raster comes with its known sites, whose ground is left out."""
    with TemporaryDirectory(prefix="archaeo-") as folder, Engine(python, progress) as engine:
        scenes = [_scene(raster, sites, progress) for raster, sites in terrain]
        store = TileStore(Path(folder), bands=1, side=256)
        tiles, _ = choose_tiles(scenes, store, _MOST_TILES, plan.seed)
        amounts = store_tiles(store, scenes, tiles, len(CARD.classes) + 1)
        if len(amounts) < 32:
            raise UserError("There is too little terrain to train on. Give a square kilometre or more.")
        ground = Ground(store, amounts, split_by_blocks(amounts, 4, share=0.1, most=32, seed=plan.seed))
        km2 = float(ground.cells(held_out=False).sum()) * CARD.cell_size_m**2 / 1e6
        card = replace(CARD, training={"rasters": len(scenes), "training_km2": round(km2, 2)})
        return run_training(engine, card, ground, replace(plan, simulate=True), output, progress)


def _scene(raster: RasterInput, sites: Sequence[Record], progress: Progress) -> Scene:
    cell = CARD.cell_size_m
    reader = reader_for_model(Source(raster), CARD.input, cell, progress)
    cleared = [
        Label(label.record._replace(class_name=IGNORE_CLASS), label.shape.Buffer(_CLEARANCE_M / cell))
        for label in on_grid(sites, reader.grid, cell)
    ]
    return Scene(reader, LabelMap(cleared, None, {IGNORE_CLASS: IGNORE}, set(), reader.grid, cell))
