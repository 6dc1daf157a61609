"""Inventories as people keep them give the result of the clean file, or a message with the cause."""

import csv
import zipfile

import pytest
from osgeo import gdal, osr
from qgis.core import QgsProcessingException, QgsProcessingFeatureSourceDefinition, QgsVectorLayer

from tests.landscape import CRS, NORTH, WEST
from tests.support import DATA, box, needs_real_data, point, read_layer, spatial_reference, write_layer

EASTS = range(100, 900, 100)
METRES = [(WEST + east, NORTH - 100) for east in EASTS]
SITES = [(point(east, 100), {"class": "barrow"}) for east in EASTS]
ALL_KNOWN = (8, 0, 0)


def in_crs(crs, places=METRES, source=CRS):
    transform = osr.CoordinateTransformation(spatial_reference(source), spatial_reference(crs))
    return [place[:2] for place in transform.TransformPoints(places)]


DEGREES = in_crs("EPSG:4326")


def dms(angle, form="{}°{:02}′{:05.2f}″"):
    minutes, seconds = divmod(round(angle * 3600, 2), 60)
    return form.format(*divmod(int(minutes), 60), seconds)


def detections_at(path, name="barrow"):
    return write_layer(
        path, [(box(east - 2, 98, 4, 4), {"class": name, "confidence": 0.9}) for east in EASTS]
    )


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return detections_at(tmp_path_factory.mktemp("found") / "found.gpkg")


@pytest.fixture
def score(run, found, log):
    def score(reference, **options):
        given = {"INPUT": found, "TOLERANCE": 2, "OUTPUT": "TEMPORARY_OUTPUT", **options}
        results = run("evaluate", log, REFERENCE=reference, **given)
        return results["KNOWN"], results["NEW"], results["MISSED"]

    return score


@pytest.fixture
def table(tmp_path):
    def table(header, rows, encoding="utf-8"):
        (tmp_path / "t.csv").write_text("\n".join([header, *rows]), encoding)
        return tmp_path / "t.csv"

    return table


@pytest.fixture
def on_map(project):
    return lambda source: project.addMapLayer(QgsVectorLayer(str(source), "inventory"))


def shapefile(folder, rows=SITES):
    folder.mkdir()
    gdal.VectorTranslate(
        str(folder / "sites.shp"), str(write_layer(folder / "a.gpkg", rows)), options="-lco ENCODING=UTF-8"
    ).Close()
    return {file.name: file.read_bytes() for file in folder.glob("sites.*")}


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def kml(folders, extra=""):
    def placemarks(places):
        return "".join(
            f"<Placemark><Point><coordinates>{x},{y},0</coordinates></Point></Placemark>" for x, y in places
        )

    body = "".join(f"<Folder><name>{name}</name>{placemarks(places)}</Folder>" for name, places in folders)
    return f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}{extra}</Document></kml>'


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("s.zip", str),
        ("S.ZIP", str.upper),
        ("s.shp.zip", str),
        ("Gräber 1.zip", "export/Hügel/{}".format),
        ("s.shp.zip", "export/{}".format),
    ],
)
def test_a_zipped_shapefile(score, tmp_path, name, member):
    members = {member(file): content for file, content in shapefile(tmp_path / "s").items()}
    others = {"__MACOSX/._sites.shp": "x", "licence.txt": "Free", "about.csv": "field,meaning\nclass,kind\n"}
    assert score(zipped(tmp_path / name, members | others), CLASS_FIELD="class") == ALL_KNOWN


def test_other_files_in_a_zip(score, tmp_path):
    members = {
        "a/s.gpkg": write_layer(tmp_path / "s.gpkg", SITES).read_bytes(),
        "s.kml": kml([("A", DEGREES[:3]), ("B", DEGREES[3:])]),
        "s.csv": "Barrows\nx,y\n" + "".join(f"{x},{y}\n" for x, y in METRES),
    }
    for name, content in members.items():
        assert score(zipped(tmp_path / f"{name[2:]}.zip", {name: content})) == ALL_KNOWN


