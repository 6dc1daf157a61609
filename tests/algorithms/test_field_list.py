import csv
import math
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
from osgeo import gdal, ogr
from qgis.core import QgsProcessingException

from tests import landscape, support
from tests.support import edit_layer, place, read_layer
from tests.tiles import write_tiles

HOSTILE = {
    "class": "=1+1",
    "note": 'of:=2+2 <script>alert("x")</script> & Žiga\'s\x0b 古墳',
    "verdict": "accepted",
}


def test_the_best_that_are_not_rejected_go_to_the_gps(run, dtm, detections, tmp_path):
    rows = read_layer(
        edit_layer(detections, {0: {"verdict": "rejected"}, 2: {"verdict": "unsure", "note": "by the gate"}})
    )
    results = run(
        "fieldlist",
        INPUT=detections,
        RASTER=dtm,
        COUNT=3,
        OUTPUT=tmp_path / "trip.gpx",
        REPORT=tmp_path / "trip.html",
    )
    waypoints = read_layer(results["OUTPUT"])
    assert [row["name"] for row in waypoints] == [
        f"{rank} {row['class']}" for rank, row in enumerate(rows[1:4], 1)
    ]
    for waypoint, row in zip(waypoints, rows[1:4], strict=True):
        assert place(waypoint, "EPSG:4326") == pytest.approx(place(row), abs=0.05)
        assert row["id"] in waypoint["desc"]
    page = (tmp_path / "trip.html").read_text("utf-8")
    assert (
        page.count("<section>"),
        page.count("<image "),
        page.count(">N</text>"),
        page.count("Height profiles"),
    ) == (3, 7, 7, 3)
    assert "by the gate" in page
    assert f"{waypoints[0]['shape'].GetY():.6f}, {waypoints[0]['shape'].GetX():.6f}" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)"', page))


def test_accepted_sites_come_first_and_then_priority_before_confidence(run, tmp_path):
    rows = [
        {"id": "confident", "confidence": 0.9},
        {"id": "unlikely", "confidence": 0.8, "priority": 0.1},
        {"id": "likely", "confidence": 0.3, "priority": 0.8},
        {"id": "accepted", "confidence": 0.1, "priority": 0.05, "verdict": "accepted"},
        {"id": "rejected", "confidence": 0.95, "priority": 0.9, "verdict": "rejected"},
    ]
    layer = support.write_layer(tmp_path / "ranked.gpkg", [(support.point(5, 5), row) for row in rows])
    listed = read_layer(run("fieldlist", INPUT=layer, OUTPUT=tmp_path / "trip.gpkg")["OUTPUT"])
    assert [row["id"] for row in listed] == ["accepted", "likely", "unlikely", "confident"]


def test_the_catalogue_needs_no_engine(run, dtm, detections, tmp_path, monkeypatch):
    monkeypatch.setenv("ARCHAEO_PYTHON", str(tmp_path / "not installed"))
    report = tmp_path / "trip.html"
    run("fieldlist", INPUT=detections, RASTER=dtm, COUNT=2, OUTPUT=tmp_path / "trip.gpx", REPORT=report)
    page = report.read_text("utf-8")
    assert (page.count("<image "), page.count("Height profiles")) == (5, 2)


