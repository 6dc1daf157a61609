"""Copying the ground that training needs into a tile store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from ...core.training_tiles import IGNORE, TileStore, TrainingTile, span, tiles_touching
from ...geo.raster.reader import GridReader
from ...geo.vector.labels import LabelMap

_CELLS_A_READ = 2048
# Ground this near a label is stored with it, so that a patch can show the label off centre.
_AROUND_LABELS = 128
_MOST_VALUES = 2**30  # 4 GB on disk


@dataclass(frozen=True)
class Scene:
    reader: GridReader
    labels: LabelMap


def labelled_tiles(scenes: Sequence[Scene], side: int, margin: int = 0) -> set[TrainingTile]:
    return {
        tile
        for number, scene in enumerate(scenes)
        for window in scene.labels.windows
        for tile in tiles_touching(number, window.grown(margin).clipped(scene.reader.grid.window), side)
    }


def choose_tiles(
    scenes: Sequence[Scene], store: TileStore, background_tiles: int, seed: int
) -> tuple[list[TrainingTile], bool]:
    """The tiles near labels and a random sample of the rest, and whether that is all of them."""
    rng = np.random.default_rng(seed)
    near = labelled_tiles(scenes, store.side, _AROUND_LABELS)
    # Whole blocks are drawn, so that most patches have ground all round.
    labelled_blocks = {tile.block(4) for tile in near}
    surveyed_blocks = {
        block
        for number, scene in enumerate(scenes)
        for window in scene.labels.surveyed_windows
        for block in tiles_touching(number, window, 4 * store.side)
    }
    blocks = sorted(surveyed_blocks | labelled_blocks)
    room = _MOST_VALUES // (store.bands * store.side**2)
    background_tiles = min(background_tiles, room // 2)
    chosen: list[TrainingTile] = []
    complete, background = True, 0
    for block in (blocks[index] for index in rng.permutation(len(blocks))):
        if background >= background_tiles and block not in labelled_blocks:
            complete = False
            continue
        tiles = tiles_touching(
            block.scene, block.window.clipped(scenes[block.scene].reader.grid.window), store.side
        )
        wanted = [tile for tile in tiles if tile in near or background < background_tiles]
        if len(chosen) + len(wanted) > room:
            return chosen, False
        complete &= len(wanted) == len(tiles)
        background += sum(tile not in near for tile in wanted)
        chosen += wanted
    return chosen, complete


def store_tiles(
    store: TileStore, scenes: Sequence[Scene], tiles: Iterable[TrainingTile], outputs: int
) -> dict[TrainingTile, np.ndarray]:
    """Store the tiles that hold any data, and return their cells by class, background first."""

    def block(tile: TrainingTile) -> TrainingTile:
        return tile.block(_CELLS_A_READ // store.side // (1 if store.bands <= 4 else 8))

    amounts, last = {}, scenes[0]
    for key, members in groupby(sorted(tiles, key=block), block):
        near, scene = list(members), scenes[key.scene]
        if scene is not last:
            last.reader.rest()
            last = scene
        # Scattered tiles are cheaper to read one by one.
        is_scattered = span(near).cells > 2 * len(near) * store.side**2
        groups = [[tile] for tile in near] if is_scattered else [near]
        for group in groups:
            window = span(group)
            values, labels = scene.reader.read(window), scene.labels.read(window)
            nodata = np.isnan(values[0])
            labels[nodata] = IGNORE
            for tile in group:
                part = tile.window.within(window)
                if not nodata[part].all():
                    store.write(tile, values[(..., *part)], labels[part])
                    amounts[tile] = np.bincount(labels[part].ravel(), minlength=outputs)[:outputs]
    last.reader.rest()
    return amounts
