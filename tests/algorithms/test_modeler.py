"""Algorithms in graphical models."""

from pathlib import Path

import processing
import pytest
from qgis.core import (
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
)

from tests import landscape, support
from tests.support import place, read_layer
from tests.tiles import write_tiles


def run_chain(log, **steps):
    """A step is an algorithm and its parameters. A tuple is an earlier step's output. Returns all results."""
    model, source = QgsProcessingModelAlgorithm("chain"), QgsProcessingModelChildParameterSource
    for name, (algorithm, parameters) in steps.items():
        child = QgsProcessingModelChildAlgorithm(f"archaeo:{algorithm}")
        child.setChildId(name)
        for key, value in parameters.items():
            given = (
                source.fromChildOutput(*value) if isinstance(value, tuple) else source.fromStaticValue(value)
            )
            child.addParameterSources(key, [given])
        model.addChildAlgorithm(child)
    return processing.run(model, {}, feedback=log)["CHILD_RESULTS"]


def test_the_ready_model_lists_what_the_inventory_lacks(run, dtm, tmp_path):
    known = [
        (support.point(site.east, site.south), {"id": number})
        for number, site in enumerate(landscape.SITES[2:])
    ]
    inventory = support.write_layer(tmp_path / "known.gpkg", known, crs="EPSG:4326")
    outputs = {
        "compared": "TEMPORARY_OUTPUT",
        "points": tmp_path / "new.gpx",
        "catalogue": tmp_path / "new.html",
    }
    results = run("newfinds", INPUT=dtm, REFERENCE=inventory, **outputs)
    assert sorted(place(row, "EPSG:4326") for row in read_layer(results["points"])) == [
        pytest.approx(site[1:3], abs=1) for site in landscape.SITES[:2]
    ]
    assert Path(results["catalogue"]).read_text("utf-8").count("<section>") == 2
    assert results["compared"].featureCount() == len(landscape.SITES)


def test_the_ready_model_misses_no_site_beyond_the_raster(run, dtm, tmp_path):
    inventory = support.write_layer(tmp_path / "known.gpkg", [(support.point(1000, 100), {})])
    results = run("newfinds", INPUT=dtm, REFERENCE=inventory, compared=tmp_path / "c.gpkg", points="memory:")
    assert [row["status"] for row in read_layer(results["compared"])] == ["new"] * len(landscape.SITES)


def test_the_terrain_algorithms_chain(short_epochs, log, dtm, tmp_path):
    write_tiles(tmp_path / "tiles", landscape.heights(), shift=(0, 0))
    small = {"EPOCHS": 1, "PATCH_SIZE": "64", "ARCHITECTURE": "simplenet"}
    results = run_chain(
        log,
        survey=("survey", {"FOLDER": str(tmp_path / "tiles"), "WORK_FOLDER": str(tmp_path)}),
        score=(
            "evaluate",
            {
                "INPUT": ("survey", "OUTPUT"),
                "REFERENCE": ("survey", "OUTPUT"),
                "SURVEYED": ("survey", "OUTPUT_COVERAGE"),
            },
        ),
        relief=("relief", {"INPUT": str(dtm)}),
        listing=(
            "fieldlist",
            {"INPUT": ("score", "OUTPUT"), "RASTER": ("relief", "OUTPUT"), "COUNT": ("score", "KNOWN")},
        ),
        pretrain=("pretrain", {"INPUT": str(dtm), "OBJECTIVE": "masked", **small}),
        train=(
            "train",
            {
                "INPUT": str(dtm),
                "LABELS": ("survey", "OUTPUT"),
                "START_FROM": ("pretrain", "OUTPUT"),
                **small,
            },
        ),
        detect=("detect", {"INPUT": str(dtm), "MODEL": ("train", "OUTPUT")}),
        again=("fieldlist", {"INPUT": ("detect", "OUTPUT")}),
    )
    assert results["listing"]["LISTED"] == len(landscape.SITES)
    assert results["detect"]["SEARCHED_KM2"] == pytest.approx(0.072)


def test_the_spectral_algorithms_chain(log, tmp_path):
    picture = support.dark_picture(80, 80)
    picture[0, :40] += 150
    image = str(landscape.write_raster(tmp_path / "i.tif", picture))
    results = run_chain(
        log,
        map=("clustermap", {"INPUT": image, "GROUPS": 2}),
        train=("trainspectral", {"INPUT": ("map", "OUTPUT"), "LABELS": ("map", "OUTPUT_GROUPS")}),
        detect=("detect", {"INPUT": image, "MODEL": ("train", "OUTPUT")}),
        compare=(
            "compareclasses",
            {"INPUT": image, "FIRST": ("detect", "OUTPUT_CLASSES"), "SECOND": ("detect", "OUTPUT_CLASSES")},
        ),
    )
    assert results["compare"]["KAPPA"] == 1
