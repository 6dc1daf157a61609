"""Training teaches what the user meant, and nothing else."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.core.card import read_card
from tests import landscape, support
from tests.landscape import NORTH, WEST, write_raster
from tests.support import edit_layer, place, point, read_layer, write_layer

MOUNDS = tuple(
    landscape.Site("barrow", 35 + 60 * column, 40 + 60 * row, 6 + row % 3, 0.9 + 0.15 * column)
    for row in range(5)
    for column in range(5)
)


@pytest.fixture(scope="module")
def cemetery(tmp_path_factory):
    path = tmp_path_factory.mktemp("cemetery") / "dtm.tif"
    return write_raster(path, landscape.heights(MOUNDS, 640, 640))


def found_at(sites, rows):
    places = np.array([place(row) for row in rows]).reshape(-1, 2)
    return [bool((np.hypot(*(places - (site.east, site.south)).T) < 4).any()) for site in sites]


def test_a_review_sticks_and_spares_the_sites_that_nobody_was_shown(run, steps_per_epoch, tmp_path):
    """The search had an area and a least size. Beyond them lie barrows, and in them lie square heaps."""
    steps_per_epoch(30)
    heights, (south, east) = landscape.heights(MOUNDS, 640, 640), (np.mgrid[:640, :640] + 0.5) / 2
    heaps = [landscape.Site("heap", 65, 70 + 60 * row, 8) for row in range(4)]
    for heap in heaps:
        r = ((east - heap.east) ** 4 + (south - heap.south) ** 4) ** 0.25 / heap.radius
        heights += 1.3 * np.clip((1.1 - r) / 0.7, 0, 1)
    dtm, review = write_raster(tmp_path / "dtm.tif", heights), tmp_path / "review.gpkg"
    area = f"{WEST},{WEST + 125},{NORTH - 320},{NORTH}"
    rows = read_layer(run("detect", INPUT=dtm, AREA=area, MIN_AREA=170, OUTPUT=review)["OUTPUT"])
    assert all(found_at(heaps, rows))
    assert sum(found_at(MOUNDS, rows)) < 8
    rejected = [number for number, row in enumerate(rows) if any(found_at(heaps, [row]))]
    edit_layer(review, {number: {"verdict": "rejected"} for number in rejected})
    results = run(
        "train", INPUT=dtm, LABELS=review, EPOCHS=2, OUTPUT=tmp_path / "m", REPORT=tmp_path / "r.html"
    )
    run("detect", INPUT=dtm, MODEL=results["OUTPUT"], OUTPUT=tmp_path / "after.gpkg")
    after = read_layer(tmp_path / "after.gpkg")
    assert (sum(found_at(heaps, after)), sum(found_at(MOUNDS, after))) == (0, len(MOUNDS))
    assert "<td>Rejected</td><td>4</td><td>0</td>" in (tmp_path / "r.html").read_text("utf-8")
    assert results["MEAN_IOU"] is None


@pytest.fixture
def own_review(run, colour_model, tmp_path):
    """Red mounds and green vegetation, found by the user's model. Only the magenta mounds are judged."""
    picture = support.dark_picture(256, 256)
    for number in range(6):
        support.disc(picture, 0, 40, 24 + 40 * number, 8)
        support.disc(picture, 2, 40, 24 + 40 * number, 8, 255 * (number % 2))
    picture[1, 150:200, 40:200] = 255
    image, model = write_raster(tmp_path / "i.tif", picture), shutil.copy(colour_model, tmp_path)
    rows = read_layer(run("detect", INPUT=image, MODEL=model, OUTPUT=tmp_path / "review.gpkg")["OUTPUT"])
    magenta = [
        number
        for number, row in enumerate(rows)
        if picture[2, 40, int(2 * place(row)[0])] == 255 and place(row)[1] < 30
    ]
    edit_layer(tmp_path / "review.gpkg", {number: {"verdict": "rejected"} for number in magenta})
    return {"INPUT": image, "LABELS": tmp_path / "review.gpkg", "OUTPUT": tmp_path / "new.safetensors"}, Path(
        model
    )


