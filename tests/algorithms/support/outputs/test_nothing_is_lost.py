import resource
import shutil
import signal
import sys
import threading
import time

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)

from archaeo_detect_plugin.runtime import warm
from tests import support
from tests.landscape import write_raster
from tests.support import engines, point, read_layer, write_layer


def layers(path):
    with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
        return {
            dataset.GetLayer(index).GetName(): dataset.GetLayer(index).GetFeatureCount()
            for index in range(dataset.GetLayerCount())
        }


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def detect(run, square, colour_model):
    return lambda feedback=None, **options: run(
        "detect", feedback, **{"INPUT": square, "MODEL": colour_model, **options}
    )


def test_a_geopackage_keeps_its_other_layers(detect, tmp_path):
    path = write_layer(tmp_path / "sites.gpkg", [(point(1, 1), {"id": 1}), (point(2, 2), {"id": 2})])
    open_in_qgis = QgsVectorLayer(str(path))
    # The inventory has the file's own name, so it must not be taken for an earlier result.
    assert [detect(OUTPUT=path)["OUTPUT"] for _ in range(2)] == [f"{path}|layername=sites_2"] * 2
    detect(OUTPUT=f"{path}|layername=first")
    detect(OUTPUT=f"ogr:dbname='{path}' table=\"second try\" (geom)")
    assert open_in_qgis.featureCount() == 2
    del open_in_qgis
    assert layers(path) == {"sites": 2, "sites_2": 1, "first": 1, "second try": 1}
    assert list(contents(tmp_path)) == ["sites.gpkg"]


def test_results_join_the_geopackage_that_holds_the_raster(detect, square, tmp_path):
    path = tmp_path / "photo.gpkg"
    gdal.Translate(str(path), str(square), creationOptions=["TILE_FORMAT=PNG"]).Close()
    assert len(read_layer(detect(INPUT=path, OUTPUT=path)["OUTPUT"])) == 1
    with pytest.raises(QgsProcessingException, match="would replace"):
        detect(INPUT=path, OUTPUT=f"{path}|layername=photo")
    with gdal.Open(str(path)) as raster:
        assert raster.ReadAsArray()[0, 15, 25] == 255


def test_an_output_never_replaces_an_input(run, detect, square, tmp_path):
    tile, mosaic, link = (
        shutil.copy(square, tmp_path / "tile.tif"),
        tmp_path / "mosaic.vrt",
        tmp_path / "link.tif",
    )
    gdal.BuildVRT(str(mosaic), [str(tile)]).Close()
    link.symlink_to(tile)
    inventory = write_layer(tmp_path / "known.gpkg", [(point(1, 1), {"id": 1})])
    table = tmp_path / "table.csv"
    table.write_text("x,y\n500001,6649999\n")
    before = contents(tmp_path)
    for options in (
        {"INPUT": tile, "OUTPUT_CLASSES": link},
        {"INPUT": mosaic, "OUTPUT_PROBABILITY": tile},
        {"OUTPUT_CLASSES": tmp_path / "same.tif", "OUTPUT_PROBABILITY": tmp_path / "same.tif"},
    ):
        with pytest.raises(QgsProcessingException, match="would replace"):
            detect(OUTPUT="memory:", **options)
    for options in (
        {"OUTPUT": f"{inventory}|layername=known"},
        {"OUTPUT": table},
        {"OUTPUT": "memory:", "REPORT": inventory},
    ):
        with pytest.raises(QgsProcessingException, match="would replace"):
            run("evaluate", INPUT=table, REFERENCE=inventory, **options)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("suffix", ["shp", "geojson", "csv"])
def test_other_formats_and_text_that_looks_like_a_formula(detect, tmp_path, suffix):
    model = support.colour_model(tmp_path / "m.safetensors", names=("=1+1 古墳", "wood"))
    (row,) = read_layer(detect(MODEL=model, OUTPUT=tmp_path / f"o.{suffix}")["OUTPUT"])
    assert row["class"] == "'" * (suffix == "csv") + "=1+1 古墳"
    assert row["shape"].GetArea() == 25


