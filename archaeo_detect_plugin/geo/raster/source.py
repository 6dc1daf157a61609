"""A raster file as the user has it: its place on the map, and its own cells as clean numbers."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import PurePath

import numpy as np
from osgeo import gdal, osr

from ...core.errors import UserError
from ...core.grid import Bounds, GeoTransform, Window
from ...core.inventory import listed
from ..metres import GroundScale
from .footprint import Footprint
from .resampling import bounds_of, cell_metres

gdal.UseExceptions()

_COLOURS = (gdal.GCI_RedBand, gdal.GCI_GreenBand, gdal.GCI_BlueBand)
# Far beyond any height or brightness: float nodata such as -3.4e38, declared or not.
_IMPOSSIBLE = 1e8
# Undeclared nodata in an image of measurements. So is 0 in every one of three or more bands.
_SPECTRAL_FILL = (-999, -9999, -32767, -32768, -99999)
_CACHE_CELLS = 2**20
_SAMPLE_SIDE = 64
_SAMPLES_A_SIDE = 6


@dataclass(frozen=True)
class RasterInput:
    """`crs_wkt` overrides the file's CRS, and `nodata` adds ranges (band, least, most) to its own."""

    path: str
    crs_wkt: str = ""
    nodata: tuple[tuple[int, float, float], ...] = ()
    height_factor: float | None = None
    open_options: tuple[str, ...] = ()
    bands: tuple[int, ...] = ()  # these alone, as measurements

    @property
    def name(self) -> str:
        return PurePath(self.path).name


