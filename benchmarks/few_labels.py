"""Training on the Laboreiro plateau, with few labels or none. These models are thrown away."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, ogr

from archaeo_detect_plugin.core.object_scores import Tally

from .detection import object_scores
from .timed_profile import TimedProfile

RADIUS_M = 7.5
_FOLDS = 3


def mound_cells(dtm: Any, data: Path) -> np.ndarray:
    """Rows and columns."""
    to_cells, cells = gdal.InvGeoTransform(dtm.GetGeoTransform()), []
    with gdal.OpenEx(str(data / "laboreiro-mounds" / "mounds.geojson")) as mounds:
        for feature in mounds.GetLayer(0):
            feature.geometry().TransformTo(dtm.GetSpatialRef())
            cells.append(gdal.ApplyGeoTransform(to_cells, *feature.geometry().GetPoint_2D())[::-1])
    return np.array(cells)


def fold_columns(mounds: np.ndarray) -> list[int]:
    """Cuts that part the mounds into thirds from west to east, each through the widest gap near its place."""
    columns = np.sort(mounds[:, 1])
    around = (columns[len(columns) * fold // _FOLDS - 2 :][:4] for fold in range(1, _FOLDS))
    return [int(near[np.diff(near).argmax() :][:2].mean()) for near in around]


def folds(data: Path, results: Path) -> Iterator[tuple[Path, Path]]:
    """The raster to train on and the one to test on."""
    with gdal.Open(str(data / "laboreiro-mounds" / "dtm.tif")) as dtm:
        heights, cuts = dtm.ReadAsArray(), fold_columns(mound_cells(dtm, data))
        for fold, (left, right) in enumerate(pairwise([0, *cuts, dtm.RasterXSize])):
            tested = (np.arange(dtm.RasterXSize) >= left) & (np.arange(dtm.RasterXSize) < right)
            paths = results / f"laboreiro-{fold}-train.tif", results / f"laboreiro-{fold}-test.tif"
            for path, kept in zip(paths, (~tested, tested), strict=True):
                with gdal.Translate(str(path), dtm) as copy:
                    copy.WriteArray(np.where(kept, heights, -9999))
            yield paths


def mounds_on(raster: Path, data: Path) -> Path:
    """The inventory's points that lie on the raster's data."""
    path = raster.with_suffix(".gpkg")
    path.unlink(missing_ok=True)
    with gdal.Open(str(raster)) as dtm:
        source = str(data / "laboreiro-mounds" / "mounds.geojson")
        gdal.VectorTranslate(str(path), source, dstSRS=dtm.GetProjection()).Close()
        has_data, to_cells = (dtm.ReadAsArray() != -9999).any(0), gdal.InvGeoTransform(dtm.GetGeoTransform())
    with ogr.Open(str(path), 1) as layers:
        layer = layers.GetLayer(0)
        for feature in list(layer):
            if not has_data[int(gdal.ApplyGeoTransform(to_cells, *feature.geometry().GetPoint_2D())[0])]:
                layer.DeleteFeature(feature.GetFID())
    return path


def scored(
    profile: TimedProfile, model: Path, raster: Path, inventory: Path, **options: object
) -> dict[str, Any]:
    found, marked = (model.with_name(f"{model.stem}-{name}.gpkg") for name in ("found", "scored"))
    profile.run("detect", INPUT=raster, MODEL=model, OUTPUT=found)
    return profile.run(
        "evaluate", INPUT=found, REFERENCE=inventory, TOLERANCE=RADIUS_M, OUTPUT=marked, **options
    ).results


def thirty_mounds(profile: TimedProfile, data: Path, results: Path) -> None:
    totals = np.zeros(3, int)
    for training, test in folds(data, results):
        model = training.with_suffix(".safetensors")
        given = {"INPUT": training, "LABELS": mounds_on(training, data), "RADIUS": RADIUS_M, "MAX_MINUTES": 4}
        profile.run("train", **given, OUTPUT=model, REPORT=model.with_suffix(".html"))
        scores = scored(profile, model, test, mounds_on(test, data))
        print(f"{test.stem}: {object_scores(scores)}")
        totals += scores["KNOWN"], scores["NEW"], scores["MISSED"]
    print(
        f"all folds: {totals[0]} found, {totals[1]} unmatched, {totals[2]} missed: F1 "
        f"{Tally(*totals).f1:.3f} (target: 0.85)"
    )


def no_labels(profile: TimedProfile, data: Path, results: Path) -> None:
    """All 43 mounds are taught as background here. They should still be found."""
    folder, model = data / "laboreiro-mounds", results / "laboreiro-simulated.safetensors"
    profile.run(
        "train",
        INPUT=folder / "dtm.tif",
        SIMULATE=True,
        EPOCHS=4,
        OUTPUT=model,
        REPORT=model.with_suffix(".html"),
    )
    scores = scored(profile, model, folder / "dtm.tif", folder / "mounds.geojson", ONLY_CLASS="barrow")
    print(f"after SIMULATE on its own ground: {object_scores(scores)}")
