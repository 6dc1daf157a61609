"""Copying an area of a layer that GDAL cannot open, such as WMS or XYZ, into a GeoTIFF."""

from contextlib import closing
from pathlib import Path

import numpy as np
from osgeo import gdal
from qgis.core import Qgis, QgsRasterBlock, QgsRasterBlockFeedback, QgsRasterLayer, QgsRectangle
from qgis.PyQt.QtCore import QThread

from ....core.blank_tiles import blank_cells
from ....core.errors import UserError
from ....core.grid import Bounds, Grid, Window
from ....core.progress import Progress
from ....geo.metres import GroundScale
from ....geo.raster.result_rasters import GeoTiff
from ....geo.raster.source import RasterInput, parse_crs
from ..feedback import cancelling
from ..parameters import crs_text

_REQUEST_CELLS = 1024
_BLANK_SIDE = 128
_MARGIN_CELLS = 128
_MOST_CELLS = 10**9
_PICTURES = (Qgis.DataType.ARGB32, Qgis.DataType.ARGB32_Premultiplied)


class WebRaster:
    """Made on the main thread. It holds its own provider, so the layer may be removed."""

    def __init__(
        self,
        layer: QgsRasterLayer,
        area: Bounds | None,
        cell_size_m: float | None,
        height_factor: float | None,
    ) -> None:
        self._name, self._crs, self._height_factor = layer.name(), crs_text(layer.crs()), height_factor
        if area is None or cell_size_m is None:
            missing = "an area (AREA)" if area is None else "a cell size (CELL_SIZE)"
            raise UserError(
                f"{self._name} is not a file, so it must be downloaded, which needs {missing}. Set it and "
                "run again."
            )
        west, south, east, north = area
        centre = (west + east) / 2, (south + north) / 2
        width, height = (
            cell_size_m / metres for metres in GroundScale(parse_crs(self._crs), centre).at(*centre)
        )
        extent = Window.around(0, 0, (north - south) / height, (east - west) / width).grown(_MARGIN_CELLS)
        if extent.cells > _MOST_CELLS:
            raise UserError(
                f"The area needs more than {_MOST_CELLS:,} cells from {self._name}. Choose a smaller area."
            )
        self._grid = Grid(
            west - _MARGIN_CELLS * width, north + _MARGIN_CELLS * height, width, height, *extent.shape
        )
        self._provider = layer.dataProvider().clone()
        # A provider with no thread can be adopted by the one that fetches.
        self._provider.moveToThread(None)

    def fetch(self, path: Path, progress: Progress) -> RasterInput:
        provider, whole = self._provider, self._grid.window
        provider.moveToThread(QThread.currentThread())
        picture = provider.dataType(1) in _PICTURES
        bands = 3 if picture else provider.bandCount()
        progress.info(f"Downloading {whole.width} × {whole.height} cells of {self._name}.")
        unseen = 0.0
        try:
            with closing(
                GeoTiff(path, self._grid, whole, parse_crs(self._crs), bands, gdal.GDT_Float32, np.nan)
            ) as file:
                for window in whole.split(_REQUEST_CELLS, _REQUEST_CELLS):
                    if picture:
                        # With a margin, a blank tile is recognised on both sides of a cut.
                        around = window.grown(_BLANK_SIDE).clipped(whole)
                        values = _colours(self._block(1, around, progress))[(..., *window.within(around))]
                    else:
                        values = np.stack(
                            [_numbers(self._block(band + 1, window, progress)) for band in range(bands)]
                        )
                    unseen += np.sum(
                        np.isnan(values[0][window.clipped(whole.grown(-_MARGIN_CELLS)).within(window)])
                    )
                    file.write(values, window)
        finally:
            provider.moveToThread(None)
        share = unseen / whole.grown(-_MARGIN_CELLS).cells
        if share == 1:
            raise UserError(
                f"{self._name} gave only blank tiles for the area. Check the connection, the area and the "
                "cell size."
            )
        if share:
            progress.warn(
                f"{share:.1%} of the area came back blank from {self._name}, and is treated as having no "
                "data."
            )
        return RasterInput(str(path), self._crs, height_factor=self._height_factor)

    def _block(self, band: int, window: Window, progress: Progress) -> QgsRasterBlock:
        feedback = QgsRasterBlockFeedback()
        with cancelling(feedback, progress):
            block = self._provider.block(
                band, QgsRectangle(*self._grid.bounds(window)), window.width, window.height, feedback
            )
        progress.check()
        if not block.isValid() or block.isEmpty():
            raise UserError(
                f"{self._name} did not answer: {' '.join(feedback.errors())} Check the connection and run "
                "again."
            )
        return block


def _colours(block: QgsRasterBlock) -> np.ndarray:
    packed = np.frombuffer(bytes(block.data()), np.uint32).reshape(block.height(), block.width())
    values = np.stack([(packed >> shift) & 255 for shift in (16, 8, 0)]).astype(np.float32)
    values[:, (packed >> 24 < 128) | blank_cells(packed, _BLANK_SIDE)] = np.nan
    return values


def _numbers(block: QgsRasterBlock) -> np.ndarray:
    return np.ma.filled(block.as_numpy(use_masking=True).astype(np.float32), np.nan)  # type: ignore[attr-defined]
