import numpy as np
import pytest
import torch

from archaeo_detect_plugin.core.relief.drawing import draw
from archaeo_detect_plugin.core.requests.relief import Visualise
from archaeo_detect_plugin.core.visualisations import VISUALISATIONS, ReliefParameters
from archaeo_detect_plugin.engine.relief.tensors import TORCH
from archaeo_detect_plugin.engine.relief.visualisations import visualise


def parameters_for(name, **options):
    return ReliefParameters(name, 0.5, VISUALISATIONS[name].radius_cells)._replace(**options)


def drawn(heights, parameters):
    values = np.pad(heights.astype(np.float32), parameters.context, constant_values=np.nan)
    return visualise(Visualise(values, parameters, "auto"), print).values


def rugged(rows, columns):
    rng = np.random.default_rng(0)
    hills = rng.normal(0, 0.01, (rows, columns)).cumsum(0).cumsum(1)
    return (900 + hills + rng.normal(0, 0.05, hills.shape)).astype(np.float32)


def by_rvt(heights, parameters):
    vis = pytest.importorskip("rvt.vis")
    cell, radius = parameters.cell_size_m, parameters.radius_cells

    def horizon(heights, key):
        return vis.sky_view_factor(
            heights, cell, compute_opns=True, svf_n_dir=parameters.directions, svf_r_max=radius
        )[key]

    def shade(turn):
        return vis.hillshade(heights, cell, cell, (parameters.azimuth + turn) % 360, parameters.elevation)

    return {
        "skyview": lambda: horizon(heights, "svf"),
        "openness": lambda: horizon(heights, "opns"),
        "negativeopenness": lambda: horizon(-heights, "opns"),
        "hillshade": lambda: shade(0),
        "multihillshade": lambda: np.stack([shade(turn) for turn in (0, 67.5, 135)]),
        "slope": lambda: vis.slope_aspect(heights, cell, cell, "degree")["slope"],
        "localrelief": lambda: vis.slrm(heights, radius),
        "dominance": lambda: vis.local_dominance(heights, radius // 2, radius),
    }[parameters.name]()


@pytest.mark.parametrize(
    "parameters",
    [
        *(parameters_for(name) for name in VISUALISATIONS if name != "vat"),
        parameters_for("skyview", radius_cells=17, directions=12),
        parameters_for("openness", radius_cells=1, directions=32),
        parameters_for("dominance", radius_cells=13),
        parameters_for("hillshade", azimuth=100, elevation=10),
    ],
    ids=str,
)
def test_values_are_those_of_the_relief_visualization_toolbox(parameters):
    heights, inside = (
        rugged(150, 170),
        np.s_[..., parameters.context : -parameters.context, parameters.context : -parameters.context],
    )
    expected = by_rvt(heights, parameters)[inside]
    assert np.abs(drawn(heights, parameters)[inside] - expected).max() < 1e-3 * np.ptp(expected)


def test_vat_blends_its_four_parts():
    heights = rugged(60, 60)
    shade, slope, openness, sky = (
        drawn(heights, parameters_for(name)) for name in ("hillshade", "slope", "openness", "skyview")
    )
    base, top = (shade + np.clip(1 - slope / 50, 0, 1)) / 2, np.clip((openness - 68) / 25, 0, 1)
    overlay = np.where(base > 0.5, 1 - 2 * (1 - base) * (1 - top), 2 * base * top)
    expected = 0.75 * overlay + 0.25 * overlay * np.clip((sky - 0.7) / 0.3, 0, 1)
    np.testing.assert_allclose(drawn(heights, parameters_for("vat")), expected, atol=1e-3)


@pytest.mark.parametrize("name", VISUALISATIONS)
def test_a_hillside_looks_the_same_up_to_holes_and_edges(name):
    rows, columns = np.mgrid[:120, :130]
    plane, parameters = 1500 + 0.125 * rows - 0.0625 * columns, parameters_for(name)
    expected = drawn(plane, parameters)[:, 60, 60, None, None]
    plane[(np.hypot(rows - 50, columns - 70) < 15) | (rows + columns < 30)] = np.nan
    result = drawn(plane, parameters)
    np.testing.assert_allclose(result, expected + 0 * plane, atol=1e-3 * np.ptp(VISUALISATIONS[name].stretch))


@pytest.mark.parametrize("name", ["vat", "localrelief", "dominance"])
def test_pieces_leave_no_seam(name):
    heights, parameters = rugged(200, 1200), parameters_for(name)
    heights[120:140, 500:520] = np.nan
    whole = draw(
        torch.from_numpy(np.pad(heights, parameters.context, constant_values=np.nan)), parameters, TORCH
    )
    np.testing.assert_allclose(drawn(heights, parameters), whole, atol=2e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", VISUALISATIONS)
def test_numpy_draws_what_torch_draws(name, gaps):
    heights, parameters = rugged(110, 120), parameters_for(name)
    if gaps:
        heights[:55, :60] = heights[70, 70] = np.nan
    by_torch = draw(torch.from_numpy(heights), parameters, TORCH).numpy()
    tolerance = 1e-4 * np.ptp(VISUALISATIONS[name].stretch)
    np.testing.assert_allclose(draw(heights, parameters), by_torch, atol=tolerance, strict=True)
