"""Names that a format reserves, or cannot hold."""

import zipfile
from xml.etree import ElementTree

import pytest
from qgis.core import QgsProcessingException, QgsProcessingParameterRasterDestination, QgsVectorLayer

from archaeo_detect_plugin.algorithms.support.outputs.destinations import LAYER_FORMATS, POINT_FORMATS
from tests import support
from tests.support import edit_layer, read_layer, write_layer

ODD = '(1) Žiga\'s <hills> & "pits" 100% 古墳 v0.5'


@pytest.fixture
def write(run, tmp_path_factory):
    sites = write_layer(tmp_path_factory.mktemp("sites") / "sites.gpkg", [(support.point(1, 1), {"id": "a"})])
    return lambda output: run("fieldlist", INPUT=sites, OUTPUT=output)["OUTPUT"]


@pytest.mark.parametrize(
    "name",
    [
        *(f"{ODD}.{suffix}" for suffix in LAYER_FORMATS + POINT_FORMATS),
        *(f"{stem}.gpkg" for stem in ("gpkg_finds", "GPKG", "sqlite_finds", "layer_styles", "#1", "x" * 240)),
        *(f"{stem}.sqlite" for stem in ("sqlite_master", "geometry_columns", "My-Finds")),
        "2024.gml",
        "LOUD.SHP",
        "LOUD.GPKG",
    ],
    ids=lambda name: name[-20:],
)
def test_any_name_is_written_and_written_again(write, tmp_path, name):
    for _ in range(2):
        result = write(tmp_path / name)
    assert "|" not in result
    assert len(read_layer(result)) == 1
    if not name.endswith("gpx"):
        assert QgsVectorLayer(result).featureCount() == 1


def test_a_reserved_name_joins_a_geopackage_and_is_backed_up(run, square, colour_model, tmp_path):
    def detect(output):
        return run("detect", INPUT=square, MODEL=colour_model, OUTPUT=output)["OUTPUT"]

    path = edit_layer(detect(tmp_path / "gpkg.geojson"), {0: {"verdict": "unsure"}})
    assert read_layer(detect(path))[0]["verdict"] == "unsure"
    assert read_layer(tmp_path / "gpkg.reviewed-1.gpkg")[0]["verdict"] == "unsure"
    assert len(read_layer(detect(f"{tmp_path / 'gpkg.reviewed-1.gpkg'}|layername=gpkg_contents"))) == 1


@pytest.mark.parametrize(
    ("stem", "sheet"),
    [
        ("candidates for the spring field trip", "candidates for the spring field"),
        ("'trip [north]'", "trip _north_"),
        ("🏺" * 20, "🏺" * 15),
        ("History", "History_1"),
    ],
)
def test_a_sheet_has_a_name_that_excel_takes(write, tmp_path, stem, sheet):
    for _ in range(2):
        path = write(tmp_path / f"{stem}.xlsx")
    with zipfile.ZipFile(path) as book:
        assert ElementTree.fromstring(book.read("xl/workbook.xml")).find(".//{*}sheet").get("name") == sheet


@pytest.mark.parametrize("stem", ["x" * 249, "x" * 300, "this|that"], ids=["long", "longer", "bar"])
def test_an_impossible_name_is_refused_before_the_search(run, square, colour_model, log, tmp_path, stem):
    with pytest.raises(QgsProcessingException, match="Choose a"):
        run("detect", log, INPUT=square, MODEL=colour_model, OUTPUT=tmp_path / f"{stem}.gpkg")
    assert ("Searching" in str(log), list(tmp_path.iterdir())) == (False, [])


def test_rasters_are_geotiffs_whatever_format_qgis_4_prefers(
    run, square, colour_model, tmp_path, monkeypatch
):
    """There, a destination's extension follows the user's setting, not the provider's list of extensions."""
    stand_in = {
        "defaultFileExtension": lambda self: "gpkg",
        "generateTemporaryDestination": lambda self, context=None: str(tmp_path / "temporary.gpkg"),
    }
    for name, method in stand_in.items():
        monkeypatch.setattr(QgsProcessingParameterRasterDestination, name, method, raising=False)
    outputs = {"OUTPUT_CLASSES": "TEMPORARY_OUTPUT", "OUTPUT_PROBABILITY": tmp_path / "bare"}
    run("detect", INPUT=square, MODEL=colour_model, **outputs)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bare.tif", "temporary.tif"]
