"""Detections on the map, kept on disk so that memory does not grow with their number."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from osgeo import ogr

from ...core.grid import Bounds
from ...core.system.scratch import scratch_folder


class Detection(NamedTuple):
    wkb: bytes
    class_index: int
    confidence: float
    area_m2: float
    relief_m: float | None
    id: str


class DetectionStore:
    """A scratch file. It is thrown away after a crash, so it needs no journal."""

    def __init__(self, path: Path) -> None:
        self._tallest = 0.0  # bounds how far a search goes through the index
        self._database = sqlite3.connect(path)
        self._database.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            "CREATE TABLE found (west, east, south, north, wkb, class_index, confidence, area, relief, id);"
            "CREATE INDEX by_north ON found (north, south, west, east);"
        )

    def close(self) -> None:
        self._database.close()

    def add(
        self,
        polygon: ogr.Geometry,
        class_index: int,
        confidence: float,
        area_m2: float,
        relief_m: float,
        id: str,
    ) -> None:
        """SQLite stores a relief of NaN as NULL."""
        box = polygon.GetEnvelope()
        row = (
            *box,
            bytes(polygon.ExportToWkb()),
            class_index,
            confidence,
            area_m2,
            relief_m,
            id,
        )
        self._tallest = max(self._tallest, box[3] - box[2])
        self._database.execute("INSERT INTO found VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def counts(self) -> dict[int, int]:
        return dict(self._database.execute("SELECT class_index, COUNT(*) FROM found GROUP BY class_index"))

    def __iter__(self) -> Iterator[Detection]:
        query = "SELECT wkb, class_index, confidence, area, relief, id FROM found"
        with closing(self._database.execute(query)) as rows:
            yield from map(Detection._make, rows)

    def best_first(self) -> Iterator[Detection]:
        query = (
            "SELECT wkb, class_index, confidence, area, relief, id FROM found "
            "ORDER BY confidence DESC, north DESC, west, id"
        )
        with closing(self._database.execute(query)) as rows:
            yield from map(Detection._make, rows)

    def near(self, bounds: Bounds) -> list[Detection]:
        """Everything whose box touches the bounds."""
        query = (
            "SELECT wkb, class_index, confidence, area, relief, id FROM found "
            "WHERE east >= ?1 AND north BETWEEN ?2 AND ?4 + ?5 AND west <= ?3 AND south <= ?4"
        )
        return list(map(Detection._make, self._database.execute(query, (*bounds, 2 * self._tallest))))


@contextmanager
def scratch_store() -> Iterator[DetectionStore]:
    with (
        scratch_folder() as folder,
        closing(DetectionStore(folder / "found.sqlite")) as store,
    ):
        yield store
