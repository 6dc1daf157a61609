import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.tables.columns import read_table

FORMS = [
    "{d}°{m}′{s:.2f}″{h}",
    "{d}°{m:02}'{s:05.2f}\"{h}",
    "{d}º {m}’ {s:.2f}’’ {h}",
    "{d}˚{m}´{s:.2f}” {h}",
    "{h} {d}° {m}' {s:.2f}''",
    "{h}{d} {m:02} {s:05.2f}",
    "{d} {m} {s:.2f} {h}",
    "{d}:{m}:{s:.2f}{h}",
    "{d}-{m}-{s:.2f}{h}",
    "{d}d{m}m{s:.2f}s{h}",
    "{d} deg {m}' {s:.2f}\" {h}",
    "{sign}{d}°{m}'{s:.2f}\"",
    "{sign}{d}d{m}m{s:.2f}s",
    "{h}{d}° {minutes:.5f}'",
    "{h} {d} {minutes:.5f}",
    "{d}°{minutes:.5f}′{h}",
    "{degrees:.7f}° {h}",
    "{degrees:.7f}{h}",
    "{sign}{degrees:.7f}°",
]
angles = st.tuples(st.integers(-89 * 360_000, 89 * 360_000), st.integers(-179 * 360_000, 179 * 360_000))


def typed(hundredths, letters, form, mark):
    size = abs(hundredths)
    d, rest = divmod(size, 360_000)
    parts = {"d": d, "m": rest // 6000, "s": rest % 6000 / 100, "minutes": rest / 6000}
    sign, letter = ("-", letters[1]) if hundredths < 0 else ("", letters[0])
    return form.format(**parts, degrees=size / 360_000, h=letter, sign=sign).replace(".", mark)


def place(header, *cells):
    table = read_table([header, cells], "t")
    return pytest.approx(table.rows[0][1:3], abs=1e-6), table.crs


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=15)
@given(angles, st.sampled_from(".,"), st.sampled_from([" ", ", ", ";", " / "]))
def test_degrees_in_two_columns_or_one(form, angle, mark, between):
    latitude, longitude = typed(angle[0], "NS", form, mark), typed(angle[1], "EW", form, mark)
    expected = (angle[1] / 360_000, angle[0] / 360_000), "EPSG:4326"
    assert place(["lat", "lon"], latitude, longitude) == expected
    assert place(["coordinates"], latitude + between + longitude) == expected


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        (["lat", "lon"], ["6°30′E", "51°15′N"], (6.5, 51.25)),
        (["x", "y"], ["6.5 W", "51.25 N"], (-6.5, 51.25)),
        (["lat", "lon"], ["151.2", "-33.9"], (151.2, -33.9)),
        (["Latitude (°N)", "Longitude (°W)"], ["51.25", "6.5"], (-6.5, 51.25)),
        (["Latitude N", "Longitude W"], ["51.25", "6.5"], (-6.5, 51.25)),
        (["Breitengrad", "Längengrad"], ["51,25 N", "6,5 O"], (6.5, 51.25)),
        (["Latitud", "Longitud"], ["42°15' Norte", "8°30' Oeste"], (-8.5, 42.25)),
        (["lat", "lon"], ["51\ufffd15'N", "6\ufffd30'E"], (6.5, 51.25)),
        (["Lon/Lat"], ["6.5,51.25"], (6.5, 51.25)),
        (["Koordinaten"], ["(51,25 6,5)"], (6.5, 51.25)),
        (["GPS"], ["51°15′N6°30′E"], (6.5, 51.25)),
        (["geometry"], ["POINT (6.5 51.25)"], (6.5, 51.25)),
    ],
)
def test_axes_and_hemispheres(header, cells, expected):
    assert place(header, *cells) == (expected, "EPSG:4326")


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (["lon", "lat"], ["316666.5", "5729419"]),
        (["E", "N"], ["316666.5 mE", "5729419 mN"]),
        (["XY"], ["316666,5; 5729419"]),
        (["Position"], ["N 5729419 E 316666.5"]),
        (["Länge", "Breite", "Rechts", "Hoch"], ["12.5", "11", "316666.5", "5729419"]),
        (["X_UTM", "Y_GK", "Y_UTM"], ["316666.5", "1", "5729419"]),
    ],
)
def test_metres(header, cells):
    assert place(header, *cells) == ((316666.5, 5729419), "")


