import json

import processing
import pytest
from osgeo import ogr
from qgis.core import QgsProcessingException

from archaeo_detect_plugin.geo.vector.shapes import union
from tests.landscape import CRS, NORTH, WEST
from tests.support import DATA, box, needs_real_data, point, read_layer, write_layer


def around(east, south, name, confidence):
    return box(east - 2, south - 2, 4, 4), {"class": name, "confidence": confidence}


DETECTIONS = [
    around(103, 104, "barrow", 0.9),  # 5 m from the first
    around(100, 101, "barrow", 0.6),  # nearer, but a less confident duplicate
    around(200, 100, "barrow", 0.8),
    around(300, 100, "barrow", 0.55),  # on a kiln
    around(400, 111, "kiln", 0.5),  # 11 m from a kiln
]
INVENTORY = [
    (point(east, 100), {"kind": kind, "name": f"No. {east}", "status": "listed"})
    for east, kind in ((100, "Barrow"), (200, "BARROW "), (300, "kiln"), (400, "kiln"))
]


@pytest.fixture
def evaluate(run, tmp_path):
    def evaluate(found=DETECTIONS, known=INVENTORY, crs=CRS, **options):
        layers = {
            "INPUT": write_layer(tmp_path / "found.gpkg", found, crs),
            "REFERENCE": write_layer(tmp_path / "known.gpkg", known, "EPSG:3035"),
        }
        return run("evaluate", **{**layers, "OUTPUT": tmp_path / "o.gpkg", **options})

    return evaluate


def counts(results):
    return results["KNOWN"], results["NEW"], results["MISSED"]


@pytest.mark.parametrize("crs", [CRS, "EPSG:4326", "EPSG:3857", "+proj=utm +zone=33 +datum=WGS84 +units=ft"])
def test_scores_and_layer_in_any_crs(evaluate, tmp_path, crs):
    surveyed = write_layer(tmp_path / "s.gpkg", [(box(0, 0, 1000, 500), {})])
    results = evaluate(crs=crs, CLASS_FIELD="kind", SURVEYED=surveyed, REPORT=tmp_path / "r.html")
    assert [
        results[name] for name in ("PRECISION", "RECALL", "F1", "NEW_PER_KM2", "SUGGESTED_THRESHOLD")
    ] == pytest.approx([0.4, 0.5, 4 / 9, 6, 0.8], rel=2e-3)
    rows = read_layer(results["OUTPUT"])
    assert [
        (row["status"], row["class"], row["confidence"], row["name"], row["ref_status"]) for row in rows
    ] == [
        ("known", "barrow", 0.9, "No. 100", "listed"),
        ("known", "barrow", 0.8, "No. 200", "listed"),
        ("new", "barrow", 0.6, None, None),
        ("new", "barrow", 0.55, None, None),
        ("new", "kiln", 0.5, None, None),
        ("missed", "kiln", None, "No. 300", "listed"),
        ("missed", "kiln", None, "No. 400", "listed"),
    ]
    assert rows[0]["distance_m"] == pytest.approx(5, abs=0.02)
    assert "0.500 (0.15 to 0.85)" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, (3, 2, 1)),
        ({"TOLERANCE": 12}, (4, 1, 0)),
        ({"ONLY_CLASS": "Barrow", "CLASS_FIELD": "kind"}, (2, 2, 0)),
        ({"ONLY_CLASS": "kiln"}, (0, 1, 4)),
    ],
)
def test_options(evaluate, options, expected):
    assert counts(evaluate(**options)) == expected


def test_only_surveyed_ground_that_is_not_ignored_is_scored(evaluate, tmp_path):
    surveyed = write_layer(tmp_path / "s.gpkg", [(box(150, 0, 200, 200), {})])
    known = [*INVENTORY[:2], (point(300, 100), {"kind": "ignore"}), INVENTORY[3]]
    assert counts(evaluate(known=known, CLASS_FIELD="kind", SURVEYED=surveyed)) == (1, 0, 0)


