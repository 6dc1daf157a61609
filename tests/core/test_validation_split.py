import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.training_tiles import IGNORE, TileStore, tiles_touching
from archaeo_detect_plugin.core.validation_split import split_by_blocks


@given(st.integers(0, 10**6), st.integers(6, 20))
def test_validation_is_apart_from_training_and_has_each_class(seed, side):
    rng = np.random.default_rng(seed)
    tiles = tiles_touching(0, Window(0, 0, 64 * side, 64 * side), 64)
    amounts = {tile: np.array([4000, 0]) for tile in tiles}
    for index in rng.choice(
        [index for index, tile in enumerate(tiles) if tile.row % 2 == tile.column % 2 == 0], 3, replace=False
    ):
        amounts[tiles[index]][1] = 50
    split = split_by_blocks(amounts, 2, 0.15, 48, seed)
    held = set(tiles) - set(split.training)
    assert held == {tile for _, window in split.validation for tile in tiles_touching(0, window, 64)}
    assert sum(amounts[tile][1] for tile in held) == 50
    assert 0.05 < len(held) / len(tiles) < 0.3


def test_a_patch_reads_other_tiles_as_nodata(tmp_path):
    store = TileStore(tmp_path, 2, 64)
    training, held_out = tiles_touching(0, Window(0, 0, 64, 128), 64)
    for value, tile in enumerate((training, held_out), 1):
        store.write(tile, np.full((2, 64, 64), value), np.full((64, 64), value, np.uint8))
    values, labels = store.read(0, Window(0, 60, 2, 68), {training})
    assert labels[0].tolist() == [1] * 4 + [IGNORE] * 4
    assert (values[..., :4] == 1).all()
    assert np.isnan(values[..., 4:]).all()