@pytest.mark.parametrize(
    "titles",
    [
        "Eastings,Northings",
        "EASTING_M,NORTHING_M",
        "OS Easting,OS Northing",
        "X-Koordinate,Y-Koordinate",
        "POINT_X,POINT_Y",
        "Coordonnée X,Coordonnée Y",
        "Coordenada X,Coordenada Y",
        "X_L93,Y_L93",
        "UTM32_E,UTM32_N",
        "Ostwert,Nordwert",
        "Øst,Nord",
        "Este,Norte",
        "x-coördinaat,y-coördinaat",
        "Longitudine,Latitudine",
        "Long.,Lat.",
        "lon_dd,lat_dd",
        "decimalLongitude,decimalLatitude",
        "Longitude WGS84,Latitude WGS84",
        "geogr. Länge,geogr. Breite",
        "Długość geograficzna,Szerokość geograficzna",
        "Zeměpisná délka,Zeměpisná šířka",
        "Lengtegraad,Breedtegraad",
        "Долгота,Широта",
        "Longitudes [°],Latitudes [°]",
    ],
)
def test_titles(titles):
    x, y = titles.split(",")
    assert read_table([["name", y, x], ["a", "51.25", "6.5"]], "t").rows[0][1:3] == (6.5, 51.25)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["lat", "lon"], ["42°N", "8°O"]], "row 2, column lon.*east in German.*west in Spanish"),
        ([["lat", "lon"], ["42°75′N", "8°E"]], "row 2, column lat.*up to 60"),
        ([["lat", "lon"], ["42°N", "8°N"]], "both latitudes or both longitudes"),
        ([["lat", "lon"], ["42.1", "8.1"], ["421", "8.1"], ["42.2", "8.1"]], "row 3.*latitude 421"),
        ([["lat_deg", "lat_min", "lon_deg", "lon_min"], ["42", "1.5", "8", "2"]], "columns of their own"),
        ([["Länge", "Breite"], ["12.5", "11"]], "no filled columns"),
        ([["Koordinate 1"], ["316666,5"]], "no filled columns"),
        ([["NGR"], ["SU 102 699"], ["SU 102 6997"]], "row 3.*not a grid reference"),
        ([["NGR"], ["SU 102 699"], ["O 007 727"]], "row 3.*another grid"),
    ],
)
def test_refusals(rows, cause):
    with pytest.raises(UserError, match=cause):
        read_table(rows, "t")


@given(
    st.sampled_from(
        [("SV", 0, 0), ("SU", 4, 1), ("TG", 6, 3), ("NN", 2, 7), ("HU", 4, 11), ("OV", 5, 5), ("O", 3, 2)]
    ),
    st.tuples(st.integers(0, 99_999), st.integers(0, 99_999)),
    st.integers(2, 5),
    st.sampled_from(["{} {} {}", "{}{}{}", "{} {}{}", "{}{} {}"]),
)
def test_a_grid_reference_is_the_middle_of_its_square(square, offsets, figures, form):
    letters, *corner = square
    text = form.format(letters, *(f"{offset:05}"[:figures] for offset in offsets))
    table = read_table([["Site locations"], ["Grid ref."], [text]], "t")
    width = table.squares_m[3]
    assert (width, table.crs) == (10 ** (5 - figures), "EPSG:27700" if len(letters) == 2 else "EPSG:29903")
    middle = [
        100_000 * at + offset // width * width + width / 2 for at, offset in zip(corner, offsets, strict=True)
    ]
    assert list(table.rows[0][1:3]) == middle


def test_rows_of_units_and_totals_among_degrees():
    rows = [["lat", "lon"], ["°N", "°E"], ["51.5", "6.5"], ["51.25", "6.25"], ["102.75", "12.75"]]
    table = read_table(rows, "t")
    assert ([row[1:3] for row in table.rows], table.unplaced) == ([(6.5, 51.5), (6.25, 51.25)], [2, 5])


def test_compass_points_in_the_rows_are_no_header():
    rows = [["NGR", "faces", "slopes"], ["SU 1025 6997", "East", "North"], ["SU 1025 6998", "West", "South"]]
    assert read_table(rows, "t").rows[0][1:3] == (410_255, 169_975)


def test_stray_rows():
    rows = [[500_000 + 100 * number, 6_650_000] for number in range(6)]
    table = read_table([["x", "y"], *rows, [6_650_000, 500_250], [0, 0]], "t")
    assert (table.rows[-1][1:3], table.swapped, table.unplaced) == ((500_250, 6_650_000), [8], [9])