def test_a_zip_of_several_layers_needs_one_named(score, tmp_path, on_map):
    few = {f"few{name[-4:]}": content for name, content in shapefile(tmp_path / "few", SITES[:2]).items()}
    path = zipped(tmp_path / "two.zip", shapefile(tmp_path / "all") | few)
    with pytest.raises(
        QgsProcessingException, match=r"several layers \(few, sites\).*two.zip\|layername=few"
    ):
        score(path)
    assert score(f"{path}|layername=sites") == ALL_KNOWN
    assert score(on_map(f"/vsizip/{path}/sites.shp")) == ALL_KNOWN


def test_a_zip_without_a_layer(score, tmp_path):
    path = zipped(tmp_path / "s.zip", {"sites.shp": shapefile(tmp_path / "s")["sites.shp"]})
    (tmp_path / "cut.zip").write_bytes(path.read_bytes()[:60])
    for broken in (path, tmp_path / "cut.zip"):
        with pytest.raises(QgsProcessingException, match="holds no layer"):
            score(broken)


def test_zips_serve_every_vector_parameter(run, score, tmp_path, dtm):
    def as_zip(name, rows):
        members = {f"a/{file}": content for file, content in shapefile(tmp_path / name, rows).items()}
        return zipped(tmp_path / f"{name}.zip", members)

    assert score(as_zip("sites", SITES), SURVEYED=as_zip("area", [(box(0, 0, 350, 200), {})])) == (3, 0, 0)
    review = as_zip("review", [(box(1, 1, 4, 4), {"class": "barrow", "verdict": "accepted", "note": "Seen"})])
    assert run("fieldlist", INPUT=review, OUTPUT="TEMPORARY_OUTPUT")["LISTED"] == 1
    run("detect", INPUT=dtm, REVIEWED=review, OUTPUT=tmp_path / "o.gpkg")
    assert [row["note"] for row in read_layer(tmp_path / "o.gpkg") if row["note"]] == ["Seen"]


def test_all_folders_of_a_kml_file_are_one_inventory(score, tmp_path, on_map, log):
    overlay = (
        "<GroundOverlay><Icon><href>map.png</href></Icon><LatLonBox><north>60</north><south>59.9</south>"
        "<east>15.1</east><west>15</west></LatLonBox></GroundOverlay>"
    )
    text = kml([("Empty", []), ("Day", DEGREES[:2]), ("Day", DEGREES[2:5]), ("Later", DEGREES[5:])], overlay)
    (tmp_path / "s.kml").write_text(text)
    for path in (tmp_path / "s.kml", zipped(tmp_path / "s.kmz", {"doc.kml": text})):
        assert score(path) == score(QgsProcessingFeatureSourceDefinition(str(path))) == ALL_KNOWN
        assert score(on_map(path)) == ALL_KNOWN
        assert score(f"{path}|layername=Later") == score(on_map(f"{path}|layername=Later")) == (3, 5, 0)
    assert "give “folder” as the class field" in str(log)


def test_folder_names_serve_as_classes(score, tmp_path):
    (tmp_path / "s.kml").write_text(kml([("Barrow", DEGREES[:6]), ("Kiln", DEGREES[6:])]))
    assert score(tmp_path / "s.kml", CLASS_FIELD="folder") == (6, 2, 2)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("latitude,longitude", lambda x, y: f"{dms(y)}N,{dms(x)}E"),
        ("Lat,Long", lambda x, y: f"{dms(y)}N,{dms(x)}E".replace("′", "'").replace("″", '"')),
        ("Breite;Länge", lambda x, y: f"N {dms(y)};O {dms(x)}".replace(".", ",")),
        ("Coordinates", lambda x, y: f'"{y:.6f}, {x:.6f}"'),
        ("Position", lambda x, y: f"{dms(y)}N {dms(x)}E"),
        ("x,y", lambda x, y: f"{x},{y}"),
        ("x,y", lambda x, y: f"{y},{x}"),
        ("latitude,longitude", lambda x, y: f"{x},{y}"),
    ],
)
def test_degrees_in_a_table(score, table, on_map, header, row):
    path = table(header, [row(x, y) for x, y in DEGREES])
    assert score(path) == score(on_map(path)) == ALL_KNOWN


