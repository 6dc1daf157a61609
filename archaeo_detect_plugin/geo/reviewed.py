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
    """Those with a verdict or a note, and those that were drawn by hand, in `crs`."""
    found = []
    for feature, said in _touched(path, layer_name):
        if shape := feature.GetGeometryRef():
            if crs and shape.GetSpatialReference():
                shape.TransformTo(crs)
            found.append(Reviewed(repaired(shape.ExportToWkb()), *said))
    return found


def holds_handwork(path: Path, layer_name: str, fields: Sequence[str]) -> bool:
    """Whether replacing it with a layer of these fields would lose what someone has added to a result."""
    if any(_touched(path, layer_name)):
        return True
    layer, _dataset = _layer(path, layer_name)
    # A shapefile cuts names, and some formats add columns of their own.
    names = {field.GetName().lower()[:10] for field in layer.schema} if layer else set()
    extra = names - {
        name.lower()[:10] for name in (*fields, "relief_m", VERDICT_FIELD, NOTE_FIELD, "wkt", "gml_id")
    }
    return path.suffix.lower() != ".kml" and "confidence" in names and "status" not in names and bool(extra)


def _layer(path: Path, layer_name: str) -> tuple[ogr.Layer | None, gdal.Dataset | None]:
    """A layer lives only as long as its dataset. A file that is no layer has none."""
    try:
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    except RuntimeError:
        return None, None
    return dataset.GetLayerByName(layer_name) if layer_name else dataset.GetLayer(0), dataset


def _touched(path: Path, layer_name: str) -> Iterator[tuple[ogr.Feature, tuple[str, str, str, str]]]:
    layer, _dataset = _layer(path, layer_name)
    if layer is None:
        return
    names = "class", VERDICT_FIELD, NOTE_FIELD, "id", "confidence", "status"
    columns = {name: layer.FindFieldIndex(name, False) for name in names}
    # After archaeo:evaluate, a note may be the inventory's, and a missed site has no confidence.
    detections = columns["confidence"] >= 0 > columns["status"]
    for feature in layer if detections or columns[VERDICT_FIELD] >= 0 else ():
        name, verdict, note, site_id, confidence, _ = (
            feature.GetFieldAsString(index) if index >= 0 else "" for index in columns.values()
        )
        if verdict.strip() or note.strip() or (detections and not confidence):
            yield feature, (tidy_class(name), verdict_of(verdict), note, site_id)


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


def merged(older: Sequence[Reviewed], newer: Sequence[Reviewed]) -> tuple[list[Reviewed], list[str]]:
    """One entry for each object, and the ids of those on which the two disagree. The newer verdict counts."""

    def key(entry: Reviewed) -> str:
        return entry.id or entry.shape.ExportToWkt()

    # A copy of a feature has its id too, so only the first with an id can be matched.
    entries, conflicts = list(older), []
    places = {key(entry): index for index, entry in reversed(list(enumerate(older)))}
    for new in newer:
        if (index := places.pop(key(new), None)) is None:
            entries.append(new)
            continue
        old = entries[index]
        if old.verdict and new.verdict and old.verdict != new.verdict:
            conflicts.append(new.id)
        note = (
            new.note
            if old.note in new.note
            else old.note
            if new.note in old.note
            else f"{old.note}; {new.note}"
        )
        shape = new.shape if new.shape.GetDimension() == 2 else old.shape
        entries[index] = (new if new.verdict else old)._replace(shape=shape, note=note)
    return entries, conflicts


def _overlap(shape: ogr.Geometry, polygon: ogr.Geometry) -> float:
    """0 if they are different objects."""
    if shape.GetDimension() < 2:
        return float(polygon.Intersects(shape))
    shared = sum(part.GetArea() for part in polygons_of(shape.Intersection(polygon)))
    smaller, larger = sorted((shape.GetArea(), polygon.GetArea()))
    enough = shared > _LEAST_OF_SMALLER * smaller and shared > _LEAST_OF_LARGER * larger
    return shared / (smaller + larger - shared) if enough else 0
