import copy
from dataclasses import replace

import pytest
import torch
from torch import nn

from archaeo_detect_plugin.core.card import InputRecipe
from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.networks import DEFAULT_NETWORK, NETWORKS, find_network
from archaeo_detect_plugin.engine.device import choose_device
from archaeo_detect_plugin.engine.model_file import load_model, new_network, save_model
from archaeo_detect_plugin.engine.networks import build_network, encoder_of, head_of, module_of
from archaeo_detect_plugin.engine.networks.folding import folded, tuned_for_cpu

SIMPLENET, SEGNET = find_network("simplenet", None), find_network("segnet", None)
# The deeper ResNets share ResNet-18's code, and test_training.py takes SegNet through large patches.
QUICK_NETWORKS = DEFAULT_NETWORK, find_network("deeplabv3plus", "resnet18"), SIMPLENET


@pytest.mark.parametrize(
    ("spec", "size", "bands"),
    [*((spec, 64, 7) for spec in NETWORKS), *((spec, 256, 1) for spec in QUICK_NETWORKS)],
    ids=lambda value: value if isinstance(value, int) else value.encoder or value.architecture,
)
def test_contract(card, tmp_path, spec, size, bands):
    """Runs on the GPU where there is one."""
    card = replace(
        card,
        architecture=spec.architecture,
        encoder=spec.encoder,
        patch_size=size,
        input=InputRecipe("imagery", (0,) * bands, (1,) * bands),
    )
    torch.manual_seed(0)
    device = choose_device("auto")
    network = new_network(card).to(device)
    network(torch.randn(2, bands, 64, 64, device=device)).square().mean().backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())
    assert card.network == spec
    assert list(encoder_of(network).parameters())
    assert head_of(network)[1].out_channels == 4
    assert hasattr(module_of(spec), "load_imagenet") == bool(spec.imagenet_weights)

    patch = torch.randn(1, bands, size, size)
    save_model(tmp_path / "model", network, card)
    loaded, loaded_card = load_model(tmp_path / "model")
    with torch.inference_mode():
        logits = network.cpu().eval()(patch)
        assert logits.shape == (1, 4, size, size)
        assert loaded_card == card
        assert torch.equal(loaded(patch), logits)
    quick = folded(copy.deepcopy(loaded))
    assert not any(isinstance(module, nn.BatchNorm2d) for module in quick.modules())
    with torch.inference_mode():
        assert (quick(patch) - logits).abs().mean() < 1e-3 * logits.abs().mean()


def test_simplenet_is_the_papers():
    first, relu, pool, up, head = build_network(SIMPLENET, 3, 4)
    assert (first.weight.shape, first.stride) == ((32, 3, 5, 5), (1, 1))
    assert isinstance(relu, nn.ReLU)
    assert (pool.kernel_size, pool.stride) == (2, 2)
    assert (type(up), up.weight.shape, up.stride) == (nn.ConvTranspose2d, (32, 32, 4, 4), (2, 2))
    assert head.weight.shape == (4, 32, 1, 1)


@pytest.mark.parametrize("size", [64, 256])
def test_simplenet_folded_equals_its_layers_in_turn(size):
    torch.manual_seed(0)
    network, patches = build_network(SIMPLENET, 3, 5), torch.randn(3, 3, size, size)
    as_written = nn.Sequential(*network)(patches)
    with torch.no_grad():
        torch.testing.assert_close(network(patches), as_written, atol=1e-5, rtol=0)
    gradients = (
        torch.autograd.grad(logits.square().mean(), list(network.parameters()))
        for logits in (network(patches), as_written)
    )
    torch.testing.assert_close(*gradients)


def test_segnet_mirrors_vgg16():
    layers = [module for module in build_network(SEGNET, 3, 3).modules() if isinstance(module, nn.Conv2d)]
    encoder, decoder = layers[:13], layers[13:]
    assert [layer.out_channels for layer in encoder] == [64] * 2 + [128] * 2 + [256] * 3 + [512] * 6
    assert [(layer.out_channels, layer.in_channels) for layer in reversed(decoder)] == [
        (layer.in_channels, layer.out_channels) for layer in encoder
    ]


@pytest.mark.parametrize("damage", ["truncated", "not a number", "other network"])
def test_damaged_weights_are_refused(card, tmp_path, damage):
    path, network = (
        tmp_path / "model",
        build_network(SIMPLENET, 3, 4) if damage == "other network" else new_network(card),
    )
    if damage == "not a number":
        next(network.parameters()).data[0] = torch.nan
    save_model(path, network, card)
    if damage == "truncated":
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match="damaged"):
        load_model(path)


@pytest.mark.parametrize(
    ("cuda", "mps", "chosen"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_device_order(monkeypatch, cuda, mps, chosen):
    monkeypatch.setattr("archaeo_detect_plugin.engine.device._cuda_works", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device("auto").type == chosen
    if not cuda:
        with pytest.raises(UserError, match="no usable CUDA"):
            choose_device("cuda")


@pytest.mark.parametrize("size", [64, 256])
def test_tuning_for_the_cpu_changes_no_result(size):
    torch.manual_seed(0)
    network, batch = (
        build_network(find_network("deeplabv3plus", "resnet18"), 3, 4),
        torch.randn(2, 3, size, size),
    )
    batch[1, :, : size // 2] = 0
    batches = [batch, batch[..., :128, :128]]  # as the four views are
    with torch.no_grad():
        for _ in range(3):
            network(batch)  # moves the batch norms off their start
        before = [folded(network.eval())(part) for part in batches]
        layers = sum(isinstance(part, torch.nn.Conv2d) for part in network.modules())
        tuned_for_cpu(network, batch[:1])
        torch.testing.assert_close([network(part) for part in batches], before, atol=1e-5, rtol=1e-4)
    assert sum(isinstance(part, torch.nn.Conv2d) for part in network.modules()) == layers - 3
