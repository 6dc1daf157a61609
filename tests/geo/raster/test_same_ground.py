"""The same ground gives the same detections, however it is stored."""

import math

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsCoordinateReferenceSystem, QgsRasterLayer, QgsRasterRange

from tests import landscape
from tests.landscape import CRS, NORTH, WEST, write_raster
from tests.support import dark_picture, place, read_layer

HEIGHTS = landscape.heights()
FOOT = 0.3048
UTM_IN_FEET = "+proj=utm +zone=33 +datum=WGS84 +units=ft"
NO_CODE = "+proj=tmerc +lon_0=14.3 +x_0=1234 +datum=WGS84"
HOLE = np.zeros(HEIGHTS.shape, bool)
HOLE[70:110, 100:140] = HOLE[:, -20:] = True  # beside the first barrow, and along an edge


def translated(name, **options):
    def make(folder, dtm):
        gdal.Translate(str(folder / name), str(dtm), **options).Close()
        return folder / name

    return make


def warped(**options):
    def make(folder, dtm):
        gdal.Warp(str(folder / "i.tif"), str(dtm), resampleAlg="cubic", dstNodata=-9999, **options).Close()
        return folder / "i.tif"

    return make


def written(values, edit=None, **options):
    def make(folder, dtm):
        path = write_raster(folder / "i.tif", values, **options)
        with gdal.Open(str(path), gdal.GA_Update) as dataset:
            if edit:
                edit(dataset.GetRasterBand(1))
        return path

    return make


def with_hole(value, **options):
    return written(np.where(HOLE, np.float32(value), HEIGHTS), **options)


def scale_and_offset(band):
    band.SetScale(0.01)
    band.SetOffset(100)


def mask(band):
    band.CreateMaskBand(gdal.GMF_PER_DATASET)
    band.GetMaskBand().WriteArray(np.uint8(~HOLE) * 255)


def alpha(folder, dtm):
    path = write_raster(folder / "i.tif", np.float32([np.where(HOLE, 60, HEIGHTS), ~HOLE * 255]))
    with gdal.Open(str(path), gdal.GA_Update) as dataset:
        dataset.GetRasterBand(2).SetColorInterpretation(gdal.GCI_AlphaBand)
    return path


def rotated(folder, dtm):
    cos, sin = 0.5 * math.cos(0.4), 0.5 * math.sin(0.4)
    path = write_raster(
        folder / "i.tif",
        np.full((900, 900), np.nan, np.float32),
        (WEST - 130, cos, sin, NORTH - 10, sin, -cos),
    )
    with gdal.Open(str(path), gdal.GA_Update) as dataset:
        gdal.Warp(dataset, str(dtm), resampleAlg="cubic")
    return path


def on_layer(make, edit):
    def make_layer(folder, dtm):
        layer = QgsRasterLayer(str(make(folder, dtm)))
        edit(layer)
        return layer

    return make_layer


def with_crs(make, crs=CRS):
    return on_layer(make, lambda layer: layer.setCrs(QgsCoordinateReferenceSystem(crs)))


IN_FEET = {"transform": (WEST / FOOT, 0.5 / FOOT, 0, NORTH / FOOT, 0, -0.5 / FOOT), "crs": UTM_IN_FEET}
# How to make it, the CRS of the result, and further parameters.
TERRAIN = {
    "Float64, 1500 m higher": (written(np.float64(HEIGHTS) + 1500),),
    "below sea level, in a COG": (
        lambda folder, dtm: translated("c.tif", format="COG")(
            folder, write_raster(folder / "i.tif", HEIGHTS - 121)
        ),
    ),
    "Int16 with scale and offset": (written(np.int16(np.round((HEIGHTS - 100) * 100)), scale_and_offset),),
    "centimetres and a factor": (written(np.int16(np.round(HEIGHTS * 100))), CRS, {"HEIGHT_FACTOR": 0.01}),
    "VRT": (translated("i.vrt"),),
    "ESRI ASCII": (translated("i.asc"),),
    "XYZ, with the CRS only on the layer": (with_crs(translated("i.xyz")),),
    "IMG": (translated("i.img"),),
    "GeoPackage": (translated("i.gpkg"),),
    "world file": (with_crs(translated("i.tif", creationOptions=["PROFILE=BASELINE", "TFW=YES"])),),
    "feet": (written(HEIGHTS / FOOT, lambda band: band.SetUnitType("ft"), **IN_FEET), UTM_IN_FEET),
    "degrees": (warped(dstSRS="EPSG:4326"), "EPSG:4326"),
    "Web Mercator at 60° north": (warped(dstSRS="EPSG:3857"), "EPSG:3857"),
    "no EPSG code": (warped(dstSRS=NO_CODE), NO_CODE),
    "south-up": (written(HEIGHTS[::-1], transform=(WEST, 0.5, 0, NORTH - 240, 0, 0.5)),),
    "rotated": (rotated,),
    "oblong cells": (warped(xRes=0.4, yRes=1),),
    "shifted": (translated("i.tif", srcWin=(5, 11, 590, 460)),),
    "NaN": (with_hole(np.nan),),
    "-3.4e38": (with_hole(-3.4e38, nodata=-3.4028235e38),),
    "undeclared -9999": (with_hole(-9999),),
    "undeclared 0": (with_hole(0),),
    "mask": (with_hole(60, edit=mask),),
    "alpha": (alpha,),
    "nodata set on the layer": (
        on_layer(
            with_hole(60), lambda layer: layer.dataProvider().setUserNoDataValue(1, [QgsRasterRange(60, 60)])
        ),
    ),
}


