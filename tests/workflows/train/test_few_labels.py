"""Pretraining, simulated sites, and starting from the bundled model."""

import numpy as np
import pytest
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL
from tests import landscape
from tests.support import place, point, read_layer, write_layer

MOUNDS = tuple(
    landscape.Site("barrow", 35 + 75 * column, 40 + 75 * row, 6 + row, 0.9 + 0.2 * column)
    for row in range(4)
    for column in range(4)
)
CRATERS = tuple(landscape.Site("bomb_crater", 72 + 75 * index, 78 + 70 * index, 4, 1.5) for index in range(3))


@pytest.fixture(scope="module")
def cemetery(tmp_path_factory):
    path = tmp_path_factory.mktemp("cemetery") / "dtm.tif"
    return landscape.write_raster(path, landscape.heights(MOUNDS + CRATERS, 640, 640))


@pytest.fixture
def inventory(tmp_path):
    return write_layer(
        tmp_path / "known.gpkg", [(point(site.east, site.south), {"kind": "Barrow"}) for site in MOUNDS]
    )


def found_among(sites, path):
    places = np.array([place(row) for row in read_layer(path)]).reshape(-1, 2)
    return sum(bool((np.hypot(*(places - (site.east, site.south)).T) < 3).any()) for site in sites)


def test_pretraining_then_the_kazimi_recipe(run, steps_per_epoch, cemetery, inventory, tmp_path):
    steps_per_epoch(50)
    first = run(
        "pretrain",
        INPUT=[cemetery],
        ARCHITECTURE="simplenet",
        OBJECTIVE="autoencoder",
        EPOCHS=1,
        OUTPUT=tmp_path / "first.safetensors",
        REPORT=tmp_path / "first.html",
    )
    assert first["EXPLAINED"] > 0.5
    assert (tmp_path / "first.html").read_text("utf-8").count('alt="what it reproduced"') == 8
    with pytest.raises(QgsProcessingException, match="only pretrained"):
        run("detect", INPUT=cemetery, MODEL=first["OUTPUT"], OUTPUT="memory:")
    steps_per_epoch(2)
    run(
        "train",
        INPUT=[cemetery],
        LABELS=inventory,
        RADIUS=7,
        START_FROM=first["OUTPUT"],
        RECIPE="kazimi",
        EPOCHS=2,
        OUTPUT=tmp_path / "second.safetensors",
        REPORT=tmp_path / "second.html",
    )
    card = read_card(tmp_path / "second.safetensors")
    assert (card.architecture, card.patch_size, card.training["start"]) == (
        "simplenet",
        64,
        "a pretrained model (autoencoder)",
    )
    assert "(the encoder) was not trained further" in (tmp_path / "second.html").read_text("utf-8")


def test_unrecorded_sites_are_not_trained_away(run, cemetery, tmp_path):
    """No real site here has a label, and each comes round again and again."""
    model = run(
        "train",
        INPUT=[cemetery],
        SIMULATE=True,
        EPOCHS=2,
        OUTPUT=tmp_path / "m.safetensors",
        REPORT=tmp_path / "r.html",
    )["OUTPUT"]
    run("detect", INPUT=cemetery, MODEL=model, OUTPUT=tmp_path / "found.gpkg")
    assert found_among(MOUNDS + CRATERS, tmp_path / "found.gpkg") == len(MOUNDS + CRATERS)
    report = (tmp_path / "r.html").read_text("utf-8")
    assert "<h2>Simulated sites</h2>" in report
    assert "simulated sites, which are not in your real terrain" in report
    assert "found none" not in report
    assert read_card(tmp_path / "m.safetensors").threshold == read_card(BUNDLED_MODEL).threshold


def test_real_labels_mix_with_simulated_ones_and_are_scored_apart(
    run, short_epochs, cemetery, inventory, tmp_path
):
    run(
        "train",
        INPUT=[cemetery],
        LABELS=inventory,
        CLASS_FIELD="kind",
        RADIUS=7,
        SIMULATE=True,
        SIMULATED_CLASSES="bomb_crater, Barrow",
        EPOCHS=1,
        OUTPUT=tmp_path / "m.safetensors",
        REPORT=tmp_path / "r.html",
    )
    objects = read_card(tmp_path / "m.safetensors").scores["validation"]["objects"]
    assert {name: (entry["known"] > 0, entry["simulated"] > 0) for name, entry in objects.items()} == {
        "barrow": (True, True),
        "bomb_crater": (False, True),
    }


def test_by_default_a_new_name_for_mounds_starts_from_the_bundled_barrow(run, cemetery, inventory, tmp_path):
    run(
        "train",
        INPUT=[cemetery],
        LABELS=inventory,
        RADIUS=7,
        MAX_MINUTES=0.01,
        OUTPUT=tmp_path / "m.safetensors",
    )
    card = read_card(tmp_path / "m.safetensors")
    assert (card.training["start"], card.scores["validation"]["objects"]["site"]["f1"]) == (
        "the bundled model",
        1,
    )
    assert 0 < card.training["steps"] < card.training["steps_per_epoch"]


def test_labels_without_a_class_take_the_one_simulated_kind(run, short_epochs, cemetery, inventory, tmp_path):
    given = {"INPUT": [cemetery], "LABELS": inventory, "RADIUS": 7, "SIMULATE": True, "EPOCHS": 1}
    with pytest.raises(QgsProcessingException, match="do not say which of these classes"):
        run("train", **given, OUTPUT=tmp_path / "m.safetensors")
    run("train", **given, SIMULATED_CLASSES="barrow", OUTPUT=tmp_path / "m.safetensors")
    card = read_card(tmp_path / "m.safetensors")
    assert [entry.name for entry in card.classes] == ["barrow"]
    assert card.scores["validation"]["objects"]["barrow"]["hits"] > 0


def test_a_model_that_is_blind_to_a_class_says_so(run, short_epochs, log, cemetery, tmp_path):
    outputs = {"OUTPUT": tmp_path / "m.safetensors", "REPORT": tmp_path / "r.html"}
    run("train", log, INPUT=[cemetery], SIMULATE=True, FIRST_WEIGHTS="random", EPOCHS=1, **outputs)
    for text in (str(log), (tmp_path / "r.html").read_text("utf-8")):
        assert "In the validation area, the model found none of" in text


def test_too_little_ground_is_refused(run, tmp_path):
    small = landscape.write_raster(tmp_path / "small.tif", landscape.heights((), 200, 200))
    with pytest.raises(QgsProcessingException, match="too small to train on"):
        run("train", INPUT=[small], SIMULATE=True, OUTPUT=tmp_path / "m.safetensors")


def test_labels_that_all_miss_the_terrain_are_refused_beside_simulated_ones(run, cemetery, tmp_path):
    far = write_layer(tmp_path / "far.gpkg", [(point(9000, 0), {"class": "barrow"})])
    with pytest.raises(QgsProcessingException, match="No label lies over"):
        run("train", INPUT=[cemetery], LABELS=far, RADIUS=7, SIMULATE=True, OUTPUT=tmp_path / "m.safetensors")
