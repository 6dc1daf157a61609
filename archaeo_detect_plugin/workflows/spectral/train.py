"""Training a classifier of spectra, from labels on an image or on its cluster map."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np

from ...core.card import COLOURS, CONSTANT_BAND, MAX_CLASSES, InputRecipe, ModelCard, SiteClass, read_card
from ...core.errors import UserError
from ...core.inventory import IGNORE_CLASS, Record, class_key, listed, spellings, with_unnamed_ignored
from ...core.progress import Progress
from ...core.requests.spectral import FitClassifier
from ...core.wording import count_of
from ...geo.raster.cluster_map import is_cluster_map, scene_bands
from ...geo.raster.reader import GridReader
from ...geo.raster.source import RasterInput
from ...geo.raster.spectra import spectral_reader
from ...runtime.warm import warm_engine
from .samples import Sampled, sample_labels

_MOST_PIXELS, _MOST_VALUES = 60_000, 2**24
_HELD_OUT = 0.25
_LEAST_PIXELS = 3


@dataclass(frozen=True)
class SpectralSettings:
    python: Path
    bands: Sequence[int] = ()
    method: str = "mlp"
    window: int = 1
    hidden_units: int = 12
    ranked: bool = False
    decay: float = 1e-4
    balance: bool = True
    epochs: int = 300
    threshold: float = 0.01
    seed: int = 0
    device: str = "auto"
    versions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Fitted:
    card: ModelCard
    errors: np.ndarray  # by epoch


def train_spectral(
    rasters: Sequence[tuple[RasterInput, Sequence[Record]]],
    settings: SpectralSettings,
    output: Path,
    progress: Progress,
) -> Fitted:
    """The image, its cluster map or both, each with the labels in its own CRS."""
    if settings.ranked and (settings.method, settings.window) != ("mlp", 3):
        raise UserError(
            "“Rank the values in each window” (RANKED) works only with the mlp method and a window of 3. "
            "Set METHOD to mlp and WINDOW to 3."
        )
    with warm_engine(settings.python, progress) as engine:
        readers = _readers([raster for raster, _ in rasters], settings.bands, progress)
        if settings.method == "likelihood" and settings.window > 1 and is_cluster_map(readers[-1].source):
            raise UserError(
                "Neighbouring cells of a cluster map differ far less than those of an image, which misleads "
                "maximum likelihood. Set WINDOW to 1, or use the mlp method."
            )
        inputs = readers[0].source.band_count * settings.window**2
        room = min(_MOST_PIXELS, _MOST_VALUES // inputs)
        by_class = _by_class(readers, [labels for _, labels in rasters], settings, room, progress)
        windows, classes, held = _split(by_class, settings, inputs, room, progress)
        card = _card(readers[0], by_class, windows, classes, settings, progress)
        request = FitClassifier(
            card=card,
            output=output,
            windows=windows,
            classes=classes,
            held_out=held,
            decay=settings.decay,
            balance=settings.balance,
            epochs=settings.epochs,
            seed=settings.seed,
            device=settings.device,
        )
        errors = engine.ask(request).errors
    return Fitted(read_card(output), errors)


def _readers(rasters: Sequence[RasterInput], bands: Sequence[int], progress: Progress) -> list[GridReader]:
    """The last is the map, if there is one. Without a choice of bands, its own are taken."""
    last = spectral_reader(rasters[-1], bands, progress)
    if len(rasters) == 1:
        return [last]
    if not is_cluster_map(last.source):
        raise UserError(f"{last.source.name} is not a cluster map. Make one with “Make a cluster map”.")
    image = spectral_reader(rasters[0], scene_bands(last.source).numbers, progress)
    if scene_bands(image.source) != scene_bands(last.source) or _lie_apart(image, last):
        raise UserError(
            f"{last.source.name} was made from an image with other bands or values than "
            f"{image.source.name}. Give the image that it was made from."
        )
    return [image, last]


def _lie_apart(image: GridReader, cluster_map: GridReader) -> bool:
    """Whether the two share no values at all in some band."""
    samples = image.source.sample, cluster_map.source.sample
    lows = [np.fmin.reduce(sample, (0, 2, 3)) for sample in samples]
    highs = [np.fmax.reduce(sample, (0, 2, 3)) for sample in samples]
    tolerance = 1e-3 * np.abs(highs[0])
    return bool((np.maximum(*lows) > np.minimum(*highs) + tolerance).any())


def _by_class(
    readers: Sequence[GridReader],
    labels: Sequence[Sequence[Record]],
    settings: SpectralSettings,
    room: int,
    progress: Progress,
) -> dict[str, list[Sampled]]:
    sampled, most = [], max(20, 4 * room // max(1, len(labels[0])))
    for number, (reader, records) in enumerate(zip(readers, labels, strict=True)):
        named = with_unnamed_ignored(records, None if number else progress)
        sampled += sample_labels(reader, named, settings.window, most, settings.seed, progress)
    hint = "Labels drawn on a cluster map need that map, as INPUT or as MAP."
    if not sampled:
        raise UserError(
            f"No label lies over {readers[0].source.name}. {hint} Otherwise check the CRS of both."
        )
    used = {entry.record.label for entry in sampled if len(entry.windows)}
    if unused := [
        record.label
        for record in named
        if record.label not in used and class_key(record.class_name) != IGNORE_CLASS
    ]:
        progress.warn(
            f"These labels are not used: {listed(unused)}. They lie on nodata, under another label, or off "
            "the raster. If you drew them on a cluster map, give that map as MAP."
        )
    names = spellings(entry.record.class_name for entry in sampled)
    if not 2 <= len(names) <= MAX_CLASSES:
        raise UserError(
            f"The labels have {count_of(len(names), 'class', 'classes')}, and need from 2 to {MAX_CLASSES}. "
            "Choose the field that holds the kind of land cover."
        )
    by_key: dict[str, list[Sampled]] = defaultdict(list)
    for entry in sampled:
        if len(entry.windows):
            by_key[class_key(entry.record.class_name)].append(entry)
    # Codes go in the order of their numbers.
    order = sorted(names, key=lambda key: key.zfill(20) if key.isdecimal() else key)
    return {names[key]: by_key[key] for key in order}


def _split(
    by_class: Mapping[str, list[Sampled]],
    settings: SpectralSettings,
    inputs: int,
    room: int,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Windows, their classes, and which are held out. A label is never split: its pixels are too alike."""
    rng, parts = np.random.default_rng(settings.seed), []
    unscored = []
    least = inputs + 1 if settings.method == "likelihood" else _LEAST_PIXELS
    for index, (name, members) in enumerate(by_class.items()):
        sizes = np.array([len(entry.windows) for entry in members], int)
        if sizes.sum() < least:
            remedy = ""
            if settings.method == "likelihood":
                remedy = ", or choose fewer bands, a window of 1 or the mlp method"
            raise UserError(
                f"The class {name} has {count_of(sizes.sum(), 'pixel')} with data, and needs {least}. Label "
                f"more{remedy}."
            )
        held = rng.permutation(len(sizes)) < max(1, round(_HELD_OUT * len(sizes)))
        if sizes[~held].sum() < least:
            unscored.append(name)
            held[:] = False
        kept = np.sort(rng.permutation(sizes.sum())[: max(room // len(by_class), 4 * least)])
        windows = np.concatenate([entry.windows for entry in members])[kept]
        parts.append((windows, np.full(len(kept), index, np.int64), held.repeat(sizes)[kept]))
        progress.info(f"Class {name} has {len(kept)} pixels from {count_of(len(members), 'label')}.")
    if unscored:
        progress.warn(
            f"There are too few labels of {listed(unscored)} to set any aside for testing. For a score, "
            "draw four or more of each."
        )
    windows, classes, held_out = map(np.concatenate, zip(*parts, strict=True))
    return windows, classes, held_out


def _card(
    reader: GridReader,
    by_class: Mapping[str, list[Sampled]],
    windows: np.ndarray,
    classes: np.ndarray,
    settings: SpectralSettings,
    progress: Progress,
) -> ModelCard:
    bands, middle = scene_bands(reader.source), settings.window // 2
    pixels = windows[..., middle, middle].astype(float)
    varies = np.ptp(pixels, axis=0) > 0
    if not varies.any():
        raise UserError("All labelled pixels have the same values, so the classes cannot be told apart.")
    for band in np.array(bands.numbers)[~varies]:
        progress.warn(f"Band {band} has the same value in all labels, so it is not used.")
    spreads = np.where(varies, pixels.std(0), CONSTANT_BAND)
    recipe = InputRecipe(
        "spectra",
        tuple(pixels.mean(0).tolist()),
        tuple(spreads.tolist()),
        band_numbers=bands.numbers,
        scene_bands=bands.total,
        window=settings.window,
        ranked=settings.ranked,
    )
    record = {
        "labels": [len(members) for members in by_class.values()],
        "pixels": np.bincount(classes).tolist(),
        "decay": settings.decay,
        "balanced": settings.balance,
        "seed": settings.seed,
        "versions": dict(settings.versions),
    }
    entries = tuple(
        SiteClass(name[:200], colour, compact=False) for name, colour in zip(by_class, cycle(COLOURS))
    )
    units = settings.hidden_units if settings.method == "mlp" else 0
    return ModelCard(
        settings.method,
        None,
        256,
        1,
        recipe,
        entries,
        settings.threshold,
        training=record,
        hidden_units=units,
    )
