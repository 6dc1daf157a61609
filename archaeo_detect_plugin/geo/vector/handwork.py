"""What someone has done to a layer of detections since the run that wrote it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from osgeo import gdal, ogr, osr

from ...core.inventory import tidy_class
from ...core.search_record import Detected, SearchRecord, packed, sizes
from ...core.tables.formulas import unguarded
from ...core.verdicts import ACCEPTED, NOTE_FIELD, PRIORITY_FIELD, VERDICT_FIELD, are_priorities, verdict_of
from ..raster.source import parse_crs
from .files.record_files import fitting_record, stored_records
from .reviewed import Reviewed, merged, shared_area
from .shapes import repaired

_MEASURES = ("area_m2", "diameter_m", "relief_m")
_COLUMNS = ("class", VERDICT_FIELD, NOTE_FIELD, "id", "confidence", *_MEASURES)
# Text formats round coordinates and measures. The first two are about 5 mm.
_SAME_PLACE_M, _SAME_PLACE_DEGREES, _SAME_MEASURE = 0.005, 5e-8, 0.011


class Row(NamedTuple):
    """A feature, with its attributes as text, and the `measures` that it has. Its shape may be empty."""

    shape: ogr.Geometry
    class_name: str
    verdict: str
    note: str
    id: str
    confidence: str
    measures: Mapping[str, str]


@dataclass
class Handwork:
    """`deleted` holds detections by their ids, and `standing` the middles of those that were left alone."""

    reviewed: list[Reviewed] = field(default_factory=list)
    deleted: dict[str, Detected] = field(default_factory=dict)
    standing: dict[str, tuple[float, float]] = field(default_factory=dict)
    is_worked_on: bool = False


def handwork_in(
    path: Path, layer_name: str, crs: osr.SpatialReference | None, new_run: Callable[[], SearchRecord]
) -> Handwork:
    """In `crs`. For a layer without a record, the new run shows what the model gave for the same rows."""
    names = _field_names(path, layer_name)
    if not _are_detections(names):
        return said_in(_rows(path, layer_name, crs) if VERDICT_FIELD in names else [])
    record = _record(path, layer_name)
    return handwork_of(_rows(path, layer_name, crs), record or new_run(), crs, is_whole=record is not None)


def would_lose_handwork(path: Path, layer_name: str, draft: Path, fields: Sequence[str]) -> bool:
    """Whether replacing a layer by a draft with these fields might lose what someone has done to it."""
    names = _field_names(path, layer_name)
    if not _are_detections(names):
        has_verdicts = VERDICT_FIELD in names and said_in(_rows(path, layer_name, None)).is_worked_on
        return has_verdicts or ("rank" in names and _has_own_fields(path, names, fields))
    if _has_own_fields(path, names, fields):
        return True
    if record := _record(path, layer_name):
        crs = parse_crs(record.crs_wkt)
        return handwork_of(_rows(path, layer_name, crs), record, crs, is_whole=True).is_worked_on
    return _contents(path, layer_name) != _contents(draft, "")


def said_in(rows: Iterable[Row]) -> Handwork:
    """The verdicts and notes alone, as in a field list."""
    said = [row for row in rows if row.verdict or row.note.strip()]
    return Handwork([_reviewed(row) for row in said if not row.shape.IsEmpty()], is_worked_on=bool(said))


def handwork_of(
    rows: Iterable[Row], record: SearchRecord, crs: osr.SpatialReference | None, is_whole: bool
) -> Handwork:
    """`rows` are in `crs`. Only if they are the whole layer does a missing row mean a deleted one."""
    work, into_crs = Handwork(), _transformer(parse_crs(record.crs_wkt), crs)
    tolerance = _SAME_PLACE_DEGREES if crs and crs.IsGeographic() else _SAME_PLACE_M

    def in_crs(detected: Detected) -> Detected:
        return detected._replace(packed_outline=packed(bytes(into_crs(detected.wkb).ExportToWkb())))

    present: set[str] = set()
    changed = defaultdict(list)
    for row in rows:
        detected = record.own(row.id, row.confidence)
        if row.shape.IsEmpty():
            work.is_worked_on = True
        elif detected:
            work.is_worked_on |= row.id in present or not _same_measures(row, detected)
            present.add(row.id)
            original = into_crs(detected.wkb)
            reshaped = not _same_outline(row.shape, original, tolerance)
            renamed = row.class_name != tidy_class(detected.class_name)
            if reshaped or renamed or row.verdict or row.note.strip():
                changed[row.id].append(_reviewed(row, reshaped, renamed, in_crs(detected)))
            else:
                west, east, south, north = original.GetEnvelope()
                work.standing[row.id] = (west + east) / 2, (south + north) / 2
        elif row.id in record.undetected:
            present.add(row.id)
            changed[row.id].append(_reviewed(row, True, True, in_crs(record.undetected[row.id])))
        elif is_whole or not row.confidence:
            work.reviewed.append(_reviewed(row, reshaped=True, renamed=True))
        else:
            work.reviewed += said_in([row]).reviewed
    # Detections first, so that they are paired with their like in another review.
    work.reviewed[:0] = _one_for_each_detection(changed, work.standing)
    if is_whole:
        earlier = {**record.undetected, **record.detections}
        work.deleted = {
            site_id: in_crs(entry) for site_id, entry in earlier.items() if site_id not in present
        }
    work.is_worked_on |= bool(work.reviewed or work.deleted.keys() & record.detections.keys())
    return work


def combined(older: Handwork, newer: Handwork) -> tuple[Handwork, list[str]]:
    """With the ids of the objects on whose verdicts they disagree. The newer verdict counts."""
    reviewed, conflicts = merged(older.reviewed, newer.reviewed)
    deleted, standing = older.deleted | newer.deleted, older.standing | newer.standing
    standing = {site_id: middle for site_id, middle in standing.items() if site_id not in deleted}
    return Handwork(reviewed, deleted, standing, older.is_worked_on or newer.is_worked_on), conflicts


def _reviewed(
    row: Row, reshaped: bool = False, renamed: bool = False, detected_as: Detected | None = None
) -> Reviewed:
    """An accepted object keeps the outline and the class under which it was accepted."""
    shape, accepted = repaired(row.shape.ExportToWkb()), row.verdict == ACCEPTED
    said = row.class_name, row.verdict, row.note, row.id
    return Reviewed(shape, *said, reshaped or accepted, renamed or accepted, detected_as)


def _one_for_each_detection(
    changed: Mapping[str, list[Reviewed]], standing: Container[str]
) -> Iterator[Reviewed]:
    """One row stands for a detection. Its copies, and the other pieces of a split, stand alone."""
    for site_id, entries in changed.items():
        if len(entries) > 1:
            entries.sort(key=lambda entry: -shared_area(entry.shape, entry.known_by))
        for number, entry in enumerate(entries):
            yield entry._replace(detected_as=None) if number or site_id in standing else entry


def _same_outline(shape: ogr.Geometry, original: ogr.Geometry, tolerance: float) -> bool:
    """Formats turn rings round and round their numbers, so the vertices cannot be compared in order."""
    if shape.ExportToWkb() == original.ExportToWkb():
        return True
    if shape.GetDimension() < 2:
        return False
    lengths = ((*outline.GetEnvelope(), outline.Boundary().Length()) for outline in (shape, original))
    return (
        all(abs(first - second) <= tolerance for first, second in zip(*lengths, strict=True))
        and abs(shape.GetArea() - original.GetArea()) <= (40 * tolerance) ** 2
    )


def _same_measures(row: Row, detected: Detected) -> bool:
    expected = {**sizes(detected.area_m2), "relief_m": detected.relief_m}
    return all(_same_measure(text, expected[name]) for name, text in row.measures.items())


def _same_measure(text: str, expected: float | None) -> bool:
    try:
        return not text if expected is None else abs(float(text) - expected) <= _SAME_MEASURE
    except ValueError:
        return False


def _transformer(
    source: osr.SpatialReference | None, target: osr.SpatialReference | None
) -> Callable[[bytes], ogr.Geometry]:
    """Where either has no CRS, or no way leads from one to the other, coordinates are taken as they are."""
    if source is None or target is None or source.IsSame(target):
        return ogr.CreateGeometryFromWkb
    try:
        transformation = osr.CoordinateTransformation(source, target)
    except RuntimeError:
        return ogr.CreateGeometryFromWkb

    def transformed(wkb: bytes) -> ogr.Geometry:
        shape = ogr.CreateGeometryFromWkb(wkb)
        # GeoJSON cannot name every CRS, and then passes for degrees.
        if not source.IsGeographic() or max(map(abs, shape.GetEnvelope())) <= 360:
            shape.Transform(transformation)
        return shape

    return transformed


def _are_detections(names: set[str]) -> bool:
    """A field list has a rank. After archaeo:evaluate, a note may be the inventory's."""
    return "confidence" in names and not names & {"rank", "status"}


