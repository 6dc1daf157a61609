"""Whether a file that is not read as a tile may hold ground that the tiles lack."""

import re
import struct
from collections.abc import Sequence

import numpy as np
from osgeo import gdal

from .headers import Tile
from .listing import PICTURES, POINT_CLOUDS, ListedFile

_HEAD_BYTES, _LEAST_BYTES = 2**16, 2**10
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|nan"
_LEAST_ROWS, _LEAST_GRID_COLUMNS = 8, 10
_PAPERS = re.compile(r"read_?me|lies_?mich|licen[cs]e|lizenz|copyright|metadat", re.IGNORECASE)
_REMEDY = "or move it away, or choose the tiles with PATTERN."


def is_paperwork(name: str) -> bool:
    return bool(_PAPERS.search(name.rpartition("/")[2]))


class MissedTiles:
    def __init__(self, tiles: Sequence[Tile]) -> None:
        self._bounds = np.array([tile.bounds for tile in tiles]).reshape(-1, 4)
        self._stems = {_stem(tile.name) for tile in tiles}

    def reason(self, candidate: ListedFile) -> str:
        """Why the survey is incomplete without it, or nothing."""
        if is_paperwork(candidate.name) or candidate.suffix in PICTURES:
            return ""
        head, tail = _ends(candidate.path)
        beside_a_tile = _stem(candidate.name) in self._stems
        if head.startswith(b"LASF") or candidate.suffix in POINT_CLOUDS:
            places = _corners_of_cloud(head)
            if self._cover(places) if len(places) else beside_a_tile:
                return ""
            return f"No tile covers it. Make terrain models (DTMs) from such point clouds, {_REMEDY}"
        if b"\0" in head:
            if beside_a_tile or len(head) < _LEAST_BYTES or _is_vector(candidate):
                return ""
            return (
                "It may hold terrain or imagery, in a format that cannot be read. Convert it to a GeoTIFF, "
                f"{_REMEDY}"
            )
        rows = _table(head)
        if not _is_terrain(rows, is_long=len(head) == _HEAD_BYTES):
            return ""
        if len(rows[0]) < _LEAST_GRID_COLUMNS:
            points = np.array([row[:3] for row in rows + _table(tail)], float)
            # Some lists begin with a number for each point.
            if self._cover(points[:, :2]) or self._cover(points[:, 1:]):
                return ""
        elif beside_a_tile:
            return ""
        return f"It holds heights as text that cannot be read as a grid. Convert it to a GeoTIFF, {_REMEDY}"

    def _cover(self, points: np.ndarray) -> bool:
        west, south, east, north = self._bounds.T
        held = [
            ((west <= x) & (x <= east) & (south <= y) & (y <= north)).any()
            for x, y in points[:: 1 + len(points) // 50]
        ]
        return bool(np.mean(held) > 0.8)


def _stem(name: str) -> str:
    return name.removesuffix(".gz").rpartition("/")[2].rpartition(".")[0].lower()


def _ends(path: str) -> tuple[bytes, bytes]:
    """A file's first and last bytes. It may lie in an archive."""
    file = gdal.VSIFOpenL(path, "rb")
    if file is None:
        return b"", b""
    try:
        head = bytes(gdal.VSIFReadL(1, _HEAD_BYTES, file) or b"")
        if len(head) < _HEAD_BYTES or b"\0" in head:
            return head, b""
        gdal.VSIFSeekL(file, gdal.VSIStatL(path).size - _HEAD_BYTES, 0)
        return head, bytes(gdal.VSIFReadL(1, _HEAD_BYTES, file) or b"")
    finally:
        gdal.VSIFCloseL(file)


def _corners_of_cloud(head: bytes) -> np.ndarray:
    """Points a little inside the extent in a LAS or LAZ header."""
    if not head.startswith(b"LASF") or len(head) < 211:
        return np.empty((0, 2))
    east, west, north, south = struct.unpack_from("<4d", head, 179)
    shares = 0.1, 0.5, 0.9
    return np.array([(west + (east - west) * x, south + (north - south) * y) for x in shares for y in shares])


def _is_vector(candidate: ListedFile) -> bool:
    try:
        return not gdal.OpenEx(candidate.path, gdal.OF_VECTOR | gdal.OF_RASTER).GetSubDatasets()
    except (RuntimeError, AttributeError):
        return False


def _table(data: bytes) -> list[list[str]]:
    """The lines that hold only numbers, three or more, if most lines are such."""
    lines, rows = [line for line in data.decode("latin-1").splitlines() if line.strip()], []
    # The first and last may be cut.
    for line in lines[1:-1]:
        has_decimal_commas = ";" in line or re.search(r"\d\s+-?\d+,\d", line)
        cells = re.split(r'[\s;,"]+', line.replace(",", ".") if has_decimal_commas else line)
        cells = [cell for cell in cells if cell]
        if len(cells) >= 3 and all(re.fullmatch(_NUMBER, cell, re.IGNORECASE) for cell in cells):
            rows.append(cells)
    return rows if 2 * len(rows) > len(lines) - 8 else []


def _is_terrain(rows: list[list[str]], is_long: bool) -> bool:
    """A list of sites is short, and its places do not line up."""
    if not rows or is_long:
        return bool(rows)
    if len(rows) < _LEAST_ROWS:
        return False
    lined_up = [4 * len({row[column] for row in rows}) <= len(rows) for column in range(3)]
    return len(rows[0]) >= _LEAST_GRID_COLUMNS or (lined_up[1] and (lined_up[0] or lined_up[2]))