@pytest.mark.parametrize("ground", ["raster", "degrees", "folder"])
def test_height_and_volume_are_those_of_the_shape(run, tmp_path, ground):
    rows, columns = np.mgrid[:400, :400] / 2 + 0.25
    heights = 300 + 0.1 * rows + np.random.default_rng(0).normal(0, 0.005, rows.shape)
    for east, height in ((60, 1.5), (140, -2)):
        heights += height * np.maximum(0, 1 - ((columns - east) ** 2 + (rows - 100) ** 2) / 8**2)
    raster = landscape.write_raster(tmp_path / "dtm.tif", heights.astype(np.float32))
    if ground == "degrees":
        gdal.Warp(
            str(raster := tmp_path / "degrees.tif"),
            str(tmp_path / "dtm.tif"),
            dstSRS="EPSG:4326",
            resampleAlg="cubic",
            dstNodata=-9999,
            width=400,
            height=400,
        ).Close()
    write_tiles(tmp_path / "tiles", heights.astype(np.float32), 200, 120, shift=(0, 0))
    discs = [
        ogr.CreateGeometryFromWkt(support.point(east, 100)).Buffer(8).ExportToWkt() for east in (60, 140)
    ]
    layer = support.write_layer(tmp_path / "sites.gpkg", [(disc, {}) for disc in discs], crs="EPSG:3857")
    given = {"FOLDER": tmp_path / "tiles"} if ground == "folder" else {"RASTER": raster}
    listed = read_layer(
        run("fieldlist", INPUT=layer, **given, OUTPUT=tmp_path / "o.gpkg", REPORT=tmp_path / "o.html")[
            "OUTPUT"
        ]
    )
    for row, height in zip(listed, (1.5, -2), strict=True):
        assert (row["diameter_m"], row["height_m"], row["volume_m3"]) == pytest.approx(
            (16, height, math.pi * 64 * height / 2), rel=0.03
        )


def test_names_and_notes_stay_text(run, dtm, detections, tmp_path):
    edit_layer(detections, {0: HOSTILE})
    for suffix in ("csv", "gpx", "xlsx", "ods", "kml"):
        run(
            "fieldlist",
            INPUT=detections,
            COUNT=1,
            OUTPUT=tmp_path / f"o.{suffix}",
            REPORT=tmp_path / "o.html",
        )
    assert "<script>" not in (tmp_path / "o.html").read_text("utf-8")
    with (tmp_path / "o.csv").open(encoding="utf-8-sig", newline="") as file:
        assert next(csv.DictReader(file))["class"] == "'=1+1"
    assert "<script>alert" in ElementTree.parse(tmp_path / "o.gpx").findtext(".//{*}desc")
    assert ElementTree.parse(tmp_path / "o.kml").find(".//{*}script") is None
    for suffix, member, formula in (
        ("xlsx", "xl/worksheets/sheet1.xml", b"<f>"),
        ("ods", "content.xml", b"table:formula"),
    ):
        with zipfile.ZipFile(tmp_path / f"o.{suffix}") as book:
            assert formula not in book.read(member)
    assert read_layer(tmp_path / "o.xlsx")[0]["class"] == "=1+1"


def test_a_workbook_keeps_its_other_sheets(run, detections, tmp_path):
    gdal.VectorTranslate(str(tmp_path / "book.xlsx"), str(detections), layerName="accounts").Close()
    with pytest.raises(QgsProcessingException, match="workbook with other sheets"):
        run("fieldlist", INPUT=detections, OUTPUT=tmp_path / "book.xlsx")


def test_imagery_and_an_empty_list(run, square, colour_model, tmp_path):
    found = run("detect", INPUT=square, MODEL=colour_model, OUTPUT=tmp_path / "found.gpkg")["OUTPUT"]
    given = {"INPUT": found, "RASTER": square, "OUTPUT": tmp_path / "o.gpx", "REPORT": tmp_path / "o.html"}
    assert run("fieldlist", **given)["LISTED"] == 1
    assert (tmp_path / "o.html").read_text("utf-8").count("<image ") == 2
    edit_layer(found, {0: {"verdict": "rejected"}})
    assert (run("fieldlist", **given)["LISTED"], read_layer(tmp_path / "o.gpx")) == (0, [])


def test_the_wrong_raster_is_refused(run, detections, tmp_path):
    elsewhere = landscape.write_raster(
        tmp_path / "far.tif", landscape.heights(), (400_000, 0.5, 0, 6e6, 0, -0.5)
    )
    with pytest.raises(QgsProcessingException, match="None of the candidates lies on the raster"):
        run("fieldlist", INPUT=detections, RASTER=elsewhere, OUTPUT=tmp_path / "o.gpx")
