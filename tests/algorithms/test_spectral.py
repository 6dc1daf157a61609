import numpy as np
import pytest
from osgeo import gdal
from qgis.core import QgsProcessingException, QgsRasterLayer

from archaeo_detect_plugin.core.card import read_card
from tests.landscape import NORTH, WEST, write_raster
from tests.support import box, point, read_layer, write_layer

NAMES = ("soil", "water", "wood")
SPECTRA = np.array([[9000, 100, 12000, 14000], [800, 100, 600, 300], [3000, 100, 40000, 5000]])
TRUTH = np.tile(np.arange(60) // 20, (40, 1))
CELLS = WEST, 10, 0, NORTH, 0, -10
BOXES = [
    (box(200 * kind + 20, 100 * row + 10, 150, 60), {"class": NAMES[kind]})
    for kind in range(3)
    for row in range(4)
]


def scene():
    """16 bits, a constant second band, and nodata in the third band alone."""
    values = SPECTRA[TRUTH] + np.random.default_rng(0).normal(0, 60, (40, 60, 4)) * (1, 0, 1, 1)
    values[5:9, 25:30, 2] = 0
    return values.transpose(2, 0, 1).astype(np.uint16)


EXPECTED = np.where(scene()[2] == 0, 255, TRUTH + 1)


@pytest.fixture
def image(tmp_path):
    return write_raster(tmp_path / "scene.tif", scene(), CELLS, nodata=0)


@pytest.fixture
def train(run, image, tmp_path):
    def train(rows=BOXES, feedback=None, **options):
        labels = write_layer(tmp_path / "labels.gpkg", rows, "EPSG:4326")
        return run(
            "trainspectral",
            feedback,
            **{"INPUT": image, "LABELS": labels, "OUTPUT": tmp_path / "m.safetensors", **options},
        )

    return train


@pytest.fixture
def classify(run, image, tmp_path):
    def classify(**options):
        given = {
            "INPUT": image,
            "MODEL": tmp_path / "m.safetensors",
            "OUTPUT_CLASSES": tmp_path / "classes.tif",
        }
        with gdal.Open(run("detect", **{**given, **options})["OUTPUT_CLASSES"]) as classes:
            return classes.ReadAsArray()

    return classify


@pytest.mark.parametrize("method", ["mlp", "likelihood"])
def test_from_labels_on_the_image_to_classes_and_polygons(train, classify, tmp_path, log, method):
    results = train(feedback=log, METHOD=method, REPORT=tmp_path / "r.html")
    assert (results["ACCURACY"], results["KAPPA"]) == (1, 1)
    assert "Band 2 has the same value" in str(log)
    assert "accuracy is 1.000 and kappa is 1.000" in (tmp_path / "r.html").read_text("utf-8")
    np.testing.assert_array_equal(classify(OUTPUT=tmp_path / "o.gpkg"), EXPECTED)
    assert {row["class"]: row["area_m2"] for row in read_layer(tmp_path / "o.gpkg")} == {
        "soil": 80_000,
        "water": 78_000,
        "wood": 80_000,
    }
    other = scene()
    other[1] = 7000
    np.testing.assert_array_equal(
        classify(INPUT=write_raster(tmp_path / "other.tif", other, CELLS, nodata=0)), EXPECTED
    )


@pytest.mark.parametrize(("method", "ranked"), [("mlp", False), ("mlp", True), ("likelihood", False)])
def test_windows_are_right_up_to_edges_and_nodata(train, classify, method, ranked):
    train(METHOD=method, WINDOW="3", BANDS="4,3", RANKED=ranked)
    pure = np.isin(np.arange(60), (19, 20, 39, 40), invert=True)
    np.testing.assert_array_equal(classify()[:, pure], EXPECTED[:, pure])


def test_a_point_is_its_pixel_and_doubtful_pixels_stay_unclassified(train, classify, tmp_path):
    points = [
        (point(200 * kind + 15 + 30 * index, 205), {"class": NAMES[kind]})
        for kind in range(3)
        for index in range(5)
    ]
    train(points, THRESHOLD=0.9)
    assert read_card(tmp_path / "m.safetensors").training["pixels"] == [5, 5, 5]
    blend = np.linspace(SPECTRA[0], SPECTRA[2], 60).T[:, None].astype(np.uint16)
    raster = write_raster(tmp_path / "blend.tif", blend, CELLS)
    strict, lenient = classify(INPUT=raster)[0], classify(INPUT=raster, THRESHOLD=0.01)[0]
    assert (strict[0], strict[-1], 0 in strict, 0 in lenient) == (1, 3, True, False)


def test_from_a_cluster_map_and_its_groups_to_classes(run, image, classify, tmp_path):
    paths = {
        name: tmp_path / file
        for name, file in (
            ("OUTPUT", "map.tif"),
            ("OUTPUT_CLUSTERS", "n.tif"),
            ("OUTPUT_GROUPS", "g.gpkg"),
            ("REPORT", "r.html"),
        )
    }
    run("clustermap", INPUT=image, BANDS=[4, 3, 1], GROUPS=3, **paths)
    with gdal.Open(str(paths["OUTPUT"])) as kohonen, gdal.Open(str(paths["OUTPUT_CLUSTERS"])) as clusters:
        neurons, numbers = kohonen.ReadAsArray(), clusters.ReadAsArray()
        assert (neurons.shape, kohonen.GetProjection()) == ((3, 20, 30), clusters.GetProjection())
        assert kohonen.GetGeoTransform()[0] > WEST + 600
    np.testing.assert_array_equal(numbers == 0, EXPECTED == 255)
    distances = np.linalg.norm(scene()[[3, 2, 0]][:, numbers > 0, None] - neurons.reshape(3, 1, -1), axis=0)
    np.testing.assert_allclose(
        distances[np.arange(len(distances)), numbers[numbers > 0] - 1], distances.min(1), atol=10
    )
    assert paths["REPORT"].read_text("utf-8").count("<img") == 4

    by_brightness = np.where(EXPECTED == 255, 255, np.array([2, 1, 3])[TRUTH])
    common = {"LABELS": paths["OUTPUT_GROUPS"], "OUTPUT": tmp_path / "m.safetensors"}
    for rasters in ({"INPUT": paths["OUTPUT"]}, {"INPUT": image, "MAP": paths["OUTPUT"], "BANDS": "3 1"}):
        run("trainspectral", **rasters, **common)
        np.testing.assert_array_equal(classify(), by_brightness)
    with pytest.raises(QgsProcessingException, match="drawn on a cluster map need that map"):
        run("trainspectral", INPUT=image, **common)


def test_the_map_takes_its_scenes_colours(loaded, image):
    layer = QgsRasterLayer(str(image))
    layer.renderer().setRedBand(4)
    layer.renderer().setGreenBand(3)
    layer.renderer().setBlueBand(1)
    for colour in ("red", "green", "blue"):
        stretch = getattr(layer.renderer(), f"{colour}ContrastEnhancement")()
        stretch.setMinimumValue(0)
        stretch.setMaximumValue(12345)
    renderer = loaded("clustermap", INPUT=layer, BANDS=[1, 3, 4], OUTPUT=True, OUTPUT_CLUSTERS=True)[
        "Cluster map"
    ].renderer()
    assert (renderer.usesBands(), renderer.redContrastEnhancement().maximumValue()) == ([3, 2, 1], 12345)


def test_comparing_matches_classes_by_name(run, train, classify, image, tmp_path):
    train()
    classify(OUTPUT_CLASSES=tmp_path / "first.tif")
    second = np.array([2, 3, 1], np.uint8)[TRUTH]
    second[-1], second[0, :10] = 0, 3
    with gdal.Open(str(write_raster(tmp_path / "second.tif", second, CELLS, nodata=0)), 1) as file:
        file.GetRasterBand(1).SetMetadata({"CLASS_1": "Wood", "CLASS_2": "soil", "CLASS_3": "water"})
    results = run(
        "compareclasses",
        INPUT=image,
        FIRST=tmp_path / "first.tif",
        SECOND=tmp_path / "second.tif",
        REPORT=tmp_path / "r.html",
    )
    assert (results["UNCLASSIFIED_FIRST"], results["UNCLASSIFIED_SECOND"]) == (0, 60)
    assert results["KAPPA"] == pytest.approx(1 - 1.5 * 10 / 2320, abs=1e-4)
    assert 0.99 < results["VARIANCE_SECOND"] < 0.999 < results["VARIANCE_FIRST"] < 1
    with pytest.raises(QgsProcessingException, match="has several bands"):
        run("compareclasses", INPUT=image, FIRST=image, SECOND=image)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        (BOXES[:4], {}, "1 class"),
        ([*BOXES, (point(5, 5), {"class": "rock"})], {}, "class rock has 1 pixel"),
        (
            [*BOXES, (box(0, 0, 90, 10), {"class": "rock"})],
            {"METHOD": "likelihood", "WINDOW": "3"},
            "rock has 9 .* needs 37",
        ),
        ([*BOXES, (box(250, 50, 50, 40), {"class": "rock"})], {}, "rock has 0 pixel"),
        (BOXES, {"BANDS": "1,9"}, "no band 9"),
        (BOXES, {"BANDS": "red"}, "such as 7,4,5"),
        (BOXES, {"BANDS": [2]}, "same values"),
    ],
)
def test_what_cannot_be_learned_is_refused(train, tmp_path, rows, options, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        train(rows, **options)
    assert not (tmp_path / "m.safetensors").exists()


@pytest.mark.parametrize(
    ("values", "cause"), [(scene()[:3], "of an image with 4"), (np.float32(scene() / 1e4), "another scale")]
)
def test_another_kind_of_image_is_refused(train, classify, tmp_path, values, cause):
    train(METHOD="likelihood")
    with pytest.raises(QgsProcessingException, match=cause):
        classify(INPUT=write_raster(tmp_path / "other.tif", values, CELLS))


def test_an_empty_band_is_named(run, tmp_path):
    values = scene()
    values[2] = 0
    with pytest.raises(QgsProcessingException, match="Band 3 seems to be all nodata"):
        run(
            "clustermap",
            INPUT=write_raster(tmp_path / "i.tif", values, CELLS, nodata=0),
            OUTPUT=tmp_path / "o.tif",
        )


@pytest.mark.parametrize("fill", [-9999, 0])
def test_undeclared_fill_is_nodata(train, classify, tmp_path, fill):
    values, expected = scene().astype(np.float32), EXPECTED.copy()
    values[:, EXPECTED == 255] = values[..., :6] = fill
    expected[:, :6] = 255
    raster = write_raster(tmp_path / "filled.tif", values, CELLS)
    train(INPUT=raster, METHOD="likelihood")
    np.testing.assert_array_equal(classify(INPUT=raster), expected)


def test_near_infrared_tagged_as_alpha_is_a_band(train, classify, tmp_path):
    values = np.full((4, 40, 60), 90, np.uint8)
    values[3] = 40 + 60 * TRUTH + np.random.default_rng(0).integers(9, size=TRUTH.shape)
    raster = tmp_path / "rgbn.tif"
    gdal.Translate(
        str(raster),
        str(write_raster(tmp_path / "plain.tif", values, CELLS)),
        colorInterpretation=["red", "green", "blue", "alpha"],
    ).Close()
    train(INPUT=raster)
    np.testing.assert_array_equal(classify(INPUT=raster), TRUTH + 1)


def test_a_map_with_rearranged_bands_still_knows_them(run, image, classify, tmp_path, log):
    made = run(
        "clustermap", INPUT=image, GROUPS=3, OUTPUT=tmp_path / "map.tif", OUTPUT_GROUPS=tmp_path / "g.gpkg"
    )
    gdal.Translate(str(tmp_path / "picked.tif"), made["OUTPUT"], bandList=[4, 1]).Close()
    common = {"LABELS": made["OUTPUT_GROUPS"], "OUTPUT": tmp_path / "m.safetensors"}
    run("trainspectral", INPUT=tmp_path / "picked.tif", **common)
    np.testing.assert_array_equal(classify(), np.array([2, 1, 3])[TRUTH])
    brighter = write_raster(tmp_path / "brighter.tif", scene() + np.float32(50_000), CELLS)
    classify(INPUT=brighter, feedback=log)
    assert "unlike anything that the model learned" in str(log)
    for options, cause in (
        ({"INPUT": brighter, "MAP": made["OUTPUT"]}, "other bands or values"),
        ({"INPUT": made["OUTPUT"], "METHOD": "likelihood", "WINDOW": "3"}, "Set WINDOW to 1"),
    ):
        with pytest.raises(QgsProcessingException, match=cause):
            run("trainspectral", **options, **common)


def test_class_codes_keep_their_order_and_match_a_raster_of_those_codes(
    run, train, classify, image, tmp_path
):
    codes = dict(zip(NAMES, (2, 10, 30), strict=True))
    train([(shape, {"class": codes[row["class"]]}) for shape, row in BOXES])
    np.testing.assert_array_equal(classify(), EXPECTED)
    reference = write_raster(tmp_path / "codes.tif", np.uint8([2, 10, 30])[TRUTH], CELLS)
    assert run("compareclasses", INPUT=image, FIRST=tmp_path / "classes.tif", SECOND=reference)["KAPPA"] == 1
