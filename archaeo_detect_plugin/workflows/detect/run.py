"""Finding sites in one raster."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...core.card import ModelCard
from ...core.errors import UserError
from ...core.grid import Bounds, Window
from ...core.patches import Block
from ...core.progress import Progress
from ...core.requests.detection import BlockDetections, DetectInBlock
from ...geo.raster.coverage import FLAT, SEARCHED
from ...geo.raster.reader import GridReader
from ...geo.raster.result_rasters import ClassRaster, ProbabilityRaster
from ...geo.raster.source import RasterInput, Source
from ...geo.vector.detections import DetectionStore, scratch_store
from ...geo.vector.stitching import BlockPieces, traced
from ...runtime.client import Engine
from ...runtime.pipeline import answers
from ...runtime.warm import warm_engine
from ..shared.inputs import area_window, reader_for_card
from ..shared.search import CoverageLog, Found, Search, SearchSettings
from ..shared.unfit import refuse_mostly_unfit, report_unsearched

_LEAST_SIDE_CELLS = 8


@dataclass(frozen=True)
class DetectSettings(SearchSettings):
    """`area` is in the raster's CRS."""

    raster: RasterInput
    python: Path
    area: Bounds | None = None
    polygons: bool = True
    class_raster: Path | None = None
    probability_raster: Path | None = None


@contextmanager
def detect(settings: DetectSettings, progress: Progress) -> Iterator[Found]:
    """The detections can be read until the context ends."""
    card = settings.card()
    with scratch_store() as store:
        # The engine starts first: it loads PyTorch while the first block is being read.
        with warm_engine(settings.python, progress) as engine:
            engine.send(settings.load_request())
            reader = reader_for_card(Source(settings.raster), card, progress)
            search = _RasterSearch(settings, card, reader, progress)
            found = Found(
                card, store, search.run(engine, store), search.coverage.regions, reader.source.scale
            )
        summary = f" and found {found.summary()}" if settings.polygons else ""
        progress.info(f"Searched {found.searched_km2:.4g} km²{summary}.")
        report_unsearched(search.coverage.areas_m2, progress)
        yield found


class _RasterSearch:
    def __init__(
        self, settings: DetectSettings, card: ModelCard, reader: GridReader, progress: Progress
    ) -> None:
        self._settings, self._reader, self._progress = settings, reader, progress
        self._area, whole = area_window(reader, settings.area, progress), reader.grid.window
        self._search = Search(
            settings,
            card,
            reader.grid,
            reader.source.scale,
            whole,
            None if self._area == whole else self._area,
        )
        # Then no polygon is ever dropped, and the class raster need not wait for them.
        self._by_cell = not any(self._search.rule.min_areas_m2) and not any(
            entry.compact for entry in card.classes
        )
        if min(whole.shape) < _LEAST_SIDE_CELLS and not card.input.is_spectral:
            side = _LEAST_SIDE_CELLS * card.cell_size_m
            raise UserError(
                f"{reader.source.name} is under {side:g} m across, too small to show a site. Choose a "
                "larger raster."
            )
        self._least, self._most = np.inf, -np.inf
        self.coverage = CoverageLog(self._search)

    def run(self, engine: Engine, store: DetectionStore) -> float:
        """Returns the square kilometres searched."""
        settings, search, source = self._settings, self._search, self._reader.source
        self._progress.info(
            f"Searching {source.name} in cells of {self._reader.cell_size_m:.3g} m, with the threshold "
            f"{search.rule.threshold:g}."
        )
        with ExitStack() as stack:
            layout = search.grid, self._area, source.crs, search.card.classes
            classes = probabilities = None
            if settings.class_raster:
                classes = stack.enter_context(closing(ClassRaster(settings.class_raster, *layout)))
            if settings.probability_raster:
                probabilities = stack.enter_context(
                    closing(ProbabilityRaster(settings.probability_raster, *layout))
                )
            search.collect(self._pieces(engine, classes, probabilities), store, self._progress)
            refuse_mostly_unfit(self._reader, self.coverage.areas_m2)
            if not self.coverage.areas_m2[SEARCHED] + self.coverage.areas_m2[FLAT]:
                where = "" if settings.area is None else " in the area"
                raise UserError(
                    f"{source.name} has no data{where}, so nothing was searched. Choose an area that it "
                    "covers."
                )
            if self._least == self._most:
                self._progress.warn(
                    f"Every cell of {source.name} has the same value, so it cannot show a site."
                )
            if classes and not self._by_cell:
                classes.burn(store, self._progress)
        return self.coverage.searched_km2

    def _pieces(
        self, engine: Engine, classes: ClassRaster | None, probabilities: ProbabilityRaster | None
    ) -> Iterator[BlockPieces]:
        search, done = self._search, 0
        cells = sum(block.core.cells for block in self._blocks())
        requests = map(self._request, self._blocks())
        for (core, valid), reply in answers(engine, requests, search.blocks_ahead):
            found = reply or BlockDetections()
            yield traced(core, found.pieces)
            if classes:
                classes.write_block(np.uint8(0) if found.class_map is None else found.class_map, valid, core)
            if probabilities and found.probabilities is not None:
                probabilities.write_block(found.probabilities, valid, core)
            done += core.cells
            self._progress.advance(done / cells)

    def _blocks(self) -> Iterator[Block]:
        search = self._search
        for block in self._progress.checked(search.lattice.blocks(search.window, search.planes)):
            if self._reader.may_hold_data(block.core):
                yield block

    def _request(self, block: Block) -> tuple[tuple[Window, np.ndarray], DetectInBlock | None]:
        """Tagged with the block's core and its valid cells."""
        values, causes = self._reader.read_with_causes(block.source)
        self.coverage.add(self._search.coverage(block, values, causes))
        core = values[0][block.core.within(block.source)]
        valid = np.isfinite(core)
        if not valid.any():
            return (block.core, valid), None
        if not self._least < self._most:
            self._least, self._most = min(self._least, np.nanmin(core)), max(self._most, np.nanmax(core))
        settings = self._settings
        return (block.core, valid), replace(
            self._search.request(block, values),
            wants_probabilities=settings.probability_raster is not None,
            wants_class_map=settings.class_raster is not None and self._by_cell,
            wants_pieces=settings.polygons or (settings.class_raster is not None and not self._by_cell),
        )
