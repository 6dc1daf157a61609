"""Reading a raster of class numbers onto another raster's grid."""

import re

import numpy as np
from osgeo import gdal, gdal_array, osr

from ...core.errors import UserError
from ...core.grid import Grid, Window
from .source import RasterInput, Source

MOST_CLASS_NUMBER = 255


class ClassReader:
    def __init__(self, raster: RasterInput, grid: Grid, crs: osr.SpatialReference | None) -> None:
        self._source, self._grid, self._crs = Source(raster), grid, crs
        if self._source.dataset.RasterCount != 1:
            raise UserError(f"{raster.name} has several bands. Choose a raster of class numbers.")
        self._band = self._source.dataset.GetRasterBand(1)
        self.names = {
            int(match[1]): name
            for key, name in self._band.GetMetadata().items()
            if (match := re.fullmatch(r"CLASS_(\d+)", key))
        }

    def read(self, window: Window) -> np.ndarray:
        """-1 beyond the raster or on its nodata, and 0 for unclassified, even where 0 is the nodata value."""
        cells = np.full(window.shape, np.nan, np.float32)
        target = gdal_array.OpenArray(cells)
        target.SetGeoTransform(self._grid.geotransform(window))
        systems = {"srcSRS": self._source.crs, "dstSRS": self._crs} if self._source.crs and self._crs else {}
        nodata = "None" if self._band.GetNoDataValue() == 0 else None
        gdal.Warp(target, self._source.dataset, resampleAlg="near", srcNodata=nodata, **systems)
        target.FlushCache()
        self._source.dataset.FlushCache()
        numbers = cells[~np.isnan(cells)]
        if not ((numbers == numbers.round()) & (numbers >= 0) & (numbers <= MOST_CLASS_NUMBER)).all():
            raise UserError(
                f"{self._source.name} is not a class raster: its values must be whole numbers from 0 to "
                f"{MOST_CLASS_NUMBER}."
            )
        return np.nan_to_num(cells, nan=-1).astype(np.int32)
