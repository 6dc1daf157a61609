"""Arrays as picture files."""

import uuid

import numpy as np
from osgeo import gdal, gdal_array


def png(pixels: np.ndarray) -> bytes:
    """From uint8 (bands, rows, columns)."""
    name = f"/vsimem/{uuid.uuid4().hex}.png"
    gdal.GetDriverByName("PNG").CreateCopy(name, gdal_array.OpenArray(np.ascontiguousarray(pixels)))
    try:
        return bytes(gdal.VSIGetMemFileBuffer_unsafe(name))
    finally:
        gdal.Unlink(name)