@pytest.fixture(scope="module")
def clean(run, dtm, tmp_path_factory):
    return read_layer(run("detect", INPUT=dtm, OUTPUT=tmp_path_factory.mktemp("clean") / "o.gpkg")["OUTPUT"])


@pytest.mark.parametrize("case", TERRAIN)
def test_terrain(run, dtm, clean, tmp_path, case):
    make, crs, options = (*TERRAIN[case], *(None, CRS, {})[len(TERRAIN[case]) :])
    results = run("detect", INPUT=make(tmp_path, dtm), OUTPUT=tmp_path / "o.gpkg", **options)
    found = read_layer(results["OUTPUT"])
    assert len(found) == len(clean)
    if case in (
        "NaN",
        "-3.4e38",
        "undeclared -9999",
        "undeclared 0",
        "mask",
        "alpha",
        "nodata set on the layer",
    ):
        assert results["SEARCHED_KM2"] == pytest.approx((~HOLE).sum() / 4e6)
    for expected in clean:
        (row,) = (row for row in found if math.dist(place(row, crs), place(expected)) < 1)
        assert row["class"] == expected["class"]
        assert row["area_m2"] == pytest.approx(expected["area_m2"], rel=0.15)
        assert abs(row["relief_m"]) == pytest.approx(abs(expected["relief_m"]), abs=0.2)


def test_another_cut_of_the_same_ground_gives_the_same_polygons(run, tmp_path):
    site = landscape.Site("barrow", 250, 280, 8, 1.2)
    whole = write_raster(tmp_path / "whole.tif", landscape.heights((site,), 1100, 1000))
    cut = translated("cut.tif", srcWin=(5, 11, 990, 1080))(tmp_path, whole)
    ((first,), (second,)) = (
        read_layer(run("detect", INPUT=path, OUTPUT=path.with_suffix(".gpkg"))["OUTPUT"])
        for path in (whole, cut)
    )
    assert first.pop("shape").Equals(second.pop("shape"))
    assert first == pytest.approx(second, abs=2e-4)


PICTURE = dark_picture(60, 80)
PICTURE[0, 10:20, 20:30] = 200
PICTURE[1, 30:50, 40:60] = 250


def tagged(values, *meanings):
    def make(folder):
        path = write_raster(folder / "i.tif", values)
        gdal.Translate(str(folder / "t.tif"), str(path), colorInterpretation=list(meanings) or None).Close()
        return folder / "t.tif"

    return make


def rgba(folder):
    values = np.concatenate([PICTURE, np.full((1, 60, 80), 255, np.uint8)])
    values[:, 40:56, 4:20] = np.array([255, 0, 0, 0])[:, None, None]  # red, but transparent
    return tagged(values, "red", "green", "blue", "alpha")(folder)


def paletted(folder):
    path = write_raster(folder / "i.tif", np.uint8((PICTURE[0] > 99) + 2 * (PICTURE[1] > 99)))
    table = gdal.ColorTable()
    for index, colour in enumerate([(9, 9, 9), (200, 9, 9), (9, 250, 9)]):
        table.SetColorEntry(index, colour)
    with gdal.Open(str(path), gdal.GA_Update) as dataset:
        dataset.GetRasterBand(1).SetColorTable(table)
    return path


def png(folder):
    gdal.Translate(
        str(folder / "i.png"), str(write_raster(folder / "i.tif", PICTURE)), creationOptions=["WORLDFILE=YES"]
    ).Close()
    (folder / "i.png.aux.xml").unlink()
    return folder / "i.png"


IMAGERY = {
    "RGBA": rgba,
    "paletted": paletted,
    "BGR": tagged(PICTURE[::-1], "blue", "green", "red"),
    "16-bit": tagged(np.uint16(PICTURE) * 257),
    "reflectance": tagged(np.float32(PICTURE / 255)),
    "PNG with a world file": png,
}


@pytest.mark.parametrize("case", IMAGERY)
def test_imagery(run, colour_model, tmp_path, case):
    found = read_layer(
        run("detect", INPUT=IMAGERY[case](tmp_path), MODEL=colour_model, OUTPUT=tmp_path / "o.gpkg")["OUTPUT"]
    )
    assert sorted((row["class"], row["area_m2"], place(row)) for row in found) == [
        ("mound", 25, (12.5, 7.5)),
        ("vegetation", 100, (25, 20)),
    ]
