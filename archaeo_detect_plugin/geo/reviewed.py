"""The objects in a file that someone has reviewed, and finding them again among new detections."""

from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from osgeo import gdal, ogr, osr

from ..core.files import replacing
from ..core.inventory import tidy_class
from ..core.verdicts import NOTE_FIELD, VERDICT_FIELD, verdict_of
from .detections import DetectionStore
from .vectors import bounds_of_shape, polygons_of, repaired

# An outline may grow or shrink with the model. A speck inside a wood is not that wood.
_LEAST_OF_SMALLER, _LEAST_OF_LARGER = 0.5, 0.1


class Reviewed(NamedTuple):
    shape: ogr.Geometry
    class_name: str
    verdict: str
    note: str
    id: str


def reviewed_in(path: Path, layer_name: str = "", crs: osr.SpatialReference | None = None) -> list[Reviewed]:
    """Those with a verdict or a note, in `crs`. A file that is no layer has none."""
    if not path.is_file():
        return []
    try:
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    except RuntimeError:
        return []
    layer = dataset.GetLayerByName(layer_name) if layer_name else dataset.GetLayer(0)
    has_verdicts = layer is not None and layer.FindFieldIndex(VERDICT_FIELD, False) >= 0
    return list(_reviewed(layer, crs)) if has_verdicts else []


def _reviewed(layer: ogr.Layer, crs: osr.SpatialReference | None) -> Iterator[Reviewed]:
    columns = [layer.FindFieldIndex(name, False) for name in ("class", VERDICT_FIELD, NOTE_FIELD, "id")]
    for feature in layer:
        name, verdict, note, site_id = (
            feature.GetFieldAsString(index) if index >= 0 else "" for index in columns
        )
        if (verdict.strip() or note.strip()) and (shape := feature.GetGeometryRef()):
            if crs and shape.GetSpatialReference():
                shape.TransformTo(crs)
            yield Reviewed(
                repaired(shape.ExportToWkb()), tidy_class(name), verdict_of(verdict), note, site_id
            )


def back_up(path: Path, layer_name: str) -> Path:
    """Copy a layer, with all its fields, into a new GeoPackage beside it."""
    names = (path.with_name(f"{path.stem}.reviewed-{number}.gpkg") for number in count(1))
    copy = next(name for name in names if not name.exists())
    with replacing(copy) as draft:
        layers = {"layers": [layer_name]} if layer_name else {}
        gdal.VectorTranslate(
            str(draft),
            str(path),
            geometryType="GEOMETRY" if path.suffix.lower() == ".shp" else None,
            **layers,
        ).FlushCache()
    return copy


def carried_over(
    earlier: Sequence[Reviewed], store: DetectionStore
) -> tuple[dict[str, Reviewed], list[Reviewed]]:
    """Each with the id of the detection that overlaps it best, one to one; and those that none does."""
    pairs = [
        (overlap, -number, found.id)
        for number, entry in enumerate(earlier)
        for found in store.near(bounds_of_shape(entry.shape))
        if (overlap := _overlap(entry.shape, ogr.CreateGeometryFromWkb(found.wkb)))
    ]
    carried: dict[str, Reviewed] = {}
    left = dict(enumerate(earlier))
    for _, number, site_id in sorted(pairs, reverse=True):
        if site_id not in carried and -number in left:
            carried[site_id] = left.pop(-number)
    return carried, list(left.values())


def without_repeats(first: Sequence[Reviewed], second: Sequence[Reviewed]) -> list[Reviewed]:
    """All of the first, and those of the second that are other objects."""
    ids, shapes = {entry.id for entry in first} - {""}, {entry.shape.ExportToWkt() for entry in first}
    return [
        *first,
        *(entry for entry in second if entry.id not in ids and entry.shape.ExportToWkt() not in shapes),
    ]


def _overlap(shape: ogr.Geometry, polygon: ogr.Geometry) -> float:
    """0 if they are different objects."""
    if shape.GetDimension() < 2:
        return float(polygon.Intersects(shape))
    shared = sum(part.GetArea() for part in polygons_of(shape.Intersection(polygon)))
    smaller, larger = sorted((shape.GetArea(), polygon.GetArea()))
    enough = shared > _LEAST_OF_SMALLER * smaller and shared > _LEAST_OF_LARGER * larger
    return shared / (smaller + larger - shared) if enough else 0
