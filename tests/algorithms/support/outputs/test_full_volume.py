"""On a real volume that is nearly full, a run writes all of its outputs whole, or changes nothing."""

import os
import shutil
import subprocess
import tempfile
from contextlib import suppress

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsVectorLayer

from archaeo_detect_plugin.algorithms.support.outputs.destinations import LAYER_FORMATS, POINT_FORMATS
from archaeo_detect_plugin.algorithms.support.search.record import record_of
from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.gui.review.layer_storage import move_to, saving_task
from tests import support
from tests.landscape import write_raster
from tests.support import edit_layer, read_layer, write_layer

PAGE = 4096


@pytest.fixture
def volume(tmp_path):
    folder = tmp_path / "volume"
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", str(folder)]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("This user may not mount a tmpfs.")
    yield folder
    subprocess.run(["umount", "--lazy", str(folder)], check=True)


def leave_free(volume, pages):
    filler = volume / "filler"
    filler.unlink(missing_ok=True)
    with filler.open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(volume).free - pages * PAGE)


def files(folder):
    return {
        path.name: path.is_file() and path.read_bytes() for path in folder.iterdir() if path.name != "filler"
    }


def rows(path):
    return [{**row, "shape": row["shape"] and row["shape"].ExportToWkt()} for row in read_layer(path)]


def sweep(volume, attempt, step=1, state=files):
    """Give it more room each time, until it succeeds."""
    before = state(volume)
    for pages in range(0, 100 * step, step):
        leave_free(volume, pages)
        try:
            attempt()
        except QgsProcessingException as error:
            assert "room" in str(error) or "No space" in str(error)
            assert state(volume) == before
        else:
            assert pages
            (volume / "filler").unlink()
            return
    pytest.fail("It never had room enough.")


@pytest.fixture(scope="module")
def candidates(tmp_path_factory):
    """Enough to fill some pages in any format."""
    rng = np.random.default_rng(0)
    sites = [(support.point(9 * number, 5), {"id": rng.bytes(100).hex()}) for number in range(60)]
    return write_layer(tmp_path_factory.mktemp("candidates") / "candidates.gpkg", sites)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    picture = np.random.default_rng(0).integers(1, 100, (3, 24, 270), np.uint8)
    picture[0, 10:20, 20:30] = 255
    return write_raster(tmp_path_factory.mktemp("noisy") / "noisy.tif", picture)


@pytest.mark.parametrize("suffix", LAYER_FORMATS + POINT_FORMATS)
def test_every_vector_format(run, candidates, volume, tmp_path, suffix):
    def write(folder, most):
        return run("fieldlist", INPUT=candidates, COUNT=most, OUTPUT=folder / f"trip.{suffix}")["OUTPUT"]

    (roomy := tmp_path / "roomy").mkdir()
    expected, is_database = rows(write(roomy, 60)), suffix in ("gpkg", "sqlite")
    if not is_database:
        write(volume, 2)
    sweep(volume, lambda: write(volume, 60), step=2 if is_database else 1)
    assert rows(volume / f"trip.{suffix}") == expected
    assert {name: len(data) for name, data in files(volume).items()} == pytest.approx(
        {name: len(data) for name, data in files(roomy).items()}, abs=8
    )


@pytest.mark.parametrize("is_open", [False, True])
def test_adding_a_layer_to_a_geopackage(run, candidates, volume, tmp_path, is_open):
    path = write_layer(volume / "all.gpkg", [(support.point(1, 1), {"id": 1})], name="known")
    shown = QgsVectorLayer(str(path)) if is_open else None
    if shown:
        assert shown.dataProvider().changeAttributeValues({1: {1: 2}})

    def layers(_):
        with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
            return {
                dataset.GetLayer(n).GetName(): len(dataset.GetLayer(n))
                for n in range(dataset.GetLayerCount())
            }

    sweep(volume, lambda: run("fieldlist", INPUT=candidates, COUNT=60, OUTPUT=path), 7, layers)
    assert len(read_layer(f"{shutil.copy(path, tmp_path)}|layername=all")) == 60
    assert layers(volume) == {"known": 1, "all": 60}


def test_a_review_is_not_replaced_without_its_backup(run, detections, candidates, volume):
    path = volume / "review.geojson"
    gdal.VectorTranslate(str(path), str(edit_layer(detections, {0: {"verdict": "accepted"}}))).Close()
    before = rows(path)
    sweep(volume, lambda: run("fieldlist", INPUT=candidates, COUNT=1, OUTPUT=path), 2)
    assert rows(volume / "review.reviewed-1.gpkg") == before


def test_detections_and_rasters(run, square, noisy, colour_model, volume, tmp_path):
    def detect(raster, folder):
        outputs = {"OUTPUT": "o.shp", "OUTPUT_CLASSES": "c.tif", "OUTPUT_PROBABILITY": "p.tif"}
        run(
            "detect",
            INPUT=raster,
            MODEL=colour_model,
            **{key: folder / name for key, name in outputs.items()},
        )

    detect(noisy, tmp_path)
    detect(square, volume)
    sweep(volume, lambda: detect(noisy, volume), step=2)
    assert rows(volume / "o.shp") == rows(tmp_path / "o.shp")
    assert all((volume / name).read_bytes() == (tmp_path / name).read_bytes() for name in ("c.tif", "p.tif"))


def test_a_model_and_its_report(run, noisy, volume):
    labels = [(support.box(east, 10, 20, 20), {"class": name}) for east, name in ((10, "a"), (80, "b"))]
    given = {
        "INPUT": noisy,
        "LABELS": write_layer(volume.parent / "labels.gpkg", labels),
        "METHOD": "likelihood",
    }
    outputs = {"OUTPUT": volume / "m.safetensors", "REPORT": volume / "m.html"}
    for path in outputs.values():
        path.write_text("earlier")
    sweep(volume, lambda: run("trainspectral", CLASS_FIELD="class", **given, **outputs))
    assert [entry.name for entry in read_card(outputs["OUTPUT"]).classes] == ["a", "b"]
    assert outputs["REPORT"].read_text("utf-8").endswith("</html>\n")


def test_a_full_temporary_folder(run, noisy, colour_model, volume, tmp_path, monkeypatch):
    def detect(folder):
        run("detect", INPUT=noisy, MODEL=colour_model, OUTPUT=folder / "o.geojson")

    detect(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(volume))
    (results := tmp_path / "results").mkdir()
    sweep(volume, lambda: detect(results), step=3, state=lambda _: (files(volume), files(results)))
    assert rows(results / "o.geojson") == rows(tmp_path / "o.geojson")


def test_the_panel_leaves_a_scratch_layer_for_a_whole_file_only(run, square, colour_model, volume):
    layer, path = (
        run("detect", INPUT=square, MODEL=colour_model, OUTPUT="memory:")["OUTPUT"],
        volume / "o.gpkg",
    )
    for pages in range(14, 60):
        path.unlink(missing_ok=True)
        leave_free(volume, pages)
        with suppress(UserError):
            if saving_task(layer, path).run():
                move_to(layer, path)
        assert len(list(layer.getFeatures())) == 1
        if layer.providerType() == "ogr":
            break
    assert len(record_of(QgsVectorLayer(str(path))).detections) == 1
