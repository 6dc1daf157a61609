"""How GPUs differ from the CPU, tried on stand-ins that behave as torch's source says they do."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from archaeo_detect_plugin.core.card import InputRecipe
from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.patches import Lattice
from archaeo_detect_plugin.core.relief.drawing import draw
from archaeo_detect_plugin.core.visualisations import VISUALISATIONS, ReliefParameters
from archaeo_detect_plugin.engine import server
from archaeo_detect_plugin.engine.channels import input_channels
from archaeo_detect_plugin.engine.device import laid_out, repeatable
from archaeo_detect_plugin.engine.inference.batches import Batches
from archaeo_detect_plugin.engine.model_file import new_network
from archaeo_detect_plugin.engine.relief.tensors import TORCH
from archaeo_detect_plugin.engine.spectral import classifying

CPU, MPS = torch.device("cpu"), torch.device("mps")
MPS_FULL = "MPS backend out of memory (MPS allocated: 8.9 GB, other allocations: 1 MB, max allowed: 9 GB)."


class AppleArithmetic(TorchDispatchMode):
    """A term whose factor is 0 is skipped, NaN or not (add_sub_lerp_template in torch's BinaryOps.mm)."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        options, name = options or {}, function.overloadpacket.__name__
        factor = options.get("alpha", options.get("value", 1))
        if name.rstrip("_") == "lerp" and not torch.is_tensor(arguments[2]):
            factor = arguments[2]
        if name.rstrip("_") in ("add", "sub", "lerp", "addcmul", "addcdiv") and factor == 0:
            if "out" in options:
                return options["out"].copy_(arguments[0])
            return arguments[0] if name.endswith("_") else arguments[0].clone()
        return function(*arguments, **options)


def assert_same_on_apple(compute):
    with AppleArithmetic():
        on_apple = compute()
    np.testing.assert_array_equal(on_apple, compute())


def ground_with_gaps(*shape):
    """A lone empty cell is the hard case: its neighbours alone give it a slope."""
    values = torch.randn(*shape, generator=torch.Generator().manual_seed(0))
    values[..., shape[-2] // 2, shape[-1] // 2] = torch.nan
    values[..., 20:26, 22:30] = torch.nan
    return values


def test_the_stand_in_loses_nodata_as_apples_gpu_does():
    with AppleArithmetic():
        assert torch.ones(1).add_(torch.tensor([torch.nan]), alpha=0) == 1


def test_a_network_sees_nodata_on_apples_gpu(card):
    assert_same_on_apple(lambda: input_channels(ground_with_gaps(1, 1, 64, 64), card))


@pytest.mark.parametrize("name", VISUALISATIONS)
def test_pictures_keep_nodata_on_apples_gpu(name):
    assert_same_on_apple(lambda: draw(ground_with_gaps(64, 64), ReliefParameters(name, 1.0, 5), TORCH))


def test_nodata_gets_no_spectral_class_on_apples_gpu(card, monkeypatch):
    # A GPU's work stays in the calling thread, where the stand-in is.
    monkeypatch.setattr(classifying, "spread", lambda work, pieces, device: map(work, pieces))
    recipe = InputRecipe("spectra", (0, 0), (1, 1), band_numbers=(1, 2), scene_bands=2)
    card = replace(card, architecture="mlp", encoder=None, input=recipe, hidden_units=4)
    whole = Window(0, 0, 64, 64)
    block = Lattice(64, whole).block(whole)
    values = ground_with_gaps(2, *block.source.shape).numpy()
    predictor = classifying.SpectralPredictor(new_network(card).requires_grad_(False), card, CPU)
    assert_same_on_apple(lambda: predictor.probabilities(values, block))


def test_only_apples_gpu_does_without_channels_last(card, monkeypatch):
    move = torch.Tensor.to

    def stay(tensor, device, *arguments, **options):
        return move(tensor, CPU, *arguments, **options)

    seen = []

    def network(batch):
        seen.append(batch.is_contiguous())
        return batch

    monkeypatch.setattr(torch.Tensor, "to", stay)
    for device, plain in ((CPU, False), (MPS, True)):
        assert laid_out(torch.nn.Conv2d(3, 4, 3), device).weight.is_contiguous() == plain
        Batches(network, card, device).predict(torch.randn(2, 8, 8, 4).unbind())
        assert seen.pop() == plain


def test_a_batch_too_large_for_apples_gpu_is_halved(card):
    def cramped(batch):
        if len(batch) > 2:
            raise RuntimeError(MPS_FULL)
        return batch

    batches = Batches(cramped, card, CPU)
    assert len(batches.predict(torch.randn(8, 8, 8, 4).unbind())) == 8
    assert batches.size == 2


def fail(error, cause=None):
    raise error from cause


@pytest.mark.parametrize(
    ("work", "advice"),
    [
        (lambda: torch.empty(2**60, dtype=torch.uint8), "The engine ran out of memory"),
        (lambda: np.empty(2**60, np.uint8), "The engine ran out of memory"),
        (lambda: fail(RuntimeError("can't start new thread")), "The engine ran out of memory"),
        (lambda: fail(UserError("Damaged."), RuntimeError("std::bad_alloc")), "The engine ran out of memory"),
        (lambda: fail(RuntimeError(MPS_FULL)), "set the device to cpu"),
        (lambda: fail(torch.OutOfMemoryError()), "set the device to cpu"),
        (lambda: fail(RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED")), "set the device to cpu"),
        (lambda: fail(UserError("Damaged."), RuntimeError("size mismatch")), "Damaged."),
    ],
)
def test_a_job_without_memory_is_refused_with_the_right_advice(work, advice):
    assert advice in server._refusing(work).reason


def test_with_cuda_seeded_work_avoids_the_sums_that_come_out_by_chance(monkeypatch):
    """torch chooses the same routines for its `meta` device, which computes nothing, as for CUDA."""
    called = set()

    class Listener(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            called.add(function.overloadpacket.__name__)
            return function(*arguments, **(options or {}))

    def routines():
        called.clear()
        with Listener():
            features = torch.ones(1, 2, 8, 8, device="meta", requires_grad=True)
            torch.nn.Upsample(scale_factor=4, mode="bilinear")(features).sum().backward()
        return called

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with repeatable():
        assert "upsample_bilinear2d_backward" not in routines()
    assert "upsample_bilinear2d_backward" in routines()


def test_an_obscure_failure_with_no_memory_left_is_put_down_to_that(monkeypatch):
    obscure = RuntimeError("could not create a primitive")
    with pytest.raises(RuntimeError, match="primitive"):
        server._refusing(fail, obscure)
    monkeypatch.setattr("archaeo_detect_plugin.core.system.memory._HEADROOM_BYTES", 2**60)
    with pytest.raises(MemoryError):
        server._refusing(fail, obscure)
