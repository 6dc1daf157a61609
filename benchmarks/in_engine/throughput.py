"""`make bench-engine`: the engine against a plain PyTorch loop. Needs no QGIS or GDAL."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from archaeo_detect_plugin.core.card import ModelCard
from archaeo_detect_plugin.core.grid import Window
from archaeo_detect_plugin.core.patches import Block, Lattice
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.requests.detection import DetectInBlock, LoadModel
from archaeo_detect_plugin.engine.channels import input_channels
from archaeo_detect_plugin.engine.device import choose_device, describe_device
from archaeo_detect_plugin.engine.model_file import load_model, new_network, save_model
from archaeo_detect_plugin.engine.networks import head_of
from archaeo_detect_plugin.runtime.client import Engine
from archaeo_detect_plugin.runtime.pipeline import answers
from tests.engine.inputs import BUNDLED, generated_terrain

_MARGIN = 400


def _seconds(work: Callable[[Window], None], whole: Window) -> float:
    """After a small run to warm up."""
    work(Window(0, 0, 512, 512))
    started = time.perf_counter()
    work(whole)
    return time.perf_counter() - started


def _ours(model: Path, card: ModelCard, heights: np.ndarray, whole: Window, device: str) -> float:
    """From arrays to objects, through the pipe."""

    def request(block: Block) -> tuple[None, DetectInBlock]:
        values = heights[block.source.within(whole.grown(_MARGIN))]
        return None, DetectInBlock(block, values[None], card.threshold, wants_pieces=True)

    with Engine(Path(sys.executable), Progress()) as engine:

        def run(window: Window) -> None:
            engine.send(LoadModel(model, device))
            for _ in answers(engine, map(request, Lattice(card.patch_size, window).blocks(window))):
                pass

        return _seconds(run, whole)


def _plain(model: Path, card: ModelCard, heights: np.ndarray, whole: Window, device: torch.device) -> float:
    """The same patches in float32 batches of eight, to class maps. It outlines nothing."""
    network = load_model(model)[0].to(device)
    lattice = Lattice(card.patch_size, whole)

    @torch.inference_mode()
    def run(window: Window) -> None:
        starts = list(product(range(0, window.height, lattice.stride), repeat=2))
        for index in range(0, len(starts), 8):
            batch = np.stack(
                [heights[top : top + 256, left : left + 256] for top, left in starts[index : index + 8]]
            )
            channels = input_channels(torch.from_numpy(batch)[:, None].to(device), card)
            network(channels).softmax(1).cpu().numpy().argmax(1)

    return _seconds(run, whole)


def main() -> None:
    name = sys.argv[1] if sys.argv[1:] else "auto"
    device, (_, bundled) = choose_device(name), load_model(BUNDLED)
    print(f"On {describe_device(device)}. The target on a GPU is × 2.")
    with TemporaryDirectory() as folder:
        resnet, card = Path(folder, "resnet18.safetensors"), replace(bundled, encoder="resnet18")
        network = new_network(card)
        with torch.no_grad():
            list(head_of(network)[1].parameters())[1][0] = 100  # untrained, so keep it from seeing sites
        save_model(resnet, network, card)
        for model, cpu_side in ((BUNDLED, 4800), (resnet, 2400)):
            side = cpu_side if device.type == "cpu" else 12_000
            whole, heights = Window(0, 0, side, side), generated_terrain(side + 2 * _MARGIN)
            ours = _ours(model, card, heights, whole, name)
            plain = _plain(model, card, heights, whole, device)
            mpx = whole.cells / 1e6
            print(
                f"{model.stem}, {mpx:.0f} Mpx: {mpx / ours:.2f} Mpx/s, plain {mpx / plain:.2f}: × "
                f"{plain / ours:.2f}"
            )


if __name__ == "__main__":
    main()