def test_against_polygons(evaluate, tmp_path):
    corners = ", ".join(f"{WEST + x} {NORTH - y}" for x, y in ((50, 0), (70, 0), (50, 20), (50, 0)))
    known = [(box(0, 0, 10, 10), {"class": "a"}), (f"POLYGON (({corners}))", {"class": "a"})]
    found = [
        (box(2, 0, 10, 10), {"class": "a"}),
        (box(66, 16, 2, 2), {"class": "a"}),
    ]  # the second is in the bounding box only
    results = evaluate(
        found,
        known,
        CLASS_FIELD="class",
        SURVEYED=write_layer(tmp_path / "s.gpkg", [(box(0, 0, 100, 100), {})]),
    )
    assert counts(results) == (2, 0, 0)
    assert results["MEAN_IOU"] == pytest.approx((80 / 324 + (10000 - 324) / (10000 - 80)) / 2, abs=1e-4)
    assert results["SUGGESTED_THRESHOLD"] is None


def test_no_detections_is_a_score_of_zero(evaluate):
    results = evaluate([], CLASS_FIELD="kind")
    assert (counts(results), results["F1"]) == ((0, 0, 4), 0)


@pytest.mark.parametrize(
    "text",
    [
        "Barrow survey\n\nE;N;x;y;kind\n;;500100,5;6649900;barrow\n;;500300;6649900;kiln\n",
        "x,y,kind\n500100.5,6649900,barrow\n500300,6649900,kiln\n",
        "\ufeffSites;;\r\n;;\r\nEasting;Northing;Kind\r\n500100,5;6649900,0;Barrow "
        "\r\n;;\r\n500300;6649900;KILN\r\n",
        'x,y,kind\n"500,100.50","6,649,900.00",barrow\n"500,300.00","6,649,900.00",kiln\n',
    ],
)
def test_an_inventory_from_a_spreadsheet(evaluate, tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    assert counts(evaluate(REFERENCE=tmp_path / "t.csv", CLASS_FIELD="kind")) == (1, 4, 1)


def test_class_names_stay_text_in_the_report(evaluate, tmp_path):
    name = "<script>alert(1)</script>"
    evaluate(
        [around(0, 0, name, 1.0)],
        [(point(0, 0), {"class": name})],
        CLASS_FIELD="class",
        REPORT=tmp_path / "r.html",
    )
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;script&gt;" in page
    assert "<script" not in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"CLASS_FIELD": "type"}, "no field “type”.*kind"),
        ({"CLASS_FIELD": "name"}, "share no name"),
        ({"known": [(point(200_000, 0), {})]}, "Check the CRS"),
    ],
)
def test_refusals(evaluate, options, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        evaluate(**options)


def test_a_file_of_several_layers_needs_one_named(evaluate, tmp_path):
    path = write_layer(tmp_path / "two.gpkg", INVENTORY[:1])
    write_layer(path, INVENTORY[1:], name="others")
    with pytest.raises(QgsProcessingException, match=r"several layers \(two, others\)"):
        evaluate(REFERENCE=path)
    assert counts(evaluate(REFERENCE=f"{path}|layername=others")) == (2, 3, 1)


def test_entries_that_skew_the_score_are_named(evaluate, log):
    known = [*INVENTORY[:2], (point(300, 100), {"kind": None}), (point(9000, 0), {"kind": "kiln"})]
    assert counts(evaluate(known=known, CLASS_FIELD="kind", feedback=log)) == (2, 2, 1)
    assert "are not scored: feature 3" in str(log)
    assert "count as missed: feature 4" in str(log)


def test_nested_attributes_are_carried_as_text(evaluate, tmp_path):
    feature = {
        "type": "Feature",
        "properties": {"finds": {"urn": 2}},
        "geometry": {"type": "Point", "coordinates": [15, 59.9876]},
    }
    (tmp_path / "k.geojson").write_text(json.dumps(feature))
    rows = read_layer(evaluate(REFERENCE=tmp_path / "k.geojson", OUTPUT=tmp_path / "o.shp")["OUTPUT"])
    assert [row["finds"] for row in rows if row["finds"]] == ['{"urn": 2}']


def circles(*easts):
    return [ogr.CreateGeometryFromWkt(point(east, 100)).Buffer(6) for east in easts]


@pytest.mark.parametrize("side", ["found", "known"])
def test_each_outline_of_a_record_is_a_site(evaluate, side):
    outlines = circles(100, 109, 200, 300)
    sliver = ogr.CreateGeometryFromWkt(box(400, 100, 0.1, 1))
    layers = {name: [(shape.ExportToWkt(), {}) for shape in outlines] for name in ("found", "known")}
    layers[side] = [(union([*outlines, sliver]).ExportToWkt(), {})]
    results = evaluate(**layers)
    assert (counts(results), len(read_layer(results["OUTPUT"]))) == ((4, 0, 0), 4)


@needs_real_data
def test_a_dissolved_cemetery(run):
    found = run("detect", INPUT=DATA / "uedem-barrows" / "dtm.tif", OUTPUT="memory:")["OUTPUT"]
    dissolved, clean = (
        counts(run("evaluate", INPUT=found, REFERENCE=DATA / "awkward" / name, OUTPUT="memory:"))
        for name in ("dissolved.gpkg", "clean.gpkg")
    )
    merged = processing.run("native:dissolve", {"INPUT": found, "OUTPUT": "memory:"})["OUTPUT"]
    as_one = counts(
        run("evaluate", INPUT=merged, REFERENCE=DATA / "awkward" / "clean.gpkg", OUTPUT="memory:")
    )
    assert dissolved == as_one == clean
    assert clean[0] >= 25


def walls(shift):
    paths = [
        [(0, 0), (40, 40)],
        [(100, 0), (140, 30), (100, 60)],
        [(200, 30), (230, 0), (260, 30), (230, 60), (200, 30)],
    ]
    lines = (", ".join(f"{WEST + x + shift} {NORTH - y}" for x, y in path) for path in paths)
    return [
        (ogr.CreateGeometryFromWkt(f"LINESTRING ({line})").Buffer(0.5).ExportToWkt(), {}) for line in lines
    ]


@pytest.mark.parametrize(("shift", "f1"), [(0, 1), (0.25, 1), (3, 0)])
def test_walls_are_matched_by_their_overlap(evaluate, tmp_path, shift, f1):
    assert evaluate(walls(shift), walls(0), REPORT=tmp_path / "r.html")["F1"] == f1
    assert "IoU of 0.5" in (tmp_path / "r.html").read_text("utf-8")


def test_a_wall_counts_where_most_of_it_lies(evaluate, tmp_path):
    hollow = ogr.CreateGeometryFromWkt(box(190, -10, 80, 80)).Difference(
        ogr.CreateGeometryFromWkt(box(220, 20, 20, 20))
    )
    surveyed = write_layer(tmp_path / "s.gpkg", [(hollow.ExportToWkt(), {})])
    assert counts(evaluate([], walls(0), SURVEYED=surveyed)) == (0, 0, 1)


@pytest.mark.parametrize("options", [{}, {"CLASS_FIELD": "class", "ONLY_CLASS": "barrow"}])
def test_doubtful_entries_are_not_missed_whatever_the_options(evaluate, options):
    classes = {100: "barrow", 200: "ignore", 300: None if options else "ignore", 900: "ignore"}
    known = [(point(east, 100), {"class": name}) for east, name in classes.items()]
    assert counts(evaluate(DETECTIONS[:4], known, **options)) == (1, 1, 0)


def test_objects_in_a_row_give_no_density(evaluate):
    found = [(point(east, 100), {}) for east in (100, 150)]
    assert evaluate(found, INVENTORY[:1])["NEW_PER_KM2"] is None


def test_a_site_that_is_entered_twice_is_named(evaluate, log):
    evaluate(known=[*INVENTORY, INVENTORY[0]], feedback=log)
    assert "share their place with another: feature 1, feature 5" in str(log)
