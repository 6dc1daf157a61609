"""Finding sites in one raster."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..core.card import ModelCard, read_card
from ..core.errors import UserError
from ..core.grid import Bounds, Window
from ..core.messages import Message
from ..core.patches import Block, Lattice
from ..core.progress import Progress
from ..geo.detections import DetectionStore
from ..geo.outlines import on_map, rectangle
from ..geo.reader import GridReader
from ..geo.result_rasters import ClassRaster, ProbabilityRaster
from ..geo.source import RasterInput
from ..geo.stitching import Piece, Stitcher
from ..geo.vectors import polygons_of
from ..runtime.client import Engine
from ..runtime.pipeline import answers
from ..runtime.warm import warm_engine
from .inputs import area_window, reader_for_card

BUNDLED_MODEL = Path(__file__).parents[1] / "models" / "earthworks.safetensors"
_LEAST_SIDE_CELLS = 8


@dataclass(frozen=True)
class DetectSettings:
    """None takes the whole raster, or the model's own value. `area` is in the raster's CRS."""

    raster: RasterInput
    python: Path
    model: Path = BUNDLED_MODEL
    area: Bounds | None = None
    threshold: float | None = None
    min_area_m2: float | None = None
    device: str = "auto"
    polygons: bool = True
    class_raster: Path | None = None
    probability_raster: Path | None = None


@dataclass(frozen=True)
class DetectResult:
    card: ModelCard
    detections: DetectionStore
    searched_km2: float


@contextmanager
def detect(settings: DetectSettings, progress: Progress) -> Iterator[DetectResult]:
    """The detections can be read until the context ends."""
    card = read_card(settings.model)
    if not card.classes:
        raise UserError(
            f"{settings.model.name} is only pretrained, and knows no sites yet. Give it to “Train a model” "
            "as START_FROM, and detect with the result."
        )
    with (
        TemporaryDirectory(prefix="archaeo-") as folder,
        closing(DetectionStore(Path(folder, "found.sqlite"))) as store,
    ):
        # The engine starts first: it loads PyTorch while the first block is being read.
        with warm_engine(settings.python, progress) as engine:
            engine.send(Message("load", {"model": str(settings.model), "device": settings.device}))
            reader = reader_for_card(settings.raster, card, progress)
            searched_km2 = _Search(settings, card, reader, store, progress).run(engine)
        counts = store.counts()
        found = ", ".join(
            f"{counts.get(index, 0)} {site_class.name}" for index, site_class in enumerate(card.classes)
        )
        progress.info(f"Searched {searched_km2:.4g} km²" + f" and found {found}" * settings.polygons + ".")
        yield DetectResult(card, store, searched_km2)


class _Search:
    def __init__(
        self,
        settings: DetectSettings,
        card: ModelCard,
        reader: GridReader,
        store: DetectionStore,
        progress: Progress,
    ) -> None:
        self._settings, self._card, self._reader, self._store, self._progress = (
            settings,
            card,
            reader,
            store,
            progress,
        )
        self._grid = reader.grid
        self._threshold = card.threshold if settings.threshold is None else settings.threshold
        self._least_m2 = [
            entry.min_area_m2 if settings.min_area_m2 is None else settings.min_area_m2
            for entry in card.classes
        ]
        # Then no polygon is ever dropped, and the class raster need not wait for them.
        self._by_cell = not any(self._least_m2) and not any(entry.compact for entry in card.classes)
        self._lattice = Lattice.on_map(card.patch_size, self._grid)
        self._area = area_window(reader, settings.area, progress)
        if min(self._grid.window.shape) < _LEAST_SIDE_CELLS and not card.input.is_spectral:
            side = _LEAST_SIDE_CELLS * card.cell_size_m
            raise UserError(
                f"{reader.source.name} is under {side:g} m across, too small to show a site. Choose a "
                "larger raster."
            )
        # A mound on the edge of the area is measured whole.
        self._search = self._area.grown(self._lattice.halo).clipped(self._grid.window)
        self._least, self._most = np.inf, -np.inf

    def run(self, engine: Engine) -> float:
        """Returns the square kilometres searched."""
        settings, card, source = self._settings, self._card, self._reader.source
        self._progress.info(
            f"Searching {source.name} in cells of {self._reader.cell_size_m:.3g} m, with the threshold "
            f"{self._threshold:g}."
        )
        with ExitStack() as stack:
            layout = self._grid, self._area, source.crs, card.classes
            classes = probabilities = None
            if settings.class_raster:
                classes = stack.enter_context(closing(ClassRaster(settings.class_raster, *layout)))
            if settings.probability_raster:
                probabilities = stack.enter_context(
                    closing(ProbabilityRaster(settings.probability_raster, *layout))
                )
            stitcher, done, searched_m2 = Stitcher(self._search), 0, 0.0
            blocks = self._lattice.blocks(self._search, card.input.bands + len(card.classes))
            for (core, valid), found in answers(engine, map(self._request, blocks)):
                for piece in stitcher.add(core, found):
                    self._keep(piece)
                if classes:
                    classes.write_block(found.get("class_map", np.uint8(0)), valid, core)
                if probabilities and "probabilities" in found:
                    probabilities.write_block(found["probabilities"], valid, core)
                cell_area = self._cell_area((core.top + core.bottom) / 2, (core.left + core.right) / 2)
                searched_m2 += np.count_nonzero(valid[core.clipped(self._area).within(core)]) * cell_area
                done += core.cells
                self._progress.advance(done / self._search.cells)
            if not searched_m2:
                where = "" if settings.area is None else " in the area"
                raise UserError(
                    f"{source.name} has no data{where}, so nothing was searched. Choose ground that it "
                    "covers."
                )
            if self._least == self._most:
                self._progress.warn(
                    f"Every cell of {source.name} has the same value, so it cannot show a site."
                )
            if classes and not self._by_cell:
                classes.burn(self._store, self._progress)
        return float(searched_m2 / 1e6)

    def _request(self, block: Block) -> tuple[tuple[Window, np.ndarray], Message | None]:
        """Tagged with the block's core and its valid cells."""
        values = self._reader.read(block.source)
        core = values[0][block.core.within(block.source)]
        valid = np.isfinite(core)
        if not valid.any():
            return (block.core, valid), None
        if not self._least < self._most:
            self._least, self._most = min(self._least, np.nanmin(core)), max(self._most, np.nanmax(core))
        settings = self._settings
        wanted = {
            "probabilities": settings.probability_raster is not None,
            "class_map": settings.class_raster is not None and self._by_cell,
            "pieces": settings.polygons or (settings.class_raster is not None and not self._by_cell),
        }
        largest_cell = max(
            self._cell_area(row, block.core.left) for row in (block.view.top, block.view.bottom)
        )
        least = [0.9 * area / largest_cell for area in self._least_m2]
        fields = {"block": asdict(block), "threshold": self._threshold, "least_cells": least, **wanted}
        return (block.core, valid), Message("detect", fields, {"values": values})

    def _keep(self, piece: Piece) -> None:
        self._progress.check()
        site_class = self._card.classes[piece.class_index]
        confidence = round(piece.confidence, 4)
        if confidence < self._threshold:
            return
        column, row = piece.outline.Centroid().GetPoint_2D()
        outline = piece.outline
        if self._area != self._search:
            if not site_class.compact:
                outline = outline.Intersection(rectangle(self._area))
            elif not self._area.holds(row, column):
                return
        cell_area = self._cell_area(row, column)
        for polygon in [outline] if outline is piece.outline else polygons_of(outline):
            area_m2 = round(polygon.GetArea() * cell_area, 6)
            if area_m2 >= self._least_m2[piece.class_index]:
                self._store.add(
                    on_map(polygon, self._grid), piece.class_index, confidence, area_m2, piece.relief
                )

    def _cell_area(self, row: float, column: float) -> float:
        along_x, along_y = self._reader.source.scale.at(*self._grid.position(row, column))
        return self._grid.cell_width * along_x * self._grid.cell_height * along_y
