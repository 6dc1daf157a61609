from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from archaeo_detect_plugin.core.grid import Grid, Window, occupied_windows
from archaeo_detect_plugin.core.patches import CONTEXT, TREND_CELLS, Lattice

sides = st.integers(1, 7000)
windows = st.builds(
    lambda top, left, rows, columns: Window(top, left, top + rows, left + columns),
    *[st.integers(-50, 50)] * 2,
    *[st.integers(1, 60)] * 2,
)


@given(windows, st.integers(1, 70), st.integers(1, 70))
def test_split_covers_every_cell_once(window, height, width):
    seen = np.zeros(window.shape, int)
    for part in window.split(height, width):
        seen[part.within(window)] += 1
    assert (seen == 1).all()


@given(windows, windows)
def test_clipping_keeps_the_shared_cells(first, second):
    def cells(window):
        return set(product(range(window.top, window.bottom), range(window.left, window.right)))

    assert cells(first.clipped(second)) == cells(first) & cells(second)
    assert first.clipped(second).cells == len(cells(first) & cells(second))


@given(windows, st.floats(-1e6, 1e6), st.floats(0.05, 30), st.floats(0.05, 30))
def test_a_window_survives_the_trip_to_the_map(window, origin, width, height):
    grid = Grid(origin, 5 * origin, width, height, 100, 100)
    assert grid.covering(grid.bounds(window)) == window


@given(sides, sides, st.sampled_from([64, 256]), st.integers(2, 200), st.integers(-(10**6), 10**6))
def test_blocks_share_out_the_raster_on_one_lattice(rows, columns, size, planes, west):
    extent = Window(0, 0, rows, columns)
    lattice = Lattice.on_map(size, Grid(west, 3 * west, 0.5, 0.5, rows, columns))
    whole = lattice.covering(lattice.extent)
    blocks = list(lattice.blocks(extent, planes))
    assert sum(block.core.cells for block in blocks) == extent.cells
    assert len({(block.core.top, block.core.left) for block in blocks}) == len(blocks)
    for block in blocks:
        assert block.core.clipped(extent) == block.core
        assert block.view.clipped(block.patches) == block.view
        assert block.source == block.patches.grown(CONTEXT)
        offsets = block.source.top - whole.top, block.source.left - whole.left
        assert all(cells % TREND_CELLS == 0 for cells in (*offsets, *block.source.shape))
        touching = [
            top
            for top in (whole.top + start for start in lattice.starts(whole.height))
            if top < block.view.bottom and top + size > block.view.top
        ]
        assert [block.patches.top + start for start in lattice.starts(block.patches.height)] == touching


@given(st.lists(st.tuples(st.integers(0, 199), st.integers(0, 299)), max_size=12))
def test_occupied_windows_hold_each_set_cell_once(places):
    cells, seen = np.zeros((200, 300), bool), np.zeros((200, 300), int)
    for place in places:
        cells[place] = True
    for window in occupied_windows(cells):
        seen[window.within(Window(0, 0, 200, 300))] += 1
    assert (seen[cells] == 1).all()
    assert seen.sum() <= (33 * len(places)) ** 2
