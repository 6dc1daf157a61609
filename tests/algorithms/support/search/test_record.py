"""A layer of detections knows what was searched, and how."""

import hashlib
import shutil

import pytest
from osgeo import gdal, ogr
from qgis.core import QgsProviderRegistry, QgsVectorFileWriter, QgsVectorLayer

from archaeo_detect_plugin.algorithms.evaluate import Evaluate
from archaeo_detect_plugin.algorithms.support.search.origin import Origin
from archaeo_detect_plugin.algorithms.support.search.record import record_of
from archaeo_detect_plugin.geo.raster.source import RasterInput
from tests import landscape, support
from tests.support import edit_layer, read_layer


@pytest.fixture
def detect(run, square, colour_model):
    return lambda output, **options: run(
        "detect", **{"INPUT": square, "MODEL": colour_model, "OUTPUT": output, **options}
    )["OUTPUT"]


def opened(output):
    return output if isinstance(output, QgsVectorLayer) else QgsVectorLayer(str(output))


@pytest.mark.parametrize(
    "suffix", ["gpkg", "sqlite", "shp", "geojson", "fgb", "gml", "kml", "csv", "scratch"]
)
def test_the_record_travels_with_the_layer(detect, colour_model, tmp_path, suffix):
    output = "TEMPORARY_OUTPUT" if suffix == "scratch" else tmp_path / f"o.{suffix}"
    area = f"{landscape.WEST},{landscape.WEST + 20},{landscape.NORTH - 30},{landscape.NORTH}"
    layer = opened(detect(output, AREA=area, THRESHOLD=0.3, MIN_AREA=7))
    record = record_of(layer)
    assert (record.threshold, {entry.min_area_m2 for entry in record.classes}) == (0.3, {7})
    assert record.model_path == str(colour_model)
    assert record.model_digest == hashlib.sha256(colour_model.read_bytes()).hexdigest()
    assert ogr.CreateGeometryFromWkb(record.searched_wkb).GetArea() == pytest.approx(20 * 30)
    (row,) = layer.getFeatures()
    own = record.own(row["id"], row["confidence"])
    assert (own.class_name, ogr.CreateGeometryFromWkb(own.wkb).GetArea()) == (row["class"], 25)
    if suffix == "gpkg":
        assert [part.name() for part in QgsProviderRegistry.instance().querySublayers(str(output))] == ["o"]


def test_each_layer_of_a_geopackage_has_its_own_even_after_renaming(detect, tmp_path):
    path = tmp_path / "all.gpkg"
    for name, threshold in ("first", 0.2), ("Odd's", 0.3), ("first", 0.4):
        detect(f"{path}|layername={name}", THRESHOLD=threshold)
    with ogr.Open(str(path), 1) as dataset:
        dataset.GetLayerByName("first").Rename("renamed")
    thresholds = [record_of(opened(f"{path}|layername={name}")).threshold for name in ("renamed", "Odd's")]
    assert thresholds == [0.4, 0.3]


def test_the_record_keeps_the_models_own_class_and_the_earlier_id(detect, tmp_path):
    path = detect(tmp_path / "o.gpkg")
    name = read_layer(path)[0]["class"]
    edit_layer(path, {0: {"verdict": "accepted", "class": "cairn", "id": "site 7"}})
    (row,) = read_layer(detect(path))
    assert (row["class"], record_of(opened(path)).own("site 7", row["confidence"]).class_name) == (
        "cairn",
        name,
    )


def test_a_missing_damaged_or_foreign_record_is_none(detect, detections, tmp_path):
    path = detect(tmp_path / "o.geojson")
    gdal.VectorTranslate(str(tmp_path / "copy.gpkg"), path).Close()
    assert record_of(None) is record_of(opened(tmp_path / "copy.gpkg")) is None
    gdal.VectorTranslate(str(tmp_path / "other.geojson"), str(detections)).Close()
    shutil.copy(f"{path}.archaeo", tmp_path / "other.geojson.archaeo")
    assert record_of(opened(tmp_path / "other.geojson")) is None
    with ogr.Open(str(detections), 1) as dataset:
        dataset.ExecuteSQL("UPDATE gpkgext_archaeo_search SET data = substr(data, 1, 300)")
    assert record_of(opened(detections)) is None


def test_a_layer_knows_its_raster_and_model_in_a_new_project_and_a_moved_folder(detect, square, tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    before.mkdir()
    model = support.colour_model(before / "mine.safetensors")
    detect(before / "results" / "o.gpkg", INPUT=shutil.copy(square, before / "i.tif"), MODEL=model)
    before.rename(after)
    layer = opened(after / "results" / "o.gpkg")
    origin = Origin.of(layer)
    assert (origin.rasters.path, origin.model) == (str(after / "i.tif"), str(after / "mine.safetensors"))
    Origin(RasterInput("chosen.tif"), origin.model).store(layer)
    assert Origin.of(layer).rasters.path == "chosen.tif"
    detect(after / "results" / "o.gpkg")
    assert Origin.of(layer).rasters.path == str(square)


def test_the_next_step_of_a_graphical_model_has_the_record(run, dtm, tmp_path, monkeypatch):
    records, read = [], Evaluate.read

    def read_and_look(self, values, outputs):
        records.append(record_of(self.parameterAsVectorLayer(values.parameters, "INPUT", values.context)))
        read(self, values, outputs)

    monkeypatch.setattr(Evaluate, "read", read_and_look)
    inventory = support.write_layer(tmp_path / "known.gpkg", [(support.point(*landscape.SITES[0][1:3]), {})])
    outputs = {"compared": "memory:", "points": "memory:", "catalogue": tmp_path / "new.html"}
    run("newfinds", INPUT=dtm, REFERENCE=inventory, **outputs)
    assert len(records[0].detections) == len(landscape.SITES)


def test_a_scratch_layer_that_is_made_permanent_keeps_its_record(project, detect, tmp_path):
    layer, path = project.addMapLayer(detect("memory:", THRESHOLD=0.3)), str(tmp_path / "kept.gpkg")
    options = QgsVectorFileWriter.SaveVectorOptions()
    QgsVectorFileWriter.writeAsVectorFormatV3(layer, path, project.transformContext(), options)
    layer.setDataSource(f"{path}|layername=kept", layer.name(), "ogr")
    assert record_of(opened(shutil.copy(path, tmp_path / "copy.gpkg"))).threshold == 0.3