def test_a_delimited_text_layer_without_shapes(score, table, project):
    path = table("lat;lon", [f"{dms(y)}N;{dms(x)}E" for x, y in DEGREES])
    layer = QgsVectorLayer(f"{path.as_uri()}?delimiter=;&geomType=none", "inventory", "delimitedtext")
    assert score(project.addMapLayer(layer)) == ALL_KNOWN


def test_swapped_eastings_and_northings_are_put_right(score, table, log):
    assert score(table("Eastings,Northings", [f"{x},{y}" for x, y in METRES])) == ALL_KNOWN
    assert "swapped" not in str(log)
    assert score(table("X,Y", [f"{y},{x}" for x, y in METRES])) == ALL_KNOWN
    assert "swapped" in str(log)


def test_only_the_selected_rows_of_a_table(score, table, on_map):
    layer = on_map(table("Eastings,Northings", [f"{x},{y}" for x, y in METRES]))
    layer.selectByIds([1, 2, 3])
    assert score(QgsProcessingFeatureSourceDefinition(layer.id(), True)) == (3, 5, 0)


def test_a_filter_holds_inside_a_zip(score, tmp_path):
    members = {f"a/{file}": content for file, content in shapefile(tmp_path / "s").items()}
    path = str(zipped(tmp_path / "s.zip", members))
    assert score(QgsProcessingFeatureSourceDefinition(path, filterExpression="$id < 3")) == (3, 5, 0)


def test_a_table_in_utf_16_is_named_as_such(score, table):
    with pytest.raises(QgsProcessingException, match="UTF-16"):
        score(table("x,y", [f"{x},{y}" for x, y in METRES], "utf-16"))


def test_the_sheet_that_has_coordinates(score, table, tmp_path):
    def add_sheet(name, header, rows):
        mode = "update" if (tmp_path / "book.xlsx").exists() else None
        gdal.VectorTranslate(
            str(tmp_path / "book.xlsx"), str(table(header, rows)), layerName=name, accessMode=mode
        ).Close()

    add_sheet("Read me", "About,Year", ["Barrows,2026"])
    add_sheet("Sites", "x,y", [f"{x},{y}" for x, y in METRES])
    assert score(tmp_path / "book.xlsx") == ALL_KNOWN
    add_sheet("More", "x,y", ["1,2"])
    with pytest.raises(QgsProcessingException, match="several layers"):
        score(tmp_path / "book.xlsx")


def test_training_labels_from_a_table(run, square, table, tmp_path):
    """Far from the raster, they would be refused for lying beside it."""
    x, y = in_crs("EPSG:4326", [(WEST + 12.5, NORTH - 7.5)])[0]
    with pytest.raises(QgsProcessingException, match="Only one labelled site lies over the raster"):
        labels = table("Latitude,Longitude", [f"{dms(x)},{dms(y)}"])
        run("train", INPUT=[square], LABELS=labels, RADIUS=2, OUTPUT=tmp_path / "m.safetensors")


def test_grid_references(run, score, table, tmp_path, log):
    places = [(410_255, 169_975), (410_555, 169_875), (410_850, 169_750)]
    shapes = [(f"POINT ({x} {y})", {}) for x, y in in_crs(CRS, places, "EPSG:27700")]
    found = write_layer(tmp_path / "found.gpkg", shapes, "EPSG:27700")
    path = table("Name,NGR", ["a,SU 10255 69975", "b,su10556987", "c,SU 108 697"])
    assert score(path, INPUT=found, TOLERANCE=7.5) == (3, 0, 0)
    assert "1 grid reference too coarse to place a site within 7.5 m (row 4)" in str(log)
    run("fieldlist", INPUT=path, OUTPUT=tmp_path / "o.gpx")
    for row in read_layer(tmp_path / "o.gpx"):  # Avebury
        assert row["shape"].GetPoint_2D() == pytest.approx((-1.85, 51.427), abs=0.005)


def classed(path, *odd):
    names = [*odd, *["barrow"] * (len(EASTS) - len(odd))]
    return write_layer(
        path, [(point(east, 100), {"class": name}) for east, name in zip(EASTS, names, strict=True)]
    )


