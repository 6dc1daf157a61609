"""A relief visualisation of a terrain model."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from osgeo import gdal

from ...core.errors import UserError
from ...core.grid import Bounds, Window
from ...core.progress import Progress
from ...core.requests.relief import Visualise
from ...core.visualisations import MOST_RADIUS_CELLS, VISUALISATIONS, ReliefParameters
from ...geo.raster.heights import height_conversion
from ...geo.raster.reader import GridReader
from ...geo.raster.result_rasters import GeoTiff
from ...geo.raster.source import RasterInput, Source
from ...runtime.pipeline import answers
from ...runtime.warm import warm_engine
from ..shared.inputs import area_window

_BLOCK = 1024, 2048


@dataclass(frozen=True)
class ReliefSettings:
    """`radius_m` None is the visualisation's own, in cells. `area` is in the raster's CRS."""

    name: str
    python: Path
    radius_m: float | None = None
    directions: int = 16
    azimuth: float = 315
    elevation: float = 35
    area: Bounds | None = None
    device: str = "auto"


def write_relief(raster: RasterInput, settings: ReliefSettings, output: Path, progress: Progress) -> None:
    with warm_engine(settings.python, progress) as engine:
        source = Source(raster)
        cell = math.sqrt(math.prod(source.cell_size_m))
        reader = GridReader(source, cell, height_conversion(source), progress)
        parameters, window = (
            _parameters(settings, cell, progress),
            area_window(reader, settings.area, progress),
        )
        cores = [core for core in progress.checked(window.split(*_BLOCK)) if reader.may_hold_data(core)]
        cells = sum(core.cells for core in cores)

        def requests() -> Iterator[tuple[Window, Visualise | None]]:
            for core in cores:
                heights = reader.read(core.grown(parameters.context))[0]
                yield (
                    core,
                    None if np.isnan(heights).all() else Visualise(heights, parameters, settings.device),
                )

        kind, done = VISUALISATIONS[parameters.name], 0
        with closing(
            GeoTiff(output, reader.grid, window, source.crs, kind.bands, gdal.GDT_Float32, np.nan)
        ) as file:
            file.dataset.GetRasterBand(1).SetDescription(kind.title)
            for core, drawn in answers(engine, requests()):
                if drawn:
                    file.write(drawn.values, core)
                done += core.cells
                progress.advance(done / cells)


def _parameters(settings: ReliefSettings, cell: float, progress: Progress) -> ReliefParameters:
    kind = VISUALISATIONS[settings.name]
    radius = round(settings.radius_m / cell) if settings.radius_m and kind.uses_radius else kind.radius_cells
    if not 1 <= radius <= MOST_RADIUS_CELLS:
        raise UserError(
            f"With cells of {cell:.3g} m, RADIUS must be from {cell:.3g} to {MOST_RADIUS_CELLS * cell:.0f} m."
        )
    if kind.uses_radius:
        progress.info(f"{kind.title} is computed with a radius of {radius * cell:.3g} m ({radius} cells).")
    return ReliefParameters(
        settings.name, cell, radius, settings.directions, settings.azimuth, settings.elevation
    )