class Source:
    def __init__(self, raster: RasterInput) -> None:
        self.input = raster
        self.name = raster.name
        try:
            self.dataset = gdal.OpenEx(
                raster.path, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR, open_options=list(raster.open_options)
            )
        except RuntimeError as error:
            raise UserError(f"Cannot open {self.name} as a raster: {error}") from error
        if self.dataset.RasterCount == 0:
            if not self.dataset.GetSubDatasets():
                raise UserError(f"{self.name} holds no raster. Choose another file.")
            raise UserError(
                f"{self.name} holds several rasters: {raster_names(self.dataset)}. Add the file to QGIS, "
                "pick the one that you want, and choose that layer. In a script, name it like this: "
                f"{self.dataset.GetSubDatasets()[0][0]}"
            )
        self.window = Window(0, 0, self.dataset.RasterYSize, self.dataset.RasterXSize)
        self.transform: GeoTransform = self.dataset.GetGeoTransform(can_return_null=True)
        if self.transform is None or gdal.InvGeoTransform(self.transform) is None:
            raise UserError(
                f"{self.name} is not placed on the map, so its cell size is unknown. Georeference it first."
            )
        self.crs = parse_crs(raster.crs_wkt or self.dataset.GetProjection())
        west, south, east, north = self.bounds
        centre = (west + east) / 2, (south + north) / 2
        try:
            self.scale = GroundScale(self.crs, centre)
        except UserError as error:
            raise UserError(f"{self.name}: {error}") from error
        self.metres_per_unit = self.scale.at(*centre)
        self.cell_size_m = cell_metres(self.transform, self.metres_per_unit)
        if self.crs is None and min(self.cell_size_m) < 0.001:
            raise UserError(
                f"{self.name} has no CRS, and its coordinates look like degrees. Set the CRS on the layer."
            )
        self._choose_bands()
        self._footprint = Footprint(self.dataset, self.bands)

    def _choose_bands(self) -> None:
        bands = [self.dataset.GetRasterBand(number + 1) for number in range(self.dataset.RasterCount)]
        self._alpha = [band for band in bands[1:] if _is_alpha(band)]
        alpha_numbers = {band.GetBand() for band in self._alpha}
        self.bands = [band for band in bands if band.GetBand() not in alpha_numbers]
        self.last_band = self.bands[-1].GetBand()
        by_colour = {band.GetColorInterpretation(): band for band in self.bands[:3]}
        if set(by_colour) == set(_COLOURS):
            self.bands[:3] = [by_colour[colour] for colour in _COLOURS]
        if self.input.bands:
            self.bands = [bands[number - 1] for number in self.input.bands]
        self.palette: np.ndarray | None = None
        if len(self.bands) == 1 and not self.input.bands and (table := self.bands[0].GetColorTable()):
            entries = np.array([table.GetColorEntry(index) for index in range(table.GetCount())], np.float32)
            entries[entries[:, 3] == 0] = np.nan
            grey = np.nansum(np.ptp(entries[:, :3], axis=1)) == 0
            self.palette = entries[:, : 1 if grey else 3].T

    @property
    def band_count(self) -> int:
        return len(self.bands) if self.palette is None else len(self.palette)

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self.transform, self.window)

    def may_hold_data(self, window: Window) -> bool:
        return self._footprint.touches(window)

    def read(self, window: Window) -> np.ndarray:
        """float32 (bands, rows, columns), scaled, with NaN for nodata and beyond the edges."""
        values = np.full((self.band_count, *window.shape), np.nan, np.float32)
        inside = window.clipped(self.window)
        # GDAL caches whole rows of a striped file, up to 5% of the computer's memory.
        block_width, block_height = self.bands[0].GetBlockSize()
        rows = max(block_height, _CACHE_CELLS // (max(block_width, inside.width) * len(self.bands)))
        try:
            for part in inside.split(rows, max(1, inside.width)):
                if self.may_hold_data(part):
                    values[(..., *part.within(window))] = self._read_inside(part)
                    self.dataset.FlushCache()
        except RuntimeError as error:
            raise UserError(
                f"Part of {self.name} cannot be read, so it may be damaged or incomplete. Copy or download "
                f"it again. ({error})"
            ) from error
        return values

    def _read_inside(self, window: Window) -> np.ndarray:
        area = window.left, window.top, window.width, window.height
        values = np.stack([band.ReadAsArray(*area, buf_type=gdal.GDT_Float32) for band in self.bands])
        missing = ~(np.abs(values) < _IMPOSSIBLE)
        for index, band in enumerate(self.bands):
            if band.GetMaskFlags() != gdal.GMF_ALL_VALID:
                missing[index] |= band.GetMaskBand().ReadAsArray(*area) == 0
            for number, least, most in self.input.nodata:
                if number == band.GetBand():
                    missing[index] |= (values[index] >= np.float32(least)) & (
                        values[index] <= np.float32(most)
                    )
        if self._nodata_takes_all_bands:
            unseen = missing.all(0) | ~np.isfinite(values).all(0)
        else:
            unseen = missing.any(0)
        if self.input.bands:
            if np.fmin.reduce(values, None) <= max(_SPECTRAL_FILL):
                unseen |= np.isin(values, _SPECTRAL_FILL).any(0)
            if len(values) > 2:
                unseen |= ~values.any(0)
        for band in self._alpha:
            unseen |= band.ReadAsArray(*area) == 0
        self._footprint.mark_outside(unseen, window)
        if self.palette is not None:
            values = self.palette.take(np.where(unseen, 0, values[0]).astype(np.intp), 1, mode="clip")
        values[:, unseen] = np.nan
        return self.scaled(values) if self.palette is None else values

    @cached_property
    def _nodata_takes_all_bands(self) -> bool:
        """One channel of a picture is often as dark or bright as its nodata value. That is still a colour."""
        ordinary = self.is_8_bit or self.bands[0].GetNoDataValue() in (None, 0)
        return ordinary and len(self.bands) > 1 and not self.input.bands

    def scaled(self, stored: np.ndarray) -> np.ndarray:
        """Apply each band's scale and offset, in place."""
        for plane, band in zip(stored, self.bands, strict=True):
            if scale := band.GetScale():
                plane *= scale
            if offset := band.GetOffset():
                plane += offset
        return stored

    @cached_property
    def sample(self) -> np.ndarray:
        """Small squares from all over the raster, as (squares, bands, rows, columns)."""
        squares = self.sample_windows
        if self.bands[0].GetBlockSize()[0] < self.window.width:
            return np.stack([self.read(square) for square in squares])
        # A striped or text file gives whole rows, and may have to start again to give them twice.
        values = []
        for (top, bottom), row in groupby(squares, lambda square: (square.top, square.bottom)):
            strip = self.read(Window(top, 0, bottom, self.window.width))
            values += [strip[..., square.left : square.right].copy() for square in row]
        return np.stack(values)

    @cached_property
    def sample_windows(self) -> list[Window]:
        """Row by row. In a sparse raster they lie where it stores something."""
        rows, columns = (min(_SAMPLE_SIDE, side) for side in self.window.shape)
        tops, lefts = (
            np.linspace(0, side - square, min(_SAMPLES_A_SIDE, math.ceil(side / square)), dtype=int).tolist()
            for side, square in zip(self.window.shape, (rows, columns), strict=True)
        )
        squares = [Window(top, left, top + rows, left + columns) for top in tops for left in lefts]
        if 2 * sum(map(self.may_hold_data, squares)) >= len(squares):
            return squares
        return self._footprint.spread(len(squares), rows, columns) or squares

    @property
    def is_8_bit(self) -> bool:
        return self.palette is not None or stores_8_bits(self.bands[0])

    @property
    def files(self) -> list[str]:
        return self.dataset.GetFileList() or []


def stores_8_bits(band: gdal.Band) -> bool:
    return band.DataType == gdal.GDT_Byte and band.GetScale() in (None, 1)


def raster_names(container: gdal.Dataset) -> str:
    """Of a file such as a NetCDF with two variables."""
    return listed([source.rpartition(":")[2].strip('"/') for source, _ in container.GetSubDatasets()])


def _is_alpha(band: gdal.Band) -> bool:
    """GDAL tags the fourth band of any 8-bit file as alpha, near infrared too."""
    if band.GetColorInterpretation() != gdal.GCI_AlphaBand:
        return False
    width, height = min(256, band.XSize), min(256, band.YSize)
    try:
        middle = band.ReadAsArray((band.XSize - width) // 2, (band.YSize - height) // 2, width, height)
    except RuntimeError:
        return True  # the damage is reported when the cells are read
    shown = middle[middle > 0]
    return not shown.size or bool(np.mean(shown == shown.max()) > 0.5)


def parse_crs(wkt: str) -> osr.SpatialReference | None:
    if not wkt:
        return None
    crs = osr.SpatialReference(wkt)
    crs.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return crs