@pytest.mark.parametrize("name", ["finds.xlsx", "finds.dxf", "finds.gpx"])
def test_a_format_that_would_lose_something_is_refused_before_the_search(detect, tmp_path, log, name):
    with pytest.raises(QgsProcessingException, match="End the name with"):
        detect(log, OUTPUT=tmp_path / name)
    assert "Searching" not in str(log)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write_raster(tmp_path_factory.mktemp("large") / "large.tif", support.dark_picture(4000, 4000))


@pytest.mark.parametrize(
    ("mishap", "message"), [("cancel", "Cancelled"), ("crash", r"stopped unexpectedly, with exit code -11\.")]
)
def test_a_cancel_or_a_crash_leaves_earlier_outputs_and_the_next_run_works(
    detect, large, tmp_path, log, mishap, message
):
    outputs = {"OUTPUT": tmp_path / "o.gpkg", "OUTPUT_CLASSES": tmp_path / "c.tif"}
    detect(**outputs)
    before, struck = contents(tmp_path), []

    def strike():
        while "Running on" not in str(log):
            time.sleep(0.01)
        struck.append(time.monotonic())
        log.cancel() if mishap == "cancel" else engines()[0].send_signal(signal.SIGSEGV)

    threading.Thread(target=strike, daemon=True).start()
    with pytest.raises(QgsProcessingException, match=message):
        detect(log, INPUT=large, **outputs)
    # The promise to the user, with a wide margin: it takes some hundredths of a second.
    assert time.monotonic() - struck[0] < 2
    assert contents(tmp_path) == before
    assert not engines()
    assert detect(**outputs)["COUNT"] == 1


@pytest.mark.parametrize("too_large", ["layer", "raster"])
def test_a_full_disk_leaves_earlier_outputs(detect, tmp_path, too_large):
    picture = np.random.default_rng(0).integers(1, 140, (3, 400, 400), np.uint8)
    noisy = write_raster(tmp_path / "noisy.tif", picture)
    outputs = {
        "OUTPUT": tmp_path / "o.gpkg",
        **({"OUTPUT_PROBABILITY": tmp_path / "p.tif"} if too_large == "raster" else {}),
    }
    detect(**outputs)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, limits[1]))
    try:
        with pytest.raises(QgsProcessingException, match="disk has room"):
            detect(INPUT=noisy, **outputs)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_two_jobs_at_once_with_their_layer_removed_and_no_stdout(square, colour_model, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(square), "square"))
    algorithm, finished, jobs = QgsApplication.processingRegistry().algorithmById("archaeo:detect"), [], []
    for name in ("a", "b"):
        context, feedback = QgsProcessingContext(), QgsProcessingFeedback()
        context.setProject(QgsProject.instance())
        parameters = {
            "INPUT": layer.id(),
            "MODEL": str(colour_model),
            "OUTPUT": f"{tmp_path / 'both.gpkg'}|layername={name}",
        }
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        task.executed.connect(lambda ok, results: finished.append(ok))
        jobs.append((task, context, feedback))
        QgsApplication.taskManager().addTask(task)
    QgsProject.instance().removeMapLayer(layer)
    support.wait_until(lambda: len(finished) == 2)
    assert finished == [True, True]
    assert layers(tmp_path / "both.gpkg") == {"a": 1, "b": 1}


def test_the_engine_serves_the_next_job_and_goes_when_idle(detect, monkeypatch):
    detect(OUTPUT="memory:")
    (first,) = engines()
    assert detect(OUTPUT="memory:")["COUNT"] == 1
    assert engines() == [first]
    monkeypatch.setattr(warm, "_IDLE_SECONDS", 1)
    detect(OUTPUT="memory:")
    support.wait_until(lambda: not engines())
