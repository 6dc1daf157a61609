from dataclasses import replace

import numpy as np
import pytest
import torch

from archaeo_detect_plugin.core.card import SiteClass
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.patches import Lattice
from archaeo_detect_plugin.engine.channels import input_channels
from archaeo_detect_plugin.engine.inference.objects import find_objects
from archaeo_detect_plugin.engine.inference.predictor import Predictor
from archaeo_detect_plugin.engine.model_file import new_network

ROWS, COLUMNS = np.mgrid[:128, :128] + 0.5


def disc(row, column, radius):
    return np.hypot(ROWS - row, COLUMNS - column) <= radius


def channels(heights, card):
    return input_channels(torch.tensor(heights, dtype=torch.float32)[None, None], card)[0].numpy()


def probabilities(network, card, heights, core):
    whole = Window(0, 0, *heights.shape)
    block = Lattice(card.patch_size, whole).block(core)
    values = np.full((1, *block.source.shape), np.nan, np.float32)
    shared = block.source.clipped(whole)
    values[0][shared.within(block.source)] = heights[shared.within(whole)]
    return Predictor(network, card, torch.device("cpu")).probabilities(values, block)[
        (..., *core.within(block.view))
    ]


def test_relief_does_not_depend_on_altitude(card):
    heights = np.random.default_rng(0).normal(0, 0.1, (128, 128)) + disc(60, 60, 15)
    np.testing.assert_allclose(channels(heights + 1500, card), channels(heights - 30, card), atol=0.02)


def test_a_hillside_has_no_relief_beside_holes_and_edges(card):
    heights = 800 + 0.15 * ROWS + 0.2 * COLUMNS
    heights[disc(50, 70, 21)] = np.nan
    broad, fine, slope = channels(heights, card)
    assert max(np.abs(broad).max() * 0.15, np.abs(fine).max() * 0.05) < 0.01
    np.testing.assert_allclose(slope, np.where(np.isnan(heights), -1, np.arcsinh(5)), atol=0.01)


@pytest.mark.parametrize("size", [64, 256])
def test_a_block_gets_what_the_whole_raster_gets(card, size):
    card = replace(card, patch_size=size)
    torch.manual_seed(0)
    network = new_network(card)
    network(torch.randn(4, 3, 64, 64))
    heights = np.random.default_rng(0).normal(0, 0.05, (900, 700)).cumsum(0).cumsum(1) / 30
    heights[500:560, 380:450] = np.nan
    whole, part = Window(0, 0, 900, 700), Window(450, 350, 900, 600)
    everything = probabilities(network.eval(), card, heights, whole)
    assert (everything[:, 500:560, 380:450] == 0).all()
    np.testing.assert_allclose(
        probabilities(network, card, heights, part), everything[(..., *part.within(whole))], atol=1e-4
    )


def test_patches_that_disagree_leave_no_seam(card):
    def moody(patches):
        return torch.randn(len(patches), 4, 1, 1).expand(-1, -1, 64, 64) * 5

    card = replace(card, classes=tuple(replace(entry, compact=False) for entry in card.classes))
    blended = probabilities(moody, card, np.zeros((200, 200)), Window(0, 0, 200, 200))
    assert np.ptp(blended) > 0.9
    assert max(np.abs(np.diff(blended, axis=axis)).max() for axis in (1, 2)) < 0.1


def test_a_second_look_stays_in_place_and_tempers_a_one_sided_view(card):
    def by_slope(patches):
        return torch.cat(
            [torch.zeros_like(patches[:, :1]), 9 * patches[:, 2:] - 9, -99 + 0 * patches[:, :2]], 1
        )

    def biased(patches):
        """Sees nothing unless the slope's long side lies east to west."""
        steep = patches[:, 2] > 1
        lengthwise = steep.any(1).sum(1) > steep.any(2).sum(1)
        return by_slope(patches) - 99 * torch.eye(4)[1, :, None, None] * ~lengthwise[:, None, None, None]

    heights = np.zeros((128, 128))
    heights[60:66, 50:70] = np.tile([0, 0, 9, 9], 5)
    fair, tempered = (
        probabilities(network, card, heights, Window(0, 0, 128, 128))[0] for network in (by_slope, biased)
    )
    np.testing.assert_array_equal(fair > 0.5, channels(heights, card)[2] > 1)
    assert tempered[62, 60] == pytest.approx(0.5, abs=0.01)


def objects_in(mask, card, threshold=0.5):
    planes = np.zeros((len(card.classes), 128, 128), np.float32)
    planes[0] = mask
    return find_objects(planes, np.ones((128, 128), bool), card, threshold)


@pytest.mark.parametrize(
    ("mask", "count"),
    [
        (disc(60, 40, 14) | disc(60, 65, 14), 2),
        (disc(60, 40, 20) | disc(70, 64, 8), 2),
        (disc(40, 40, 10) | disc(52, 53, 10) | disc(64, 66, 10), 3),
        (np.hypot((ROWS - 64) / 2.5, COLUMNS - 64) < 12, 1),
        (disc(60, 60, 20) & ~disc(60, 60, 7), 1),
    ],
)
def test_touching_mounds_part_and_single_ones_do_not(card, mask, count):
    objects = objects_in(mask, card)
    assert len(objects.boxes) == count
    assert (objects.labels[mask] > 0).all()


def test_an_extended_class_keeps_its_necks_and_holes(card):
    mask = (disc(60, 40, 14) | disc(60, 65, 14)) & ~disc(60, 40, 4)
    objects = objects_in(mask, replace(card, classes=(SiteClass("vegetation", "#00ff00", compact=False),)))
    np.testing.assert_array_equal(objects.labels, mask)


def test_a_strict_threshold_does_not_shrink_a_mound(card):
    strength = 0.6 * disc(60, 60, 15) + 0.4 * disc(60, 60, 13)
    np.testing.assert_array_equal(objects_in(strength, card, 0.9).labels, disc(60, 60, 15))


@pytest.mark.parametrize("seed", range(4))
def test_channels_are_the_same_to_the_last_bit_in_any_window(card, seed):
    rng = np.random.default_rng(seed)
    heights = rng.uniform(-5, 3000) + rng.normal(0, 0.05, (400, 520)).cumsum(0).cumsum(1) / 30
    heights[:9, 400:] = np.nan
    top, left = 8 * rng.integers(2, 12, 2)
    whole, part = channels(heights, card), channels(heights[top : top + 264, left : left + 328], card)
    np.testing.assert_array_equal(
        part[:, 64:-64, 64:-64], whole[:, top + 64 : top + 200, left + 64 : left + 264]
    )
