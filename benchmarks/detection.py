"""The bundled model on real ground that it never trained on, with default settings."""

from collections import Counter
from pathlib import Path

import numpy as np
from osgeo import gdal

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL

from .mosaics import terrain_tiles
from .timed_profile import TimedProfile, in_engine


def accuracy(profile: TimedProfile, data: Path, results: Path) -> None:
    for name, inventory, site_class, tolerance, target in (
        ("laboreiro-mounds", "mounds", "barrow", 7.5, "F1 0.82"),
        ("marburg-craters", "craters", "bomb_crater", 5, "4 of 4"),
    ):
        found = results / f"{name}.gpkg"
        profile.run("detect", INPUT=data / name / "dtm.tif", OUTPUT=found)
        scoring = profile.run(
            "evaluate",
            INPUT=found,
            REFERENCE=data / name / f"{inventory}.geojson",
            ONLY_CLASS=site_class,
            TOLERANCE=tolerance,
            OUTPUT=results / f"{name}-scored.gpkg",
            REPORT=results / f"{name}.html",
        )
        print(
            f"{name}, {site_class}: {object_scores(scoring.results)} (target: {target}); all detections: "
            f"{_classes(found)}"
        )
        for line in scoring.log:
            if "do not count as missed" in line:
                print(f"{name}: {line}")
    mosaic, found = results / "lowland.vrt", results / "lowland.gpkg"
    gdal.BuildVRT(str(mosaic), sorted(map(str, (data / "lowland" / "test").glob("*.tif")))).Close()
    run = profile.run("detect", INPUT=mosaic, OUTPUT=found).results
    print(
        f"lowland/test: {run['COUNT'] / run['SEARCHED_KM2']:.2f} candidates a km² in "
        f"{run['SEARCHED_KM2']:.0f} km² (target: 0.8): {_classes(found)}"
    )
    validation = read_card(BUNDLED_MODEL).scores["validation"]
    for name, entry in validation["objects"].items():
        print(
            f"{name}, from the model's card: recall {entry['simulated_hits'] / entry['simulated']:.3f} of "
            f"{entry['simulated']} simulated; {entry['false_alarms']} candidates in "
            f"{validation['area_km2']:.1f} km²"
        )
    np.save(results / "lowland.npy", np.concatenate(terrain_tiles(data))[:, :1344, :1344])
    print(in_engine("in_engine.simulated_recall", results / "lowland.npy"))


def object_scores(scores: dict[str, float]) -> str:
    return (
        f"{scores['KNOWN']} of {scores['KNOWN'] + scores['MISSED']} found, {scores['NEW']} unmatched; "
        f"precision {scores['PRECISION']:.3f}, recall {scores['RECALL']:.3f}, F1 {scores['F1']:.3f}"
    )


def _classes(path: Path) -> dict[str, int]:
    with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
        return dict(Counter(feature["class"] for feature in dataset.GetLayer(0)))
