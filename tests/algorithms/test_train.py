import re
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsProperty,
    QgsVectorLayer,
)

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.runtime.warm import stop_idle_engine
from tests import landscape
from tests.landscape import write_raster
from tests.support import box, dark_picture, disc, engines, point, write_layer

PLACES = [(18 + 36 * column, 18 + 36 * row) for row in range(5) for column in range(5)]
POINTS = [
    (point(*place), {"kind": ("Mound", "mound ", "MOUND")[index % 3], "r": 3.0})
    for index, place in enumerate(PLACES)
]
QUICK = {"EPOCHS": 1, "RADIUS": 3}


def photograph(path, places):
    picture = dark_picture(380, 380)
    for east, south in places:
        disc(picture, 0, 2 * south, 2 * east, 6, 200)
    return write_raster(path, picture)


@pytest.fixture
def train(run, tmp_path):
    image = photograph(tmp_path / "Sædding.tif", PLACES)

    def train(rows=POINTS, feedback=None, **options):
        if "LABELS" not in options:
            options["LABELS"] = write_layer(tmp_path / "labels.gpkg", rows, "EPSG:4326")
        return run(
            "train", feedback, **{"INPUT": [image], "OUTPUT": tmp_path / "m.safetensors", **QUICK, **options}
        )

    return train


def test_from_points_to_a_score_on_other_ground(run, train, tmp_path, log):
    west, north = landscape.WEST, landscape.NORTH
    stray_line = f"LINESTRING ({west + 17.8} {north - 18}, {west + 18.2} {north - 18})", POINTS[0][1]
    results = train(
        [stray_line, *POINTS[1:]],
        feedback=log,
        CLASS_FIELD="kind",
        RADIUS=None,
        RADIUS_FIELD="r",
        EPOCHS=2,
        REPORT=tmp_path / "r.html",
    )
    card = read_card(tmp_path / "m.safetensors")
    assert [(entry.name, entry.compact) for entry in card.classes] == [("mound", True)]
    assert (card.input.kind, card.input.bands, card.cell_size_m, card.patch_size) == ("imagery", 3, 0.5, 64)
    assert len(re.findall(r"Round \d: training error .*mean IoU.* mound F1 .* Time left", str(log))) == 2
    assert not list(tmp_path.glob("*unfinished*"))

    page = (tmp_path / "r.html").read_text("utf-8")
    for heading in (
        "Sites found and missed",
        "Overlap with the labels (IoU)",
        "Confusion matrix",
        "Learning curves",
        "Where the model agrees best with the labels",
        "Where the model disagrees most with the labels",
        "Methods record",
    ):
        assert f"<h2>{heading}</h2>" in page
    assert set(re.findall(r'(?:src|href)="(\w+:)', page)) == {"data:"}
    for shared in (card.to_json(), re.sub('src="[^"]*"', "", page)):
        assert not re.search(rf"Sædding|u00e6dding|{tmp_path.name}|\b500\d\d\d\b|\b66[45]\d\d\d\d\b", shared)

    others = [(30, 40), (100, 101), (150, 33)]
    found = run(
        "detect", INPUT=photograph(tmp_path / "other.tif", others), MODEL=results["OUTPUT"], OUTPUT="memory:"
    )["OUTPUT"]
    inventory = write_layer(tmp_path / "other.gpkg", [(point(*place), {}) for place in others])
    assert run("evaluate", INPUT=found, REFERENCE=inventory, TOLERANCE=1, OUTPUT="memory:")["F1"] == 1


@pytest.mark.parametrize("cell", [0.5, 1])
def test_nothing_outside_the_area_is_used(train, short_epochs, colour_model, tmp_path, log, cell):
    """The first model finds the discs already, so it scores 1 if the labels still lie on them."""
    west, north = landscape.WEST, landscape.NORTH
    area = f"{west + 36},{west + 180},{north - 144},{north - 36}"
    results = train(feedback=log, AREA=area, CELL_SIZE=cell, START_FROM=colour_model)
    record = read_card(tmp_path / "m.safetensors").training
    assert "Class site has 12 labels" in str(log)
    assert sum(record["training_cells"] + record["validation_cells"]) * cell**2 == pytest.approx(
        144 * 108, rel=0.03
    )
    assert read_card(Path(results["OUTPUT"])).scores["validation"]["objects"]["site"]["f1"] == 1


def test_a_seed_repeats_a_run(train, short_epochs, tmp_path):
    def weights(seed):
        train(SEED=seed, EPOCHS=2, PATCH_SIZE=64, RADIUS=QgsProperty.fromField("r"))
        content = (tmp_path / "m.safetensors").read_bytes()
        return content[8 + int.from_bytes(content[:8], "little") :]

    assert weights(5) == weights(5) != weights(6)


