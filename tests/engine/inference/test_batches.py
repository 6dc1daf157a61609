from dataclasses import replace

import numpy as np
import pytest
import torch

from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.patches import Lattice
from archaeo_detect_plugin.engine.device import choose_device
from archaeo_detect_plugin.engine.inference.batches import Batches
from archaeo_detect_plugin.engine.inference.predictor import Predictor
from archaeo_detect_plugin.engine.model_file import load_model
from tests.engine.inputs import BUNDLED, generated_terrain

CPU = torch.device("cpu")


def test_a_batch_that_runs_out_of_memory_is_halved(card):
    def cramped(batch):
        if len(batch) > 5:
            raise torch.OutOfMemoryError
        return batch

    patches, batches = torch.randn(40, 64, 64, 4), Batches(cramped, card, CPU)
    with torch.inference_mode():
        result = torch.stack(list(batches.predict_all(patches.unbind())))
    torch.testing.assert_close(result, patches.permute(0, 3, 1, 2).softmax(1)[:, 1:])
    assert batches.size <= 5


@pytest.mark.parametrize(("gain", "kept"), [(1, True), (1e6, False)])
def test_half_precision_is_given_up_where_it_changes_the_result(card, gain, kept):
    torch.manual_seed(0)
    network, patches = torch.nn.Conv2d(3, 4, 1), gain * torch.randn(2, 8, 8, 3)
    batches = Batches(network, card, CPU)
    batches.half = True
    with torch.inference_mode():
        expected = network(patches.permute(0, 3, 1, 2)).softmax(1)[:, 1:]
        torch.testing.assert_close(batches.predict(patches.unbind()), expected, atol=0.02, rtol=0)
    assert batches.half == kept


def test_blocks_in_rows_run_each_patch_once_and_get_the_same(card, monkeypatch):
    monkeypatch.setattr("archaeo_detect_plugin.core.patches._BLOCK_CELLS", 200**2)
    card = replace(card, classes=tuple(replace(entry, compact=False) for entry in card.classes))
    whole, sizes = Window(0, 0, 480, 624), []
    heights = np.pad(generated_terrain(624)[:480], 200, constant_values=np.nan)[None]

    def network(batch):
        sizes.append(len({patch.numpy().tobytes() for patch in batch}))
        return torch.cat([batch, batch[:, :1].flip(2)], 1)

    def results(in_rows):
        sizes.clear()
        predictor = Predictor(network, card, CPU, in_rows)
        return [
            predictor.probabilities(heights[(..., *block.source.within(whole.grown(200)))], block)
            for block in Lattice(64, whole).blocks(whole)
        ]

    alone, shared = results(False), results(True)
    assert (len(shared), sum(sizes)) == (20, 10 * 13)
    for first, second in zip(alone, shared, strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.skipif(choose_device("auto") == CPU, reason="there is no GPU")
def test_the_gpu_finds_what_the_cpu_finds():
    whole = Window(0, 0, 960, 960)
    block, results = Lattice(256, whole).block(whole), []
    for device in (CPU, choose_device("auto")):
        network, card = load_model(BUNDLED)
        values = generated_terrain(block.source.height)[None]
        results.append(Predictor(network.to(device), card, device).probabilities(values, block))
    assert results[0].max() > 0.9
    np.testing.assert_allclose(*results, atol=0.03)
