"""The same real ground, stored in other ways: F1 against the detections in the file as it comes."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from osgeo import gdal

from .clean_profile import CleanProfile
from .detection import object_scores

_RESAMPLED = {"resampleAlg": "cubic", "dstNodata": -9999}
# The target, and how to warp.
_FORMS: dict[str, tuple[float, dict[str, Any]]] = {
    "shifted by 3 and 5 cells": (0.98, {"outputBounds": (-3, -2100, 2200, 5), "xRes": 1, "yRes": 1}),
    "degrees": (0.9, {"dstSRS": "EPSG:4258", **_RESAMPLED}),
    "Web Mercator": (0.9, {"dstSRS": "EPSG:3857", **_RESAMPLED}),
    "rotated": (0.9, {"dstSRS": "+proj=tmerc +lon_0=5 +lat_0=40 +k=0.985 +ellps=GRS80", **_RESAMPLED}),
    "oblong cells": (0.9, {"xRes": 0.7, "yRes": 1, **_RESAMPLED}),
}


def same_ground(profile: CleanProfile, data: Path, results: Path) -> None:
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
            copy.WriteArray(heights + 1500 * (heights != -9999))
        compare("1,500 m higher", 0.98)
