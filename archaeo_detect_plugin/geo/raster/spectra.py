"""Reading the spectra of an image: any bands, on its own cells."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.errors import UserError
from ...core.grid import Window
from ...core.progress import Progress
from .cluster_map import is_cluster_map, scene_bands
from .conversion import Conversion
from .reader import GridReader
from .source import RasterInput, Source

_BLOCK_VALUES = 2**22
_MOST_SAMPLED_BLOCKS = 64


def spectral_reader(raster: RasterInput, bands: Sequence[int], progress: Progress) -> GridReader:
    """`bands` are numbered as in the scene, also for its cluster map. None means all."""
    source = Source(raster)
    if source.palette is not None:
        raise UserError(
            f"{source.name} holds a colour table, not measurements. Choose the multispectral image."
        )
    available = dict(zip(scene_bands(source).numbers, source.bands, strict=True))
    if len(set(bands)) < len(bands):
        raise UserError("A band is chosen twice. Give each once.")
    if missing := [number for number in bands if number not in available]:
        kind = "was made from" if is_cluster_map(source) else "has"
        raise UserError(
            f"{source.name} {kind} the bands {', '.join(map(str, available))}, and no band {missing[0]}."
        )
    own = tuple(available[number].GetBand() for number in bands or available)
    return GridReader(Source(replace(raster, bands=own)), None, Conversion(), progress)


def spectral_blocks(reader: GridReader) -> list[Window]:
    side = max(256, int(math.sqrt(_BLOCK_VALUES / reader.source.band_count)) // 256 * 256)
    return list(reader.grid.window.split(side, side))


def sample_pixels(reader: GridReader, count: int, seed: int) -> np.ndarray:
    """Up to `count` random pixels, as (pixels, bands). A very large raster is only partly read."""
    rng, blocks = np.random.default_rng(seed), spectral_blocks(reader)
    pixels, keys = np.empty((0, reader.source.band_count), np.float32), np.empty(0)
    if len(blocks) > _MOST_SAMPLED_BLOCKS:
        blocks = [blocks[index] for index in rng.permutation(len(blocks))]
    with_data = 0
    for block in blocks:
        values = reader.read(block).reshape(pixels.shape[1], -1)
        valid = np.flatnonzero(np.isfinite(values[0]))
        # Keeping the pixels with the least random keys gives each the same chance.
        drawn = rng.random(len(valid))
        rivals = drawn < (keys.max() if len(keys) == count else 1)
        pixels, keys = np.concatenate([pixels, values[:, valid[rivals]].T]), np.append(keys, drawn[rivals])
        if len(keys) > count:
            kept = np.argpartition(keys, count)[:count]
            pixels, keys = pixels[kept], keys[kept]
        if len(valid):
            with_data += 1
        if with_data == _MOST_SAMPLED_BLOCKS:
            break
    if not len(pixels):
        raise UserError(no_data_message(reader.source))
    return pixels


def no_data_message(source: Source) -> str:
    empty = [
        band.GetBand()
        for band in source.bands
        if np.isnan(Source(replace(source.input, bands=(band.GetBand(),))).sample).all()
    ]
    cause = (
        f" Band {', '.join(map(str, empty))} seems to be all nodata: leave it out of BANDS." if empty else ""
    )
    return f"No pixel of {source.name} has data in all of the chosen bands.{cause}"