def test_rejections_alone_correct_the_model_that_the_layer_remembers(
    run, steps_per_epoch, own_review, tmp_path
):
    steps_per_epoch(40)
    given, _ = own_review
    model = run("train", **given, EPOCHS=1)["OUTPUT"]
    run("detect", INPUT=given["INPUT"], MODEL=model, OUTPUT=tmp_path / "after.gpkg")
    classes = sorted(row["class"] for row in read_layer(tmp_path / "after.gpkg"))
    assert classes == ["mound"] * 3 + ["vegetation"]


def test_the_remembered_model_is_not_mistaken_or_overwritten(run, own_review):
    given, model = own_review
    with pytest.raises(QgsProcessingException, match="would replace an input"):
        run("train", **{**given, "OUTPUT": model})
    support.colour_model(model, names=("kiln", "wood"))
    with pytest.raises(QgsProcessingException, match=r"has since been replaced.*START_FROM"):
        run("train", **given)
    with pytest.raises(QgsProcessingException, match="only rejections"):
        run("train", **given, FIRST_WEIGHTS="random")


def test_a_local_name_does_not_compete_with_simulated_barrows(run, short_epochs, cemetery, tmp_path):
    rows = [(point(site.east, site.south), {"class": "Grabhügel"}) for site in MOUNDS]
    labels = write_layer(tmp_path / "known.gpkg", rows)
    model = run(
        "train",
        INPUT=cemetery,
        LABELS=labels,
        RADIUS=7,
        SIMULATE=True,
        EPOCHS=1,
        OUTPUT=tmp_path / "m",
    )["OUTPUT"]
    run("detect", INPUT=cemetery, MODEL=model, OUTPUT=tmp_path / "found.gpkg")
    assert [row["class"] for row in read_layer(tmp_path / "found.gpkg")] == ["Grabhügel"] * len(MOUNDS)


def test_a_model_of_hillshades_tells_a_mound_from_a_pit(run, tmp_path):
    bare, mounds = (landscape.heights(sites, 640, 640) for sites in ((), MOUNDS))
    for name, heights in (("mounds", mounds), ("pits", 2 * bare - mounds)):
        dtm = write_raster(tmp_path / f"{name}_dtm.tif", heights)
        gdal.DEMProcessing(str(tmp_path / f"{name}.tif"), str(dtm), "hillshade", computeEdges=True).Close()
    labels = write_layer(tmp_path / "known.gpkg", [(point(site.east, site.south), {}) for site in MOUNDS])
    given = {"INPUT": tmp_path / "mounds.tif", "LABELS": labels, "RADIUS": 7, "EPOCHS": 2}
    model = run("train", **given, OUTPUT=tmp_path / "m")["OUTPUT"]
    hits = {}
    for name in ("mounds", "pits"):
        run("detect", INPUT=tmp_path / f"{name}.tif", MODEL=model, OUTPUT=tmp_path / f"{name}.gpkg")
        hits[name] = sum(found_at(MOUNDS, read_layer(tmp_path / f"{name}.gpkg")))
    assert hits["mounds"] >= 23
    assert hits["pits"] <= 2


def test_a_label_on_the_border_of_two_tiles_counts_once(run, short_epochs, log, tmp_path):
    heights, cut = landscape.heights(MOUNDS, 640, 640), 312  # through the third column of mounds
    tiles = [
        write_raster(tmp_path / "west.tif", heights[:, :cut]),
        write_raster(tmp_path / "east.tif", heights[:, cut:], (WEST + cut / 2, 0.5, 0, NORTH, 0, -0.5)),
    ]
    labels = write_layer(tmp_path / "known.gpkg", [(point(site.east, site.south), {}) for site in MOUNDS])
    model = run("train", log, INPUT=tiles, LABELS=labels, RADIUS=7, EPOCHS=1, OUTPUT=tmp_path / "m")
    assert "Class site has 25 labels" in str(log)
    assert read_card(Path(model["OUTPUT"])).training["labels"].startswith("25 ")
