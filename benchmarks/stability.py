"""The same real ground, stored in other ways: F1 against the detections in the file as it comes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from osgeo import gdal

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL
from tests.landscape import write_raster

from .detection import object_scores
from .timed_profile import TimedProfile

_RESAMPLED = {"resampleAlg": "cubic", "dstNodata": -9999}
# The target, and how to warp.
_FORMS: dict[str, tuple[float, dict[str, Any]]] = {
    "shifted by 3 and 5 cells": (0.98, {"outputBounds": (-3, -2100, 2200, 5), "xRes": 1, "yRes": 1}),
    "degrees": (0.9, {"dstSRS": "EPSG:4258", **_RESAMPLED}),
    "Web Mercator": (0.9, {"dstSRS": "EPSG:3857", **_RESAMPLED}),
    "rotated": (0.9, {"dstSRS": "+proj=tmerc +lon_0=5 +lat_0=40 +k=0.985 +ellps=GRS80", **_RESAMPLED}),
    "oblong cells": (0.9, {"xRes": 0.7, "yRes": 1, **_RESAMPLED}),
}


def same_ground(profile: TimedProfile, data: Path, results: Path) -> None:
    source = data / "laboreiro-mounds" / "dtm.tif"
    with TemporaryDirectory() as name:
        raster, clean, other, scored = (
            Path(name, file) for file in ("i.tif", "clean.gpkg", "other.gpkg", "scored.gpkg")
        )
        profile.run("detect", INPUT=source, OUTPUT=clean)

        def compare(form: str, target: float) -> None:
            profile.run("detect", INPUT=raster, OUTPUT=other)
            scores = profile.run(
                "evaluate", INPUT=other, REFERENCE=clean, CLASS_FIELD="class", OUTPUT=scored
            ).results
            print(f"{form}: {object_scores(scores)} (target: {target})")
            for path in (raster, other, scored):
                path.unlink()

        for form, (target, options) in _FORMS.items():
            gdal.Warp(str(raster), str(source), **options).Close()
            compare(form, target)
        with gdal.Translate(str(raster), str(source)) as copy:
            heights = copy.ReadAsArray()
            copy.WriteArray(heights + np.where(heights == -9999, 0, 1500))
        compare("1,500 m higher", 0.98)
        _moved_ground(profile, source, raster, other)


def _moved_ground(profile: TimedProfile, source: Path, raster: Path, found: Path) -> None:
    """The ground itself is moved under the patches, which no change of file does."""
    with gdal.Open(str(source)) as dataset:
        heights, transform, crs = dataset.ReadAsArray(), dataset.GetGeoTransform(), dataset.GetProjection()
    west, north, (rows, columns) = transform[0], transform[3], heights.shape

    def confidences(cells: np.ndarray) -> np.ndarray:
        """Rows of metres east, metres south and confidence."""
        write_raster(raster, cells, transform, crs, nodata=-9999)
        found.unlink(missing_ok=True)
        profile.run("detect", INPUT=raster, THRESHOLD=0.5, OUTPUT=found)
        with gdal.OpenEx(str(found), gdal.OF_VECTOR) as layers:
            table = [
                (*row.geometry().Centroid().GetPoint_2D(), row["confidence"]) for row in layers.GetLayer(0)
            ]
        return (np.array(table) - (west, north, 0)) * (1, -1, 1)

    before = confidences(heights)
    before = before[before[:, 2] >= read_card(BUNDLED_MODEL).threshold]
    for form, cells, scale, offset in (
        ("moved 37 and 53 m", np.pad(heights, ((53, 0), (37, 0)), constant_values=-9999), (1, 1), (37, 53)),
        ("flipped east to west", heights[:, ::-1], (-1, 1), (columns, 0)),
        ("flipped north to south", heights[::-1], (1, -1), (0, rows)),
    ):
        after = confidences(cells)
        distances = np.linalg.norm((before[:, :2] * scale + offset)[:, None] - after[:, :2], axis=2)
        change = np.abs(before[:, 2] - np.where(distances.min(1) < 5, after[distances.argmin(1), 2], 0.5))
        print(
            f"{form}: {len(before)} confidences change by a median {np.median(change):.3f}, and "
            f"{change.max():.3f} at most"
        )
