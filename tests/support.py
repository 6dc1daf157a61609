"""Small inputs with known answers."""

import json
import os
import struct
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from osgeo import gdal, ogr, osr
from qgis.core import QgsProcessingFeedback
from qgis.PyQt.QtCore import QCoreApplication

from archaeo_detect_plugin.core.card import CARD_KEY, InputRecipe, ModelCard, SiteClass
from tests import landscape
from tests.engine_forks.client import SERVER

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_real_data = pytest.mark.skipif(
    not DATA.is_dir(), reason="the real data sets are not beside the checkout"
)


class Log(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.lines = []

    def pushInfo(self, text):
        self.lines.append(text)

    pushWarning = pushInfo

    def reportError(self, text, fatal=False):
        self.lines.append(text)

    def __str__(self):
        return "\n".join(self.lines)


def engine_python():
    return Path(os.environ["ARCHAEO_PYTHON"])


def engines():
    return [child for child in psutil.Process().children(recursive=True) if _is_engine(child)]


def _is_engine(process):
    try:
        command = process.cmdline()
        # A fork has the command line of its server, which is a child of ours.
        is_fork = str(SERVER) in command and process.ppid() != os.getpid()
        return process.status() != "zombie" and (is_fork or "launch.py" in " ".join(command))
    except psutil.NoSuchProcess:
        return False


def write_safetensors(path, weights, card_text):
    header, offset = {"__metadata__": {CARD_KEY: card_text}}, 0
    for name, array in weights.items():
        header[name] = {
            "dtype": "F32",
            "shape": array.shape,
            "data_offsets": [offset, offset + 4 * array.size],
        }
        offset += 4 * array.size
    text = json.dumps(header).encode()
    path.write_bytes(
        struct.pack("<Q", len(text))
        + text
        + b"".join(array.astype("<f4").tobytes() for array in weights.values())
    )
    return path


def colour_model(path, patch_size=64, names=("mound", "vegetation")):
    """A SimpleNet set by hand: red is the first class, compact, and green the second, extended.

    It is exact for shapes on even rows and columns.
    """
    classes = SiteClass(names[0], "#ff0000", True), SiteClass(names[1], "#00ff00", False)
    card = ModelCard(
        "simplenet", None, patch_size, 0.5, InputRecipe("imagery", (0, 0, 0), (255, 255, 255)), classes
    )
    first, second, head = np.zeros((32, 3, 5, 5)), np.zeros((32, 32, 4, 4)), np.zeros((3, 32, 1, 1))
    for band in (0, 1):
        first[band, band, 2, 2], second[band, band, 1:3, 1:3], head[band + 1, band] = 1, 1, 20
    weights = {
        "0.weight": first,
        "0.bias": np.zeros(32),
        "3.weight": second,
        "3.bias": np.zeros(32),
        "4.weight": head,
        "4.bias": np.array([10.0, 0, 0]),
    }
    return write_safetensors(path, weights, card.to_json())


def dark_picture(rows, columns):
    return np.random.default_rng(0).integers(1, 30, (3, rows, columns), np.uint8)


def disc(picture, band, row, column, radius, value=255):
    rows, columns = np.ogrid[: picture.shape[1], : picture.shape[2]]
    picture[band][np.hypot(rows + 0.5 - row, columns + 0.5 - column) <= radius] = value


def read_layer(source):
    """Each feature's attributes, with its geometry under `shape`."""
    path, _, name = str(source).partition("|layername=")
    with gdal.OpenEx(path, gdal.OF_VECTOR) as dataset:
        layer = dataset.GetLayerByName(name) if name else dataset.GetLayer(0)
        return [
            {**row.items(), "shape": row.GetGeometryRef() and row.GetGeometryRef().Clone()} for row in layer
        ]


def spatial_reference(text):
    crs = osr.SpatialReference()
    crs.SetFromUserInput(text)
    crs.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return crs


def write_layer(path, rows, crs=landscape.CRS, name=None):
    """Rows are a WKT in the landscape's CRS and a dict of attributes. A named layer joins the file."""
    kinds = {str: ogr.OFTString, int: ogr.OFTInteger, float: ogr.OFTReal}
    with (
        ogr.Open(str(path), 1)
        if name and path.exists()
        else ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as dataset
    ):
        shapes = [ogr.CreateGeometryFromWkt(wkt, spatial_reference(landscape.CRS)) for wkt, _ in rows]
        types = {shape.GetGeometryType() for shape in shapes}
        layer = dataset.CreateLayer(
            name or path.stem, spatial_reference(crs), types.pop() if len(types) == 1 else ogr.wkbUnknown
        )
        for field, kind in {
            key: type(value) for _, row in rows for key, value in row.items() if value is not None
        }.items():
            layer.CreateField(ogr.FieldDefn(field, kinds[kind]))
        for shape, (_, attributes) in zip(shapes, rows, strict=True):
            feature = ogr.Feature(layer.GetLayerDefn())
            shape.TransformTo(spatial_reference(crs))
            feature.SetGeometry(shape)
            for field, value in attributes.items():
                if value is not None:
                    feature[field] = value
            layer.CreateFeature(feature)
    return path


def point(east, south):
    return f"POINT ({landscape.WEST + east} {landscape.NORTH - south})"


def box(east, south, width, height):
    corners = [
        (east, south),
        (east + width, south),
        (east + width, south + height),
        (east, south + height),
        (east, south),
    ]
    return f"POLYGON (({', '.join(f'{landscape.WEST + x} {landscape.NORTH - y}' for x, y in corners)}))"


def place(row, crs=None):
    """A feature's centre in metres east and south of the landscape's corner."""
    centre = row["shape"].Centroid()
    if crs:
        centre.Transform(
            osr.CoordinateTransformation(spatial_reference(crs), spatial_reference(landscape.CRS))
        )
    return centre.GetX() - landscape.WEST, landscape.NORTH - centre.GetY()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        QCoreApplication.processEvents()
        time.sleep(0.01)


def edit_layer(path, changes):
    """`changes` gives text attributes by row number. Missing fields are added."""
    with ogr.Open(str(path), 1) as dataset:
        layer = dataset.GetLayer(0)
        for name in dict.fromkeys(name for values in changes.values() for name in values):
            if layer.FindFieldIndex(name, True) < 0:
                layer.CreateField(ogr.FieldDefn(name))
        for number, row in enumerate(list(layer)):
            for name, value in changes.get(number, {}).items():
                row[name] = value
            layer.SetFeature(row)
    return path
