"""Files that hold several layers or rasters."""

import zipfile

import pytest
from osgeo import gdal
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsRasterLayer,
    QgsVectorLayer,
)

from archaeo_detect_plugin.algorithms.support.inputs.containers import several_rasters
from tests.support import box, point, read_layer, write_layer

ROWS = [(box(east, 0, 4, 4), {"class": "barrow", "confidence": 0.9}) for east in (0, 50)]


@pytest.fixture
def rerun(tmp_path):
    """An older result with one detection, and a later one with two."""
    return write_layer(write_layer(tmp_path / "c.gpkg", ROWS[:1]), ROWS, name="c_2")


@pytest.fixture
def known(run, tmp_path, log):
    inventory = write_layer(tmp_path / "known.gpkg", [(point(2, 2), {}), (point(52, 2), {})])
    return lambda given: run("evaluate", log, INPUT=given, REFERENCE=inventory, OUTPUT="memory:")["KNOWN"]


@pytest.mark.parametrize("is_in_project", [False, True])
@pytest.mark.parametrize(
    "form", [str, lambda path: QgsProcessingFeatureSourceDefinition(str(path), False, 9)]
)
def test_a_path_does_not_say_which_result_is_meant(known, run, project, rerun, form, is_in_project):
    if is_in_project:
        project.addMapLayer(QgsVectorLayer(str(rerun), "Detections"))
    with pytest.raises(QgsProcessingException, match=r"several layers \(c, c_2\).*layername=c_2"):
        known(form(rerun))
    with pytest.raises(QgsProcessingException, match="several layers"):
        run("fieldlist", INPUT=form(rerun), OUTPUT="memory:")
    assert known(form(f"{rerun}|layername=c_2")) == 2


def test_a_later_result_that_found_nothing_counts_too(known, tmp_path):
    with pytest.raises(QgsProcessingException, match=r"several layers \(c, c_2\)"):
        known(write_layer(write_layer(tmp_path / "c.gpkg", ROWS), [], name="c_2"))


def test_an_empty_first_layer_is_not_taken_for_the_file(known, tmp_path):
    with pytest.raises(QgsProcessingException, match=r"several layers \(c, sites\)"):
        known(write_layer(write_layer(tmp_path / "c.gpkg", []), ROWS, name="sites"))


def test_the_older_result_can_be_chosen_and_the_later_one_is_named(known, project, rerun, log):
    layer = project.addMapLayer(QgsVectorLayer(str(rerun), "Detections"))
    assert [known(given) for given in (layer, layer.id(), f"{rerun}|layername=c")] == [1, 1, 1]
    assert str(log).count("also holds a later result (c_2)") == 3


def test_a_filtered_input_is_not_written_over(run, rerun):
    source = f"{rerun}|layername=c_2"
    with pytest.raises(QgsProcessingException, match="would replace"):
        run("fieldlist", INPUT=QgsProcessingFeatureSourceDefinition(source, False, 1), OUTPUT=source)
    assert len(read_layer(source)) == 2


def two_rasters(dtm, path):
    if path.suffix == ".nc":
        gdal.Translate(str(path), gdal.Translate("", str(dtm), format="VRT", bandList=[1, 1])).Close()
    elif path.suffix == ".gpkg":
        for name in ("first", "second"):
            options = [f"RASTER_TABLE={name}", "APPEND_SUBDATASET=YES"]
            gdal.Translate(str(path), str(dtm), creationOptions=options).Close()
    elif path.suffix == ".tif":
        for options in ([], ["APPEND_SUBDATASET=YES"]):
            gdal.Translate(str(path), str(dtm), creationOptions=options).Close()
    else:
        with zipfile.ZipFile(path, "w") as archive:
            for name in ("first.tif", "second.tif"):
                archive.write(dtm, name)
    return path


@pytest.mark.parametrize(
    ("suffix", "names"),
    [
        ("nc", "Band1, Band2"),
        ("gpkg", "first, second"),
        ("zip", "first.tif, second.tif"),
        ("tif", "GTIFF_DIR:1:two.tif, GTIFF_DIR:2:two.tif"),
    ],
)
def test_several_rasters_are_named_and_the_advice_works(run, dtm, detections_file, tmp_path, suffix, names):
    advice = several_rasters(str(two_rasters(dtm, tmp_path / f"two.{suffix}")))
    assert f"holds several rasters ({names})" in advice
    advised = advice.partition("as in ")[2]
    for given in (advised, QgsRasterLayer(advised)):
        assert run("detect", INPUT=given, OUTPUT="memory:")["COUNT"] == len(read_layer(detections_file))


@pytest.mark.parametrize("suffix", ["nc", "gpkg", "zip", "tif"])
def test_the_path_of_several_rasters_is_refused_with_that_advice(run, dtm, tmp_path, suffix):
    with pytest.raises(QgsProcessingException, match=r"holds several rasters \(.*as in"):
        run("detect", INPUT=two_rasters(dtm, tmp_path / f"two.{suffix}"), OUTPUT="memory:")


def test_several_rasters_in_a_list_are_named_too(run, dtm, tmp_path):
    with pytest.raises(QgsProcessingException, match=r"holds several rasters \(Band1, Band2\)"):
        run("pretrain", INPUT=[dtm, two_rasters(dtm, tmp_path / "two.nc")], OUTPUT=tmp_path / "m.safetensors")
