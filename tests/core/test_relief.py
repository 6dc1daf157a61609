import numpy as np
import pytest

from archaeo_detect_plugin.core.relief.prominence import prominence, within_reach

ROWS, COLUMNS = np.mgrid[:120, :120]


@pytest.mark.parametrize("height", [1.5, -0.8])
def test_relief_is_measured_from_the_slope_around(height):
    distance = np.hypot(ROWS - 60, COLUMNS - 60)
    heights = 300 + 0.1 * ROWS + height * np.maximum(0, 1 - (distance / 15) ** 2)
    measured = prominence(heights, (distance < 14).astype(int), 1, np.s_[46:74, 46:74], 0.5)
    assert measured == pytest.approx(height, abs=0.03)


@pytest.mark.parametrize("reach", [0.5, 1, 2.9, 5, 40])
def test_cells_within_reach_are_those_that_near_to_any_marked_cell(reach):
    cells = np.random.default_rng(0).random((25, 30)) < 0.01
    rows, columns = np.indices(cells.shape)
    distances = [np.sqrt((rows - row) ** 2 + (columns - column) ** 2) for row, column in np.argwhere(cells)]
    np.testing.assert_array_equal(within_reach(cells, reach), np.min(distances, 0) <= reach)
