"""Any raster layer as an input for a job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from qgis.core import QgsRasterLayer

from ....core.progress import Progress
from ....core.system.scratch import scratch_folder
from ....geo.raster.source import RasterInput
from ..parameters import Values
from .web_raster import WebRaster

Raster = RasterInput | WebRaster


def raster_of(layer: QgsRasterLayer, values: Values, cell_size_m: float | None) -> Raster:
    if layer.providerType() == "gdal":
        return values.raster(layer)
    return WebRaster(layer, values.area("AREA", layer.crs()), cell_size_m, values.number("HEIGHT_FACTOR"))


@contextmanager
def as_files(rasters: Sequence[Raster], progress: Progress) -> Iterator[list[RasterInput]]:
    with scratch_folder() as folder:
        yield [
            raster.fetch(folder / f"web_layer_{number}.tif", progress)
            if isinstance(raster, WebRaster)
            else raster
            for number, raster in enumerate(rasters, 1)
        ]
