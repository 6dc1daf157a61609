import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import ogr

from archaeo_detect_plugin.geo.vector.dissolved import BUFFERED_POINTS, ROUGHLY_ROUND, lobes_of, parts_of
from archaeo_detect_plugin.geo.vector.hits import Footprint, centroid, point, possible_hits
from archaeo_detect_plugin.geo.vector.shapes import union

quick = settings(max_examples=40, deadline=None, derandomize=True)
places = st.tuples(st.integers(0, 60), st.integers(0, 60))


def line(*corners):
    return ogr.CreateGeometryFromWkt(f"LINESTRING ({', '.join(f'{x} {y}' for x, y in corners)})")


def wall(*corners):
    return line(*corners).Buffer(0.5, 2)


def disc(x, y, radius):
    return point(x, y).Buffer(radius, 8)


def ring(x, y, radius):
    return disc(x, y, radius).Difference(disc(x, y, radius - 2))


def hits(found, known, tolerance=2):
    return possible_hits([Footprint(found)], [Footprint(known)], tolerance) != [[]]


CORNER = (0, 60), (0, 0), (60, 0)
paths = st.lists(places, min_size=2, max_size=4, unique=True)
shapes = st.one_of(
    places.map(lambda place: point(*place)),
    paths.map(lambda corners: line(*corners)),
    paths.map(lambda corners: wall(*corners)),
    st.builds(lambda place, radius: disc(*place, radius), places, st.integers(1, 20)),
    st.builds(lambda place, radius: ring(*place, radius), places, st.integers(3, 20)),
)


@quick
@given(shapes)
def test_every_shape_hits_itself(shape):
    assert hits(shape, shape, 0.001)


@quick
@given(st.lists(shapes, max_size=5), st.lists(shapes, max_size=5), st.integers(1, 15))
def test_the_index_finds_what_pairs_alone_do(found, known, tolerance):
    options = possible_hits(list(map(Footprint, found)), list(map(Footprint, known)), tolerance)
    assert [sorted(index for _, index in nearby) for nearby in options] == [
        [index for index, site in enumerate(known) if hits(shape, site, tolerance)] for shape in found
    ]


@pytest.mark.parametrize(
    ("found", "known", "expected"),
    [
        (wall((0, 0.2), (50, 50.2)), wall((0, 0), (50, 50)), True),
        (wall((0, 3), (50, 53)), wall((0, 0), (50, 50)), False),
        (wall((0, 50), (50, 0)), wall((0, 0), (50, 50)), False),
        (disc(0, 0, 3), ring(0, 0, 20), False),
        (ring(0, 0, 10), ring(0, 0, 20), False),
        (disc(20, 20, 3), wall(*CORNER), False),
        (disc(0, 30, 3), line(*CORNER).Buffer(8), True),
        (wall(*CORNER), disc(15, 15, 5), False),
        (wall(*CORNER), line(*CORNER), True),
        (line(*CORNER), wall(*CORNER), True),
        (wall((0, 0), (40, 0)), line(*CORNER), True),
        (wall((30, -20), (30, 20)), line(*CORNER), False),
        (wall(*CORNER), point(55, 1), True),
        (wall(*CORNER), point(40, 40), False),
        (ring(0, 0, 20), point(0, 0), True),
        (disc(0, 0, 10), point(9, 0), False),
    ],
)
def test_long_shapes_must_lie_together(found, known, expected):
    assert hits(found, known) == expected


@quick
@given(
    st.lists(st.tuples(st.floats(6, 9), st.floats(-0.7, 0.7)), min_size=1, max_size=5), st.floats(0.7, 0.95)
)
def test_buffered_points_that_were_dissolved_come_apart(steps, spacing):
    circles = [(0.0, 0.0, 7.0)]
    for radius, angle in steps:
        x, y, last = circles[-1]
        apart = spacing * (last + radius)
        circles.append((x + apart * math.cos(angle), y + apart * math.sin(angle), radius))
    dissolved = union(disc(*circle) for circle in circles)
    lobes = lobes_of(dissolved, BUFFERED_POINTS)
    assert sorted(map(centroid, lobes)) == [pytest.approx(circle[:2], abs=1) for circle in circles]
    assert sum(lobe.GetArea() for lobe in lobes) == pytest.approx(dissolved.GetArea(), rel=0.01)


@pytest.mark.parametrize("likeness", [BUFFERED_POINTS, ROUGHLY_ROUND])
@pytest.mark.parametrize(
    "shape",
    [
        wall(*CORNER),
        line(*CORNER).Buffer(15),
        ring(0, 0, 20),
        disc(0, 0, 10).Difference(disc(0, 0, 3)),
        union([disc(0, 0, 3), wall((0, 0), (90, 0)), disc(90, 0, 3)]),
    ],
)
def test_other_outlines_stay_whole(shape, likeness):
    assert lobes_of(shape, likeness) == [shape]


@pytest.mark.parametrize(
    ("wkt", "areas"),
    [
        ("MULTIPOLYGON (((0 0, 4 0, 4 4, 0 4, 0 0)), ((4 0, 6 0, 6 4, 4 4, 4 0)))", [16, 8]),
        ("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))", [8]),
    ],
)
def test_repairs_neither_join_sites_nor_part_them(wkt, areas):
    assert [part.GetArea() for part in parts_of(ogr.CreateGeometryFromWkt(wkt).ExportToWkb())] == areas
