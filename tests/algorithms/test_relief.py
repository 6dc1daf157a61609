import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException

from tests import landscape


def test_the_result_lies_on_the_inputs_cells_without_seams(run, tmp_path):
    rows, columns = np.mgrid[:1100, :2100]
    heights = (300 + 0.125 * rows + 0.25 * columns).astype(np.float32)
    heights[1000:1050, 2000:2070] = -9999
    source = landscape.write_raster(tmp_path / "dtm.tif", heights, nodata=-9999)
    result = run("relief", INPUT=source, VISUALISATION="Slope", OUTPUT=tmp_path / "slope.tif")["OUTPUT"]
    with gdal.Open(result) as ours, gdal.Open(str(source)) as theirs:
        assert (ours.GetGeoTransform(), ours.GetProjection()) == (
            theirs.GetGeoTransform(),
            theirs.GetProjection(),
        )
        expected = np.where(heights < 0, np.nan, np.degrees(np.arctan(np.hypot(0.25, 0.5))))
        np.testing.assert_allclose(ours.ReadAsArray(), expected, atol=0.01)


def test_the_radius_is_in_metres_whatever_the_crs(run, dtm, tmp_path):
    gdal.Warp(
        str(tmp_path / "degrees.tif"),
        str(dtm),
        dstSRS="EPSG:4326",
        xRes=9e-6,
        yRes=4.5e-6,
        resampleAlg="cubic",
        dstNodata=-9999,
    ).Close()
    depths = []
    for source in (dtm, tmp_path / "degrees.tif"):
        with gdal.Open(
            run("relief", INPUT=source, VISUALISATION="localrelief", RADIUS=3, OUTPUT="TEMPORARY_OUTPUT")[
                "OUTPUT"
            ]
        ) as result:
            depths.append(np.nanmin(result.ReadAsArray()))
    assert depths[0] == pytest.approx(depths[1], abs=0.08)
    assert -0.9 < depths[0] < -0.5


def test_it_loads_with_its_name_and_stretch(loaded, dtm):
    layer = loaded("relief", INPUT=str(dtm), OUTPUT=True)["Sky-view factor"]
    stretch = layer.renderer().contrastEnhancement()
    assert (stretch.minimumValue(), stretch.maximumValue()) == (0.7, 1)


def test_a_picture_or_a_wild_radius_is_refused(run, dtm, square, tmp_path):
    for options, cause in (
        ({"INPUT": square}, "needs heights"),
        ({"INPUT": dtm, "RADIUS": 500}, "0.5 to 100 m"),
    ):
        with pytest.raises(QgsProcessingException, match=cause):
            run("relief", OUTPUT=tmp_path / "r.tif", **options)
    assert not list(tmp_path.iterdir())