def _has_own_fields(path: Path, names: set[str], fields: Sequence[str]) -> bool:
    # A shapefile cuts names, and some formats add columns of their own.
    usual = {name.lower()[:10] for name in (*fields, *_COLUMNS, "wkt", "gml_id")}
    return path.suffix.lower() != ".kml" and any(name[:10] not in usual for name in names)


def _layer(path: Path, layer_name: str) -> tuple[ogr.Layer | None, gdal.Dataset | None]:
    """A layer lives only as long as its dataset. A file that is no layer has none."""
    try:
        dataset = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    except RuntimeError:
        return None, None
    return dataset.GetLayerByName(layer_name) if layer_name else dataset.GetLayer(0), dataset


def _field_names(path: Path, layer_name: str) -> set[str]:
    """Without the priority that a ranking wrote, which is nobody's work."""
    layer, _dataset = _layer(path, layer_name)
    if layer is None:
        return set()
    names = {column.GetName().lower() for column in layer.schema}
    if PRIORITY_FIELD in names and are_priorities(feature.GetField(PRIORITY_FIELD) for feature in layer):
        names.remove(PRIORITY_FIELD)
    return names


def _record(path: Path, layer_name: str) -> SearchRecord | None:
    rows = ((row.id, row.confidence) for row in _rows(path, layer_name, None))
    return fitting_record(stored_records(path, layer_name), rows)


def _contents(path: Path, layer_name: str) -> Counter[int]:
    return Counter(
        hash((bytes(row.shape.ExportToWkb()), *row[1:-1], *row.measures.values()))
        for row in _rows(path, layer_name, None)
    )


def _rows(path: Path, layer_name: str, crs: osr.SpatialReference | None) -> Iterator[Row]:
    layer, _dataset = _layer(path, layer_name)
    if layer is None:
        return
    columns = {name: layer.FindFieldIndex(name, True) for name in _COLUMNS}
    columns = {name: index for name, index in columns.items() if index >= 0}
    into_crs, suffix = _transformer(layer.GetSpatialRef(), crs), path.suffix
    for feature in layer:
        texts = {name: feature.GetFieldAsString(index) for name, index in columns.items()}
        class_name, verdict, note, site_id = (unguarded(texts.get(name, ""), suffix) for name in _COLUMNS[:4])
        shape = feature.GetGeometryRef()
        yield Row(
            ogr.Geometry(ogr.wkbPolygon) if shape is None else into_crs(shape.ExportToWkb()),
            tidy_class(class_name),
            verdict_of(verdict),
            note,
            site_id,
            texts.get("confidence", ""),
            {name: texts[name] for name in _MEASURES if name in texts},
        )
