"""The engine's answers to the requests of a search by example."""

import math
import shutil
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from ...core.card import ModelCard, read_metadata
from ...core.grid import Window
from ...core.networks import find_network
from ...core.relief.prominence import prominence
from ...core.requests.base import LogLine, Notify
from ...core.requests.detection import ObjectPieces
from ...core.requests.similar import (
    Candidate,
    Candidates,
    DescribeBlock,
    DescribeSites,
    Descriptions,
    FindCandidates,
    FitSearch,
    InstallWeights,
    MeasureRaster,
    Saved,
)
from ...core.similarity import ENCODER
from ...core.system.files import replacing
from ..device import choose_device, describe_device
from ..imagenet import load_imagenet, weights_at_hand, weights_from_hub
from ..model_file import load_model, save_model
from ..workers import spread
from .block_files import load_block, save_block
from .features import DescribedBlock, Describer
from .filters import confidences, fit_anchors, fit_filter
from .network import Encoder, SimilarityNetwork
from .outlines import outline
from .peaks import Peaks, find_peaks

_SPEC = find_network("deeplabv3plus", ENCODER)
_CPU = torch.device("cpu")


@InstallWeights.handler
def install_weights(request: InstallWeights, notify: Notify) -> Saved:
    folder = request.weights_folder
    path = weights_at_hand(_SPEC, folder) if folder else weights_from_hub(_SPEC)
    load_imagenet(path, _SPEC, Encoder(3).load_imagenet)
    with replacing(request.output) as draft:
        shutil.copyfile(path, draft)
    return Saved()


@MeasureRaster.handler
def measure_raster(request: MeasureRaster, notify: Notify) -> Saved:
    card, device = request.card, choose_device(request.device)
    notify(LogLine(f"Running on {describe_device(device)}."))
    network = SimilarityNetwork(card.input.bands, 0)
    load_imagenet(weights_at_hand(_SPEC, request.weights_folder), _SPEC, network.encoder.load_imagenet)
    Describer(network, card, device).measure(request.samples)
    save_model(request.output, network, card)
    return Saved()


@DescribeBlock.handler
def describe_block(request: DescribeBlock, notify: Notify) -> Callable[[], Saved]:
    described = _describer(request.model, request.device).block(request.values, request.block)

    def save() -> Saved:
        save_block(request.output, described)
        return Saved()

    return save


@DescribeSites.handler
def describe_sites(request: DescribeSites, notify: Notify) -> Descriptions:
    describer = _describer(request.model, request.device)
    return Descriptions(describer.sites(request.chips, request.from_all_sides).numpy())


@FitSearch.handler
def fit_search(request: FitSearch, notify: Notify) -> Saved:
    network, _ = _load(request.model)
    counter = torch.from_numpy(request.counter_examples)
    examples = [torch.from_numpy(entry.vectors) for entry in request.examples]
    network.radii = torch.tensor([entry.radius_cells for entry in request.examples])

    def finds_by_class(filters: Tensor) -> list[Peaks]:
        peaks, _ = _all_peaks(request.described, filters, network.radii)
        return [peaks.where(peaks.classes == index) for index in range(len(examples))]

    first_pass = finds_by_class(torch.stack([fit_filter(own, None, counter) for own in examples]))
    pairs = zip(examples, first_pass, strict=True)
    network.filters = torch.stack([fit_filter(own, finds, counter) for own, finds in pairs])
    network.anchors = torch.tensor([fit_anchors(finds) for finds in finds_by_class(network.filters)])
    save_model(request.output, network, request.card)
    return Saved()


@FindCandidates.handler
def find_candidates(request: FindCandidates, notify: Notify) -> Candidates:
    network, card = _load(request.model)
    peaks, files = _all_peaks(request.described, network.filters, network.radii)
    confidence, wanted = confidences(peaks, network.anchors), peaks.are_inside(request.area)
    chosen: list[int] = []
    rows, columns, radii = request.excluded.T
    for index in np.flatnonzero(wanted)[np.argsort(-confidence[wanted], kind="stable")]:
        if len(chosen) == request.count:
            break
        if (np.hypot(rows - peaks.rows[index], columns - peaks.columns[index]) > radii).all():
            chosen.append(index)
    found = {}
    for number, indices in groupby(sorted(chosen), files.__getitem__):
        block = load_block(request.described[number])
        for index in indices:
            place, kind = (peaks.rows[index], peaks.columns[index]), peaks.classes[index]
            window, cells = outline(block, card, *place, float(network.radii[kind]))
            pieces = ObjectPieces(
                cells.astype(np.int32),
                classes=np.array([kind], np.int32),
                confidence=confidence[[index]],
                relief_m=np.array([_relief_m(block, card, window, cells)]),
                joins_right=np.zeros(window.height, bool),
                joins_below=np.zeros(window.width, bool),
            )
            found[index] = Candidate(window, pieces)
    return Candidates([found[index] for index in chosen])


def _all_peaks(paths: Sequence[Path], filters: Tensor, radii: Tensor) -> tuple[Peaks, np.ndarray]:
    """And for each peak, the number of its file."""

    def own_peaks(path: Path) -> Peaks:
        block = load_block(path)
        peaks = find_peaks(block, filters, radii)
        return peaks.where(peaks.are_inside(block.core))

    parts = list(spread(own_peaks, paths, _CPU))
    files = np.repeat(np.arange(len(parts)), [len(part.scores) for part in parts])
    return Peaks(*map(np.concatenate, zip(*parts, strict=True))), files


def _relief_m(block: DescribedBlock, card: ModelCard, window: Window, cells: np.ndarray) -> float:
    if not card.input.is_terrain:
        return math.nan
    heights = block.first_band[window.within(block.window)]
    return prominence(heights, cells & np.isfinite(heights), 1, window.within(window), card.cell_size_m)


def _load(path: Path) -> tuple[SimilarityNetwork, ModelCard]:
    network, card = load_model(path)
    return cast(SimilarityNetwork, network), card


def _describer(model: Path, device: str) -> Describer:
    return _kept_describer(model, str(read_metadata(model)), device)


@lru_cache(maxsize=1)
def _kept_describer(model: Path, header: str, device: str) -> Describer:
    """The header holds the checksum, so another model under the same name is loaded anew."""
    return Describer(*_load(model), choose_device(device))