def test_areas_from_a_selection_in_a_scratch_layer_on_two_rasters(train, steps_per_epoch, tmp_path, log):
    steps_per_epoch(40)
    rasters, rows = [], []
    for offset in (0, 1000):
        grey = dark_picture(300, 300)[0]
        grey[40:80] = grey[200:240] = 220
        rasters.append(
            write_raster(
                tmp_path / f"{offset}.tif", grey, (landscape.WEST + offset, 0.5, 0, landscape.NORTH, 0, -0.5)
            )
        )
        rows += [(box(offset, south, 150, 20), {"code": 7}) for south in (20, 100)]
    rows += [(box(0, 60, 9, 9), {"code": None}), (box(0, 130, 9, 9), {"code": 8})]
    layer = QgsVectorLayer(str(write_layer(tmp_path / "l.gpkg", rows))).materialize(QgsFeatureRequest())
    QgsProject.instance().addMapLayer(layer).selectByExpression("code is not 8")
    results = train(
        feedback=log,
        INPUT=rasters,
        LABELS=QgsProcessingFeatureSourceDefinition(layer.id(), True),
        CLASS_FIELD="code",
        ARCHITECTURE="simplenet",
        PATCH_SIZE="64",
    )
    QgsProject.instance().removeMapLayer(layer)
    card = read_card(tmp_path / "m.safetensors")
    assert ([(entry.name, entry.compact) for entry in card.classes], card.input.bands) == ([("7", False)], 1)
    assert card.training["training_cells"][1] + card.training["validation_cells"][1] == 4 * 300 * 40
    assert "no class, so the places that they mark are not used: feature 5" in str(log)
    assert results["MEAN_IOU"] > 0.9


def test_fine_tuning_the_bundled_model_with_a_new_class(train, tmp_path):
    sites = tuple(
        landscape.Site(("barrow", "bomb_crater")[index % 2], *place, 5, 1.2)
        for index, place in enumerate(PLACES)
    )
    dtm = write_raster(tmp_path / "dtm.tif", landscape.heights(sites, 380, 380))
    rows = [
        (point(site.east, site.south), {"kind": "Barrow" if site.name == "barrow" else "well"})
        for site in sites
    ]
    train(
        rows,
        INPUT=[dtm],
        CLASS_FIELD="kind",
        RADIUS=5,
        FIRST_WEIGHTS="bundled",
        PATCH_SIZE="64",
    )
    card = read_card(tmp_path / "m.safetensors")
    assert (card.encoder, card.input.kind, [entry.name for entry in card.classes]) == (
        "slim",
        "terrain",
        ["barrow", "well"],
    )
    assert [entry["f1"] for entry in card.scores["validation"]["objects"].values()] == [1, 1]


@pytest.mark.parametrize("mishap", ["cancel", "crash"])
def test_a_mishap_keeps_the_best_weights_and_the_earlier_model(train, short_epochs, tmp_path, log, mishap):
    (tmp_path / "m.safetensors").write_bytes(b"earlier")
    stop_idle_engine()

    def strike():
        while "Round 1" not in str(log):
            time.sleep(0.01)
        log.cancel() if mishap == "cancel" else engines()[0].send_signal(signal.SIGKILL)

    threading.Thread(target=strike, daemon=True).start()
    with pytest.raises(
        QgsProcessingException, match=r"best model so far is saved as .*m\.unfinished-1\.safetensors"
    ):
        train(feedback=log, EPOCHS=100)
    assert (tmp_path / "m.safetensors").read_bytes() == b"earlier"
    assert not engines()
    assert read_card(tmp_path / "m.unfinished-1.safetensors").classes[0].name == "site"


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([(point(9000, 0), {})], {}, "No labelled site lies over the raster"),
        (POINTS[:1], {}, r"Only one labelled site .*\(feature 1\)"),
        ([(point(10, 10), {}), (point(20, 20), {})], {}, "none can be set aside"),
        (
            [*POINTS, (point(5, 5), {"r": None})],
            {"RADIUS": None, "RADIUS_FIELD": "r"},
            "need a radius.*feature 26",
        ),
        (
            [(wkt, {"kind": " "}) for wkt, _ in POINTS],
            {"CLASS_FIELD": "kind"},
            r"No label has a class \(feature 1",
        ),
        (POINTS, {"CLASS_FIELD": "type"}, "no field “type”"),
        (POINTS, {"RADIUS": QgsProperty.fromField("radius")}, "no field “radius”"),
        (POINTS, {"IMAGENET": True}, "ResNet encoder"),
        (POINTS, {"FIRST_WEIGHTS": "bundled", "ARCHITECTURE": "simplenet"}, "Leave ARCHITECTURE"),
        (POINTS, {"SIMULATE": True}, "only in the heights of a terrain model"),
        (POINTS, {"LABELS": None}, "Give labels, or set SIMULATE"),
        (POINTS, {"SIMULATED_CLASSES": "barrow,henge"}, "names: barrow, charcoal_kiln"),
        (POINTS, {"INPUT_KIND": "terrain"}, "needs heights"),
    ],
)
def test_bad_labels_and_settings_are_refused_before_training(train, tmp_path, log, rows, options, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        train(rows, log, **options)
    assert "Running on" not in str(log)
    assert not list(tmp_path.glob("*.safetensors"))


def test_terrain_and_imagery_are_told_apart(train, dtm, tmp_path):
    grey = write_raster(tmp_path / "grey.tif", np.uint16(dark_picture(380, 380)[0]) * 99)
    with pytest.raises(QgsProcessingException, match=r"grey.tif looks like imagery and dtm.tif like terrain"):
        train(INPUT=[dtm, grey])
