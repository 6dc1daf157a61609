"""Where a virtual raster or a sparse GeoTIFF stores anything, known without reading a cell."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from itertools import groupby
from xml.etree import ElementTree  # nosec B405

import numpy as np
from osgeo import gdal

from ...core.grid import Window


class Footprint:
    """Of any other raster, it is the whole."""

    def __init__(self, dataset: gdal.Dataset, bands: Sequence[gdal.Band]) -> None:
        self._whole = Window(0, 0, dataset.RasterYSize, dataset.RasterXSize)
        stored = {"VRT": _virtual_windows, "GTiff": _stored_blocks}.get(dataset.GetDriver().ShortName)
        try:
            windows = {window for band in bands for window in stored(band)} if stored else {self._whole}
        except RuntimeError:
            windows = {self._whole}  # the damage is reported when the cells are read
        clipped = (window.clipped(self._whole) for window in windows)
        self._edges = np.array(sorted(astuple(window) for window in clipped if window.cells), int).reshape(
            -1, 4
        )

    def touches(self, window: Window) -> bool:
        return bool(len(self._near(window)))

    def mark_outside(self, cells: np.ndarray, window: Window) -> None:
        """Without a nodata value, GDAL gives such cells as 0."""
        near = [Window(*edges).clipped(window) for edges in self._near(window).tolist()]
        if window not in near:
            outside = np.ones(window.shape, bool)
            for part in near:
                outside[part.within(window)] = False
            cells |= outside

    def spread(self, count: int, rows: int, columns: int) -> list[Window]:
        """About this many windows of this size, row by row, evenly over what is stored."""
        if not len(self._edges):
            return []
        tops, lefts, bottoms, rights = self._edges.T
        cells = (bottoms - tops) * (rights - lefts)
        ends = cells.cumsum()
        places = (np.arange(count) + 0.5) / count * ends[-1]
        chosen = np.searchsorted(ends, places)
        down = 1 - (ends[chosen] - places) / cells[chosen]
        across = np.arange(count) * 0.618 % 1
        corners = (
            (first[chosen] + share * (last[chosen] - first[chosen] - side)).clip(0, most - side).astype(int)
            for first, last, share, side, most in (
                (tops, bottoms, down, rows, self._whole.height),
                (lefts, rights, across, columns, self._whole.width),
            )
        )
        return [
            Window(top, left, top + rows, left + columns)
            for top, left in sorted(set(zip(*(edge.tolist() for edge in corners), strict=True)))
        ]

    def _near(self, window: Window) -> np.ndarray:
        tops, lefts, bottoms, rights = self._edges.T
        return self._edges[
            (tops < window.bottom) & (bottoms > window.top) & (lefts < window.right) & (rights > window.left)
        ]


def _virtual_windows(band: gdal.Band) -> list[Window]:
    whole = [Window(0, 0, band.YSize, band.XSize)]
    windows = []
    # GDAL writes this text itself, from the sources that it has already parsed.
    for text in (band.GetMetadata("vrt_sources") or {}).values():
        place = ElementTree.fromstring(text).find("DstRect")  # nosec B314
        if place is None:
            return whole
        left, top, width, height = (float(place.attrib[name]) for name in ("xOff", "yOff", "xSize", "ySize"))
        windows.append(Window.around(top, left, top + height, left + width))
    return windows or whole


def _stored_blocks(band: gdal.Band) -> list[Window]:
    flags, _ = band.GetDataCoverageStatus(0, 0, band.XSize, band.YSize, gdal.GDAL_DATA_COVERAGE_STATUS_EMPTY)
    if not flags & gdal.GDAL_DATA_COVERAGE_STATUS_EMPTY:
        return [Window(0, 0, band.YSize, band.XSize)]
    (width, height), windows = band.GetBlockSize(), []
    for row in range(math.ceil(band.YSize / height)):
        offsets = (
            band.GetMetadataItem(f"BLOCK_OFFSET_{column}_{row}", "TIFF")
            for column in range(math.ceil(band.XSize / width))
        )
        left = 0
        for stored, run in groupby(offsets, bool):
            right = left + width * len(list(run))
            if stored:
                windows.append(Window(row * height, left, (row + 1) * height, right))
            left = right
    return windows
