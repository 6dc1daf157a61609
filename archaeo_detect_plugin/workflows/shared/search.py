"""What is the same in a search of one raster and of many: the requests, and which objects are kept."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import ogr

from ...core.card import ModelCard, read_card
from ...core.errors import UserError
from ...core.grid import Grid, Window
from ...core.inventory import place_id
from ...core.neighbourhoods import enlarged
from ...core.patches import Block, Lattice
from ...core.progress import Progress
from ...core.reporting import AREA_DIGITS, CONFIDENCE_DIGITS, ReportingRule
from ...core.requests.detection import DetectInBlock, LoadModel
from ...geo.metres import GroundScale
from ...geo.raster.coverage import FLAT, SEARCHED, SQUARE_CELLS, STATUSES, UNFIT, Cause, regions, statuses
from ...geo.vector.detections import DetectionStore
from ...geo.vector.outlines import first_corner, rectangle, rings_of, rings_on_map
from ...geo.vector.shapes import polygons_of, union
from ...geo.vector.stitching import BlockPieces, Piece, stitched
from .unfit import REASONS

BUNDLED_MODEL = Path(__file__).parents[2] / "models" / "earthworks.safetensors"


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    """None takes the model's own value."""

    model: Path = BUNDLED_MODEL
    threshold: float | None = None
    min_area_m2: float | None = None
    device: str = "auto"

    def card(self) -> ModelCard:
        card = read_card(self.model)
        if not card.classes:
            raise UserError(
                f"{self.model.name} is only pretrained, and cannot find sites yet. Give it to “Train a "
                "model” as the model to fine-tune (START_FROM), and search with the result."
            )
        return card

    def load_request(self) -> LoadModel:
        return LoadModel(self.model, self.device)


class Covered(NamedTuple):
    """A row of the coverage. `wkb` is None for a file whose ground is unknown."""

    wkb: bytes | None
    status: str
    area_km2: float | None
    tiles: str = ""
    reason: str = ""

    @classmethod
    def of(cls, status: int, shape: ogr.Geometry, scale: GroundScale) -> "Covered":
        west, east, south, north = shape.GetEnvelope()
        along_x, along_y = scale.at((west + east) / 2, (south + north) / 2)
        km2 = round(shape.GetArea() * along_x * along_y / 1e6, 6)
        reason = f"It {REASONS[status]}." if status in REASONS else ""
        return cls(bytes(shape.ExportToWkb()), STATUSES[status - 1], km2, reason=reason)


class BlockCoverage(NamedTuple):
    """A status for each square of `window`, and the square metres inside the area for each status."""

    window: Window
    squares: np.ndarray
    areas_m2: dict[int, float]


@dataclass(frozen=True)
class Found:
    """`regions` gives each status of the coverage with its shapes."""

    card: ModelCard
    detections: DetectionStore
    searched_km2: float
    regions: Callable[[], Iterable[tuple[int, ogr.Geometry]]]
    scale: GroundScale

    def coverage(self) -> Iterator[Covered]:
        return (Covered.of(status, shape, self.scale) for status, shape in self.regions())

    def searched_ground(self) -> ogr.Geometry:
        """A multipolygon in the result's CRS, to within a square of the coverage."""
        shapes = (shape for status, shape in self.regions() if status == SEARCHED)
        return ogr.ForceToMultiPolygon(union(shapes))

    def summary(self) -> str:
        counts = self.detections.counts()
        return ", ".join(
            f"{counts.get(index, 0)} {entry.name}" for index, entry in enumerate(self.card.classes)
        )


