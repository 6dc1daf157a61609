"""Making the Kohonen Clusters Map of an image."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from osgeo import gdal, ogr

from ...core.errors import UserError
from ...core.grid import Grid, Window
from ...core.progress import Progress
from ...core.requests.spectral import FindNearestNeurons, TrainKohonenMap
from ...geo.raster.cluster_map import grid_beside, is_cluster_map, scene_bands, write_cluster_map
from ...geo.raster.reader import GridReader
from ...geo.raster.result_rasters import GeoTiff
from ...geo.raster.source import RasterInput
from ...geo.raster.spectra import sample_pixels, spectral_blocks, spectral_reader
from ...geo.vector.outlines import on_map, trace
from ...geo.vector.shapes import polygons_of, union
from ...runtime.client import Engine
from ...runtime.pipeline import answers
from ...runtime.warm import warm_engine

MOST_NEURONS = 40_000
_SAMPLED_VALUES, _MOST_SAMPLED_PIXELS = 2**24, 2**18
# Beyond this, a band would count for nothing beside another, as an index does beside counts.
_MOST_SPREAD_RATIO = 50


@dataclass(frozen=True)
class MapSettings:
    python: Path
    bands: Sequence[int] = ()
    rows: int = 20
    columns: int = 30
    groups: int = 5
    seed: int = 0
    device: str = "auto"


@dataclass(frozen=True)
class ClusterMap:
    """The arrays are (rows, columns), and `neurons` has the bands last."""

    grid: Grid
    bands: tuple[int, ...]
    neurons: np.ndarray
    hits: np.ndarray
    distances: np.ndarray
    groups: np.ndarray
    quantisation_error: float
    scaled: bool

    def group_outlines(self) -> Iterator[tuple[str, ogr.Geometry]]:
        for group in np.unique(self.groups).tolist():
            parts = union(
                outline for _, outline in trace((self.groups == group).astype(np.int32), self.grid.window)
            )
            for polygon in polygons_of(parts):
                yield f"group {group + 1}", on_map(polygon, self.grid)


def make_cluster_map(
    raster: RasterInput, settings: MapSettings, output: Path, clusters: Path | None, progress: Progress
) -> ClusterMap:
    shape = settings.rows, settings.columns
    if settings.rows * settings.columns > MOST_NEURONS:
        raise UserError(
            f"A cluster map may have up to {MOST_NEURONS:,} cells (neurons). Choose fewer ROWS or COLUMNS."
        )
    with warm_engine(settings.python, progress) as engine:
        reader = spectral_reader(raster, settings.bands, progress)
        source = reader.source
        if is_cluster_map(source):
            raise UserError(f"{source.name} is a cluster map itself. Choose the image.")
        pixels = sample_pixels(
            reader, min(_MOST_SAMPLED_PIXELS, _SAMPLED_VALUES // source.band_count), settings.seed
        )
        bands = scene_bands(source).numbers
        scales = _scales(pixels, bands, progress)
        trained = engine.ask(
            TrainKohonenMap(pixels / scales, *shape, settings.groups, settings.seed, settings.device)
        )
        if clusters:
            _write_clusters(engine, reader, trained.neurons, scales, settings.device, clusters, progress)
    neurons, grid = trained.neurons * scales, grid_beside(source, *shape)
    write_cluster_map(output, neurons, grid, source)
    return ClusterMap(
        grid,
        bands,
        neurons,
        trained.hits,
        trained.distances,
        trained.groups,
        trained.quantisation_error,
        scaled=bool((scales != 1).any()),
    )


def _scales(pixels: np.ndarray, bands: Sequence[int], progress: Progress) -> np.ndarray:
    """What each band is divided by."""
    spreads, varies = pixels.std(0, dtype=float), np.ptp(pixels, axis=0) > 0
    if not varies.any():
        raise UserError("Every pixel has the same values, so there is nothing to map.")
    for band in np.array(bands)[~varies]:
        progress.warn(f"Band {band} has the same value everywhere, so it is not used.")
    if spreads.max() <= _MOST_SPREAD_RATIO * spreads[varies].min():
        return np.ones(len(bands), np.float32)
    progress.info("The bands have very different ranges, so each is divided by its standard deviation.")
    return np.where(varies, spreads, 1).astype(np.float32)


def _write_clusters(
    engine: Engine,
    reader: GridReader,
    neurons: np.ndarray,
    scales: np.ndarray,
    device: str,
    path: Path,
    progress: Progress,
) -> None:
    def request(block: Window) -> tuple[Window, FindNearestNeurons | None]:
        values = reader.read(block) / scales[:, None, None]
        return block, None if np.isnan(values[0]).all() else FindNearestNeurons(values, neurons, device)

    grid, blocks = reader.grid, spectral_blocks(reader)
    with closing(GeoTiff(path, grid, grid.window, reader.source.crs, 1, gdal.GDT_UInt16, 0)) as file:
        replies = answers(engine, map(request, blocks))
        for done, (block, nearest) in enumerate(replies, 1):
            if nearest:
                file.write(nearest.numbers[None], block)
            progress.advance(done / len(blocks))
