"""The bundled model on real ground that it never trained on, with default settings."""

from collections import Counter
from pathlib import Path

from osgeo import gdal

from .clean_profile import CleanProfile


def accuracy(profile: CleanProfile, data: Path, results: Path) -> None:
    for name, inventory, site_class, tolerance, target in (
        ("laboreiro-mounds", "mounds", "barrow", 7.5, "F1 0.70"),
        ("marburg-craters", "craters", "bomb_crater", 5, "3 of 4"),
    ):
        found = results / f"{name}.gpkg"
        profile.run("detect", INPUT=data / name / "dtm.tif", OUTPUT=found)
        scores = profile.run(
            "evaluate",
            INPUT=found,
            REFERENCE=data / name / f"{inventory}.geojson",
            ONLY_CLASS=site_class,
            TOLERANCE=tolerance,
            OUTPUT=results / f"{name}-scored.gpkg",
            REPORT=results / f"{name}.html",
        ).results
        print(
            f"{name}, {site_class}: {object_scores(scores)} (target: {target}); all detections: "
            f"{_classes(found)}"
        )
    mosaic, found = results / "lowland.vrt", results / "lowland.gpkg"
    gdal.BuildVRT(str(mosaic), sorted(map(str, (data / "lowland" / "test").glob("*.tif")))).Close()
    run = profile.run("detect", INPUT=mosaic, OUTPUT=found).results
    print(
        f"lowland/test: {run['COUNT'] / run['SEARCHED_KM2']:.2f} candidates a km² in "
        f"{run['SEARCHED_KM2']:.0f} km²: {_classes(found)}"
    )


def object_scores(scores: dict[str, float]) -> str:
    return (
        f"{scores['KNOWN']} of {scores['KNOWN'] + scores['MISSED']} found, {scores['NEW']} unmatched; "
        f"precision {scores['PRECISION']:.3f}, recall {scores['RECALL']:.3f}, F1 {scores['F1']:.3f}"
    )


def _classes(path: Path) -> dict[str, int]:
    with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
        return dict(Counter(feature["class"] for feature in dataset.GetLayer(0)))
