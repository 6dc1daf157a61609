"""Search by example: average precision from a few examples, and speed."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal

from .timed_profile import TimedProfile

_DRAWS = 10
# Enough to hold every site that the search ranks at all well.
_CANDIDATES = 500


class SiteSet(NamedTuple):
    """`rasters` and `sites` are below the data folder. A find within `tolerance_m` of a site is a hit."""

    rasters: str
    sites: str
    radius_m: float
    tolerance_m: float


TEST_SETS = {
    "xanten": SiteSet("xanten/hees/*.tif", "xanten/bunkers.geojson", 15, 15),
    "laboreiro": SiteSet("laboreiro-mounds/dtm.tif", "laboreiro-mounds/mounds.geojson", 7.5, 7.5),
    "galicia": SiteSet("galicia-mounds/test_*.tif", "galicia-mounds/test.geojson", 10, 10),
    "bulgaria": SiteSet("bulgaria-map-mounds/test.tif", "bulgaria-map-mounds/test.geojson", 35, 40),
}
# The method's settings were chosen on these, and on generated sites.
DEVELOPMENT_SETS = {
    "uedem": SiteSet("uedem-barrows/dtm.tif", "uedem-barrows/barrows.geojson", 7.5, 7.5),
    "galicia, train": SiteSet("galicia-mounds/train_*.tif", "galicia-mounds/train.geojson", 10, 10),
}


def accuracy(profile: TimedProfile, data: Path, results: Path) -> None:
    print(f"Mean average precision ± its standard error, over {_DRAWS} draws of the examples.")
    for name, sites in (DEVELOPMENT_SETS | TEST_SETS).items():
        for count in (5, 1):
            scores = precisions(profile, data, results, sites, count)
            error = np.std(scores, ddof=1) / np.sqrt(len(scores))
            print(f"{name}, from {count}: {np.mean(scores):.3f} ± {error:.3f}")


def precisions(profile: TimedProfile, data: Path, results: Path, sites: SiteSet, count: int) -> list[float]:
    layer = json.loads((data / sites.sites).read_text("utf-8"))
    places = np.array([feature["geometry"]["coordinates"] for feature in layer["features"]])
    ignored = np.array([feature["properties"].get("class") == "ignore" for feature in layer["features"]])
    rng, folder = np.random.default_rng(0), _fresh(results / "similar")
    draws = [rng.choice(np.flatnonzero(~ignored), count, replace=False) for _ in range(_DRAWS)]
    runs = [
        {
            **_raster_parameters(data, sites),
            "EXAMPLES": _examples(folder / f"{number}.geojson", layer, draw),
            "RADIUS": sites.radius_m,
            "COUNT": _CANDIDATES,
            "OUTPUT": folder / f"{number}.gpkg",
        }
        for number, draw in enumerate(draws)
    ]
    scores = []
    for draw, run in zip(draws, profile.run_each_in_python("findsimilar", runs), strict=True):
        unscored = ignored.copy()
        unscored[draw] = True
        scores.append(average_precision(_centres(run.results["OUTPUT"]), places, unscored, sites.tolerance_m))
    return scores


def average_precision(found: np.ndarray, sites: np.ndarray, unscored: np.ndarray, tolerance: float) -> float:
    """`found` comes best first. A find on an `unscored` site counts neither way. A second find is false."""
    missed, hits = ~unscored, []
    for place in found:
        distances = np.hypot(*(sites - place).T)
        nearest = np.argmin(np.where(missed, distances, np.inf))
        if missed[nearest] and distances[nearest] <= tolerance:
            missed[nearest] = False
            hits.append(True)
        elif not (distances[unscored] <= tolerance).any():
            hits.append(False)
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return float(precision[hits].sum() / np.count_nonzero(~unscored))


def speed(profile: TimedProfile, data: Path, results: Path) -> None:
    """On the 19 km² of bunkers, beside Detect on the same terrain."""
    sites, folder = TEST_SETS["xanten"], _fresh(results / "similar")
    layer, mosaic = json.loads((data / sites.sites).read_text("utf-8")), folder / "hees.tif"
    tiles = gdal.BuildVRT("", sorted(map(str, data.glob(sites.rasters))))
    gdal.Translate(str(mosaic), tiles, creationOptions=["TILED=YES", "COMPRESS=DEFLATE"]).Close()
    detect = profile.run("detect", INPUT=mosaic, OUTPUT=folder / "detected.gpkg")
    print(f"Detect: {detect.seconds:.1f} s")
    for name, given in (("one file", {"INPUT": mosaic}), ("tiles", _raster_parameters(data, sites))):
        shutil.rmtree(profile.cache, ignore_errors=True)
        searches = [
            {
                **given,
                "EXAMPLES": _examples(folder / f"{first}.geojson", layer, range(first, first + 5)),
                "RADIUS": sites.radius_m,
                "OUTPUT": folder / f"{name} {first}.gpkg",
            }
            for first in (0, 5, 10)
        ]
        first = profile.run("findsimilar", **searches[0])
        again = profile.run_each_in_python("findsimilar", searches[1:])[-1]
        print(
            f"Find similar sites, {name}: {first.seconds:.1f} s, or {first.seconds / detect.seconds:.2f} "
            f"times Detect's, in {first.peak_bytes / 1e9:.2f} GB; a further search in the same session "
            f"{again.seconds:.2f} s"
        )


def _raster_parameters(data: Path, sites: SiteSet) -> dict[str, object]:
    path = data / sites.rasters
    return {"FOLDER": path.parent, "PATTERN": path.name} if "*" in path.name else {"INPUT": path}


def _examples(path: Path, layer: dict[str, Any], chosen: Sequence[int] | np.ndarray) -> Path:
    path.write_text(
        json.dumps({**layer, "features": [layer["features"][index] for index in chosen]}), "utf-8"
    )
    return path


def _centres(path: str) -> np.ndarray:
    with gdal.OpenEx(path) as dataset:
        return np.array([row.GetGeometryRef().Centroid().GetPoint_2D() for row in dataset.GetLayer(0)])


def _fresh(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder
