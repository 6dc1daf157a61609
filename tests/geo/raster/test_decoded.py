import numpy as np
import pytest

from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.geo.raster import decoded


def cells_over(values, block):
    whole, counts = Window(0, 0, *values.shape[1:]), np.zeros(values.shape[1:], int)

    def decode(window):
        counts[window.within(whole)] += 1
        return values[(..., *window.within(whole))].copy()

    cells = decoded.DecodedCells(decode, whole, len(values), block)

    def check(window):
        into = np.empty((len(values), *window.shape), np.float32)
        cells.read(window, into)
        np.testing.assert_array_equal(into, values[(..., *window.within(whole))])

    return whole, counts, check


@pytest.mark.parametrize("block", [(1, 1700), (256, 256), (512, 512), (100, 100)])
def test_overlapping_blocks_decode_each_cell_once(block):
    whole, counts, check = cells_over(np.random.default_rng(0).random((2, 1300, 1700), np.float32), block)
    for core in whole.split(400, 500):
        check(core.grown(130).clipped(whole))
    assert (counts == 1).all()


@pytest.mark.parametrize("block", [(1, 1500), (128, 128)])
def test_any_order_and_a_full_scratch_file_still_read_right(block, monkeypatch):
    monkeypatch.setattr(decoded, "_MOST_BYTES", 2**21)
    rng = np.random.default_rng(0)
    whole, _, check = cells_over(rng.random((1, 900, 1500), np.float32), block)
    for top, left, height, width in rng.integers((0, 0, 1, 1), (900, 1500, 600, 900), (60, 4)).tolist():
        check(Window(top, left, top + height, left + width).clipped(whole))
