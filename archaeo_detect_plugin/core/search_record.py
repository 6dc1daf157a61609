"""What a run of Detect or Survey searched, how, and what it found. It is kept with the layer.

Stored, it is a zip file: `record.json`, `searched.wkb`, and the detections in numbered parts, so that
they need not all be in memory while they are written.
"""

import io
import json
import math
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from .card import SiteClass

FORMAT_VERSION = 1
_ROWS_IN_A_PART = 5000
# A confidence has four decimals, but may come back from a text format a little changed.
_SAME_CONFIDENCE = 1e-6


class Detected(NamedTuple):
    """An object as the model gave it, before anyone corrected it."""

    class_name: str
    confidence: float
    area_m2: float
    relief_m: float | None
    packed_outline: bytes

    @property
    def wkb(self) -> bytes:
        """A polygon in the record's CRS."""
        return zlib.decompress(self.packed_outline)


def packed(wkb: bytes) -> bytes:
    return zlib.compress(wkb, 1)


def sizes(area_m2: float) -> dict[str, float]:
    """A row's attributes. The diameter is that of a circle with the same area."""
    return {"area_m2": round(area_m2, 6), "diameter_m": round(2 * math.sqrt(area_m2 / math.pi), 2)}


@dataclass(frozen=True)
class SearchRecord:
    """`searched_wkb` is a multipolygon. `classes` carry the least area that was in effect.

    `model_path` is empty for the bundled model, and `model_digest` is the SHA-256 of the model's file.
    `ground` describes the raster or the folder of tiles, and `written_in` is the folder of the output.
    `detections` are this run's own, by their ids in the layer. Those that the layer lacks were deleted.
    `undetected` are earlier runs' detections that someone deleted or worked on, and that this run lacks.
    """

    searched_wkb: bytes
    crs_wkt: str
    threshold: float
    classes: tuple[SiteClass, ...]
    model_path: str
    model_digest: str
    ground: dict[str, Any] | None = None
    written_in: str = ""
    by_example: bool = False  # then no trained model found the detections
    detections: Mapping[str, Detected] = field(default_factory=dict, repr=False)
    undetected: Mapping[str, Detected] = field(default_factory=dict, repr=False)

    def own(self, site_id: object, confidence: object) -> Detected | None:
        """What this run found, for a row with these attributes; None for one added or carried over.

        Copies and split pieces of a row have its id, so they get the same answer.
        """
        detected = self.detections.get(str(site_id))
        try:
            same = detected and abs(float(str(confidence)) - detected.confidence) < _SAME_CONFIDENCE
        except ValueError:
            return None
        return detected if same else None


def write_record(path: Path, record: SearchRecord, detections: Iterable[tuple[str, Detected]]) -> None:
    """`detections` stand in for the record's own, since there may be too many to hold."""
    header = {
        "format_version": FORMAT_VERSION,
        "crs_wkt": record.crs_wkt,
        "threshold": record.threshold,
        "classes": [asdict(entry) for entry in record.classes],
        "model_path": record.model_path,
        "model_digest": record.model_digest,
        "ground": record.ground,
        "written_in": record.written_in,
        "by_example": record.by_example,
    }
    with ZipFile(path, "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("record.json", json.dumps(header))
        archive.writestr("searched.wkb", record.searched_wkb)
        _write_parts(archive, "detections", iter(detections))
        _write_parts(archive, "undetected", iter(record.undetected.items()))


def read_record(stored: bytes) -> SearchRecord | None:
    """None if it is damaged, or of a later format."""
    try:
        with ZipFile(io.BytesIO(stored)) as archive:
            header = json.loads(archive.read("record.json"))
            if header["format_version"] != FORMAT_VERSION:
                return None
            return SearchRecord(
                searched_wkb=archive.read("searched.wkb"),
                crs_wkt=str(header["crs_wkt"]),
                threshold=float(header["threshold"]),
                classes=tuple(SiteClass(**entry) for entry in header["classes"]),
                model_path=str(header["model_path"]),
                model_digest=str(header["model_digest"]),
                ground=dict(header["ground"]) if header["ground"] else None,
                written_in=str(header["written_in"]),
                by_example=bool(header["by_example"]),
                detections=dict(_read_parts(archive, "detections")),
                undetected=dict(_read_parts(archive, "undetected")),
            )
    except (BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError):
        return None


def _write_parts(archive: ZipFile, kind: str, entries: Iterator[tuple[str, Detected]]) -> None:
    """The last part is empty, so that a lost part is noticed."""
    for number in count():
        part = list(islice(entries, _ROWS_IN_A_PART))
        rows = [(site_id, *entry[:-1], len(entry.packed_outline)) for site_id, entry in part]
        archive.writestr(f"{kind}/{number}.json", json.dumps(rows))
        if not part:
            return
        outlines = b"".join(entry.packed_outline for _, entry in part)
        archive.writestr(f"{kind}/{number}.outlines", outlines, ZIP_STORED)


def _read_parts(archive: ZipFile, kind: str) -> Iterator[tuple[str, Detected]]:
    for number in count():
        rows = json.loads(archive.read(f"{kind}/{number}.json"))
        if not rows:
            return
        outlines = io.BytesIO(archive.read(f"{kind}/{number}.outlines"))
        for site_id, class_name, confidence, area_m2, relief_m, length in rows:
            yield site_id, Detected(class_name, float(confidence), area_m2, relief_m, outlines.read(length))
