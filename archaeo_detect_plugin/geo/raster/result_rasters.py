"""The optional class and probability rasters, written block by block on the model's grid."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from osgeo import gdal, ogr, osr

from ...core.card import SiteClass
from ...core.grid import Grid, Window
from ...core.progress import Progress
from ..vector.detections import DetectionStore
from ..vector.shapes import Shapes

NO_CLASS = 255
_OPTIONS = ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1", "BIGTIFF=IF_SAFER", "INTERLEAVE=BAND"]


class GeoTiff:
    def __init__(
        self,
        path: Path,
        grid: Grid,
        window: Window,
        crs: osr.SpatialReference | None,
        bands: int,
        data_type: int,
        nodata: float,
    ) -> None:
        self.grid, self.window = grid, window
        self.dataset = gdal.GetDriverByName("GTiff").Create(
            str(path), window.width, window.height, bands, data_type, _OPTIONS
        )
        self.dataset.SetGeoTransform(grid.geotransform(window))
        if crs is not None:
            self.dataset.SetSpatialRef(crs)
        for number in range(bands):
            self.dataset.GetRasterBand(number + 1).SetNoDataValue(nodata)

    def write(self, values: np.ndarray, window: Window) -> None:
        """Write the part of (bands, rows, columns) that lies in the file."""
        part = window.clipped(self.window)
        if part.cells:
            rows, columns = part.within(self.window)
            self.dataset.WriteArray(values[(..., *part.within(window))], columns.start, rows.start)
            # Or GDAL would hold written tiles in memory.
            self.dataset.FlushCache()

    def close(self) -> None:
        self.dataset.FlushCache()
        # Before GDAL 3.8, a file closes only when its last reference goes.
        del self.dataset


class ProbabilityRaster(GeoTiff):
    """One band a class, from 0 to 1."""

    def __init__(
        self,
        path: Path,
        grid: Grid,
        window: Window,
        crs: osr.SpatialReference | None,
        classes: Sequence[SiteClass],
    ) -> None:
        super().__init__(path, grid, window, crs, len(classes), gdal.GDT_Float32, np.nan)
        for number, site_class in enumerate(classes, 1):
            self.dataset.GetRasterBand(number).SetDescription(site_class.name)

    def write_block(self, probabilities: np.ndarray, valid: np.ndarray, window: Window) -> None:
        # Rounding turns empty ground into zeros, which compress to almost nothing.
        self.write(np.where(valid, probabilities.round(3), np.float32(np.nan)), window)


class ClassRaster(GeoTiff):
    """0 for searched ground, and the class's number, from 1, exactly under each polygon."""

    def __init__(
        self,
        path: Path,
        grid: Grid,
        window: Window,
        crs: osr.SpatialReference | None,
        classes: Sequence[SiteClass],
    ) -> None:
        super().__init__(path, grid, window, crs, 1, gdal.GDT_Byte, NO_CLASS)
        band, colours = self.dataset.GetRasterBand(1), gdal.ColorTable()
        colours.SetColorEntry(0, (255, 255, 255))
        for number, site_class in enumerate(classes, 1):
            colours.SetColorEntry(number, tuple(bytes.fromhex(site_class.colour[1:])))
            band.SetMetadataItem(f"CLASS_{number}", site_class.name)
        band.SetColorTable(colours)

    def write_block(self, classes: np.ndarray | np.uint8, valid: np.ndarray, window: Window) -> None:
        self.write(np.where(valid, classes, np.uint8(NO_CLASS))[None], window)

    def burn(self, store: DetectionStore, progress: Progress) -> None:
        for window in self.window.split(1024, 1024):
            progress.check()
            if found := store.near(self.grid.bounds(window)):
                rows, columns = window.within(self.window)
                cells = self.dataset.ReadAsArray(columns.start, rows.start, window.width, window.height)
                shapes = ((ogr.CreateGeometryFromWkb(entry.wkb), entry.class_index + 1) for entry in found)
                Shapes(shapes).burn(cells, self.grid, window)
                self.write(cells[None], window)
