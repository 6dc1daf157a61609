"""Made-up ground with oblong bunkers, which the bundled model does not know, among mounds and craters.

It lies where four blocks of a search meet. Places are in metres east and south of its north-west corner.
"""

import math

import numpy as np

from archaeo_detect_plugin.core.grid import Window
from tests import landscape, support
from tests.landscape import CELL, Site
from tests.tiles import SHIFT, write_tile

RADIUS, LENGTH, WIDTH, HEIGHT = 7, 16, 8, 1.5
ON_THE_SEAM = 80, 112
# Each with its angle in degrees.
BUNKERS = {
    (30, 30): 0,
    (80, 28): 0,
    (130, 32): 10,
    (32, 75): 90,
    (135, 80): 45,
    ON_THE_SEAM: 120,
    (35, 140): 160,
    (140, 138): 70,
}
EXAMPLES, OTHERS = list(BUNKERS)[:3], list(BUNKERS)[3:]
MOUNDS = [(55, 55), (105, 58), (165, 55), (55, 105)]
CRATERS = [(80, 72), (110, 105), (165, 110), (90, 145)]
SHAPE = 336, 384


def heights():
    round_ones = [Site("barrow", *place, RADIUS, 0.8) for place in MOUNDS]
    round_ones += [Site("bomb_crater", *place, RADIUS - 1, HEIGHT) for place in CRATERS]
    ground = landscape.heights(tuple(round_ones), *SHAPE)
    south, east = (np.indices(SHAPE) + 0.5) * CELL
    for (x, y), degrees in BUNKERS.items():
        turned = (east - x + 1j * (south - y)) * np.exp(-1j * math.radians(degrees))
        inside = np.minimum(LENGTH / 2 - abs(turned.real), WIDTH / 2 - abs(turned.imag))
        ground += HEIGHT * np.clip(inside + 0.5, 0, 1)
    return ground


def write(path, values, **options):
    return write_tile(path, values, Window(0, 0, *values.shape[-2:]), **options)


def position(east, south):
    """In the landscape's CRS."""
    return landscape.WEST + SHIFT[0] + east, landscape.NORTH + SHIFT[1] - south


def point(place):
    return "POINT ({} {})".format(*position(*place))


def write_points(path, places=EXAMPLES, crs=landscape.CRS, **places_by_class):
    """Of the class bunker, and of any others that are named."""
    classes = {"bunker": places, **places_by_class}
    rows = [(point(place), {"class": name}) for name, own in classes.items() for place in own]
    return support.write_layer(path, rows, crs)


def nearest(row, crs=None):
    """The place of the feature that a detection lies on, or None."""
    east, south = support.place(row, crs)
    centre = east - SHIFT[0], south + SHIFT[1]
    near = (place for place in (*BUNKERS, *MOUNDS, *CRATERS) if math.dist(place, centre) < RADIUS / 2)
    return next(near, None)


def places(source, crs=None):
    """Of a layer's detections, best first."""
    return [nearest(row, crs) for row in support.read_layer(source)]