@dataclass(frozen=True)
class Search:
    """`extent` is the cells that may hold data, and `area` those that were asked for, if not all."""

    settings: SearchSettings
    card: ModelCard
    grid: Grid
    scale: GroundScale
    extent: Window
    area: Window | None

    @cached_property
    def rule(self) -> ReportingRule:
        return ReportingRule.of(self.card, self.settings.threshold, self.settings.min_area_m2)

    @cached_property
    def lattice(self) -> Lattice:
        return replace(
            Lattice.on_map(self.card.patch_size, self.grid, self.extent), by_cell=self.card.input.is_spectral
        )

    @property
    def planes(self) -> int:
        return self.card.input.bands + len(self.card.classes)

    @property
    def blocks_ahead(self) -> int:
        """Ragged areas take so long to outline that the engine would wait. Each block costs memory."""
        return 1 if self.card.input.is_spectral or all(entry.compact for entry in self.card.classes) else 2

    @property
    def window(self) -> Window:
        """The cells to search. A mound on the edge of the area is measured whole."""
        return self.area.grown(self.lattice.halo).clipped(self.extent) if self.area else self.extent

    def request(self, block: Block, values: np.ndarray) -> DetectInBlock:
        """For the pieces of objects."""
        largest_cell = max(
            self.cell_area(row, block.core.left) for row in (block.view.top, block.view.bottom)
        )
        # A little under the rule's own, since the size of a cell on the ground is known only roughly here.
        least_cells = [0.9 * area / largest_cell for area in self.rule.min_areas_m2]
        return DetectInBlock(block, values, self.rule.threshold, least_cells, wants_pieces=True)

    def coverage(self, block: Block, values: np.ndarray, causes: Iterable[Cause]) -> BlockCoverage:
        """`values` covers the block's source."""
        core = block.core
        # Squares start at the corner of the whole core, wherever the raster or the area ends.
        whole = next(self.lattice.cores(core, self.planes))
        window = replace(
            core,
            top=core.top - (core.top - whole.top) % SQUARE_CELLS,
            left=core.left - (core.left - whole.left) % SQUARE_CELLS,
        )
        squares = statuses(values, block.source, window, self.card.input.is_terrain, causes)
        counted = core.clipped(self.area or core)
        valid = np.isfinite(values[0][counted.within(block.source)])
        cells = {SEARCHED: np.count_nonzero(valid)}
        for status in (FLAT, *UNFIT):
            if (squares == status).any():
                inside = enlarged(squares == status, SQUARE_CELLS)[counted.within(window)]
                cells[status] = np.count_nonzero(inside & (valid if status == FLAT else ~valid))
        cells[SEARCHED] -= cells.get(FLAT, 0)
        cell_area = self.cell_area((core.top + core.bottom) / 2, (core.left + core.right) / 2)
        return BlockCoverage(
            window, squares, {status: float(count * cell_area) for status, count in cells.items()}
        )

    def cell_area(self, row: float, column: float) -> float:
        along_x, along_y = self.scale.at(*self.grid.position(row, column))
        return self.grid.cell_width * along_x * self.grid.cell_height * along_y

    def collect(self, blocks: Iterable[BlockPieces], store: DetectionStore, progress: Progress) -> None:
        """Blocks come row by row."""
        for piece in progress.checked(stitched(blocks)):
            if self.rule.is_confident(piece.confidence):
                self._store(piece, store)

    def _store(self, piece: Piece, store: DetectionStore) -> None:
        left, right, top, bottom = piece.outline.GetEnvelope()
        cell_area = self.cell_area((top + bottom) / 2, (left + right) / 2)
        confidence = round(piece.confidence, CONFIDENCE_DIGITS)
        first_row, first_column = self.grid.on_map
        for polygon in self._parts_in_area(piece):
            area_m2 = round(polygon.GetArea() * cell_area, AREA_DIGITS)
            if self.rule.is_large_enough(piece.class_index, area_m2):
                rings = rings_of(polygon)
                row, column = first_corner(rings[0])
                name = place_id(first_row + row, first_column + column)
                on_map = rings_on_map(rings, self.grid)
                store.add(on_map, piece.class_index, confidence, area_m2, piece.relief, name)

    def _parts_in_area(self, piece: Piece) -> list[ogr.Geometry]:
        """A compact object counts whole if its centre is inside. Any other is cut at the edge."""
        if self.area is None:
            return [piece.outline]
        if self.card.classes[piece.class_index].compact:
            column, row = piece.outline.Centroid().GetPoint_2D()
            return [piece.outline] if self.area.holds(row, column) else []
        return polygons_of(piece.outline.Intersection(rectangle(self.area)))


class CoverageLog:
    """The coverage of a search, gathered block by block. `areas_m2` are by status."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.areas_m2: dict[int, float] = defaultdict(float)
        # Packed, a block's statuses take a few dozen bytes.
        self._squares: list[tuple[Window, int, bytes]] = []

    @property
    def searched_km2(self) -> float:
        return self.areas_m2[SEARCHED] / 1e6

    def add(self, block: BlockCoverage) -> None:
        self._squares.append((block.window, len(block.squares), zlib.compress(block.squares.tobytes(), 1)))
        for status, area in block.areas_m2.items():
            self.areas_m2[status] += area

    def regions(self) -> Iterator[tuple[int, ogr.Geometry]]:
        row_by_row = sorted(self._squares, key=lambda entry: (entry[0].top, entry[0].left))
        blocks = (
            (window, np.frombuffer(zlib.decompress(packed), np.uint8).reshape(rows, -1))
            for window, rows, packed in row_by_row
        )
        return regions(blocks, self._search.area or self._search.extent, self._search.grid)
