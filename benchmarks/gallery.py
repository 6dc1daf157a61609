"""The model card's picture of hits, misses and false alarms. It follows the part `detection`."""

from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

from .timed_profile import TimedProfile

_COUNT, _REACH_M, _SIDE = 8, 24, 120


def draw(profile: TimedProfile, data: Path, results: Path) -> None:
    """Even samples down each list, so that nothing is picked for its looks."""
    plateau, mounds = data / "laboreiro-mounds" / "dtm.tif", results / "laboreiro-mounds-scored.gpkg"
    rows = [
        _pictures(plateau, mounds, "status = 'known'"),
        _pictures(plateau, mounds, "status = 'missed'"),
        _pictures(results / "lowland.vrt", results / "lowland.gpkg", ""),
    ]
    gdal.Translate(
        str(results / "gallery.jpg"), gdal_array.OpenArray(np.vstack(rows)), creationOptions=["QUALITY=80"]
    ).Close()
    print(f"See {results / 'gallery.jpg'}, and copy it into models/ after make model.")


def _pictures(raster: Path, layer: Path, where: str) -> np.ndarray:
    with gdal.OpenEx(str(layer), gdal.OF_VECTOR) as vectors:
        vectors.GetLayer(0).SetAttributeFilter(where)
        places = [feature.geometry().Centroid().GetPoint_2D() for feature in vectors.GetLayer(0)]
    row = np.full((_SIDE + 4, _COUNT * (_SIDE + 4)), 255, np.uint8)
    for column, index in enumerate(
        np.linspace(0, len(places) - 1, min(_COUNT, len(places))).round().astype(int)
    ):
        x, y = places[index]
        window = x - _REACH_M, y + _REACH_M, x + _REACH_M, y - _REACH_M
        metres = gdal.Translate(
            "", str(raster), format="MEM", projWin=window, unscale=True, outputType=gdal.GDT_Float32
        )
        heights = metres.ReadAsArray(buf_xsize=_SIDE, buf_ysize=_SIDE, resample_alg=gdal.GRIORA_Cubic)
        facing = sum(np.gradient(np.where(heights > -300, heights, np.nan), 2 * _REACH_M / _SIDE))
        shade = 0.55 + 0.45 * np.tanh(2 * (facing - np.nanmean(facing)))
        row[2:-2, column * (_SIDE + 4) + 2 :][:, :_SIDE] = np.nan_to_num(255 * shade)
    return row