@pytest.mark.parametrize("options", [{}, {"ONLY_CLASS": "barrow"}])
def test_misspelt_classes(score, tmp_path, log, options):
    options = {"CLASS_FIELD": "class", **options}
    assert score(classed(tmp_path / "a.gpkg", "barrow.", "Barrow,", "(barrow)"), **options) == ALL_KNOWN
    assert score(classed(tmp_path / "b.gpkg", "barrow?"), **options)[0] == 7
    assert "“barrow?” (feature 1) beside 7 entries of “barrow”" in str(log)
    with pytest.raises(QgsProcessingException, match=r"“barow” \(feature 1\) beside 7 entries of “barrow”"):
        score(classed(tmp_path / "c.gpkg", "barow"), **options)


def test_the_encoding_that_is_set_on_the_layer(score, table, tmp_path, on_map):
    options = {"INPUT": detections_at(tmp_path / "found.gpkg", "kurhan żółty"), "CLASS_FIELD": "class"}
    members = shapefile(tmp_path / "s", [(wkt, {"class": "kurhan ZOLty"}) for wkt, _ in SITES])
    (tmp_path / "s/sites.dbf").write_bytes(members["sites.dbf"].replace(b"ZOL", "żół".encode("cp1250")))
    (tmp_path / "s/sites.cpg").unlink()
    text = table("Kurhany\nx;y;class", [f"{x};{y};kurhan żółty" for x, y in METRES], "cp1250")
    for path in (tmp_path / "s/sites.shp", text):
        with pytest.raises(QgsProcessingException, match="set its encoding"):
            score(path, **options)
        layer = on_map(f"{path}|layername={path.stem}")
        layer.setProviderEncoding("windows-1250")
        assert score(layer, **options) == score(path, **options) == ALL_KNOWN


@pytest.mark.parametrize("suffix", ["csv", "ods"])
def test_notes_survive_round_trips_through_spreadsheets(run, tmp_path, suffix):
    notes = ["=1+1", "-  2 m high", "'t Hoge Veld", "of:=A1", "@home"]
    rows = [
        (box(10 * number, 0, 4, 4), {"confidence": 0.9, "note": note}) for number, note in enumerate(notes)
    ]
    path = write_layer(tmp_path / "found.gpkg", rows)
    for name in (f"a.{suffix}", f"b.{suffix}", "c.gpkg"):
        path = run("fieldlist", INPUT=path, OUTPUT=tmp_path / name)["OUTPUT"]
    assert sorted(row["note"] for row in read_layer(path)) == sorted(notes)


def test_a_review_in_a_csv_file_loses_its_guards(run, dtm, tmp_path):
    review = write_layer(tmp_path / "r.gpkg", [(box(1, 1, 4, 4), {"verdict": "accepted", "note": "-2 m"})])
    run("detect", INPUT=dtm, REVIEWED=review, OUTPUT=tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert "'-2 m" in [row["note"] for row in csv.DictReader(file)]
    run("detect", INPUT=dtm, REVIEWED=tmp_path / "a.csv", OUTPUT=tmp_path / "b.gpkg")
    assert [row["note"] for row in read_layer(tmp_path / "b.gpkg") if row["note"]] == ["-2 m"]


def test_apostrophes_in_other_tables_were_typed(run, found, table, tmp_path):
    path = table("x,y,remark", [f"{x},{y},'-' on the map" for x, y in METRES])
    run("evaluate", INPUT=found, REFERENCE=path, OUTPUT=tmp_path / "o.gpkg")
    assert {row["remark"] for row in read_layer(tmp_path / "o.gpkg")} == {"'-' on the map"}


@needs_real_data
@pytest.mark.parametrize(
    "name", ["shapefile.zip", "degrees_minutes.csv", "eastings.csv", "folders.kmz", "misspelt.gpkg"]
)
def test_the_uedem_barrows_in_other_forms(score, on_map, name):
    path, options = DATA / "awkward" / name, {"INPUT": DATA / "awkward/clean.gpkg", "TOLERANCE": 1}
    if path.suffix == ".gpkg":
        options["CLASS_FIELD"] = "class"
    assert score(path, **options) == score(on_map(path), **options) == (38, 0, 0)
