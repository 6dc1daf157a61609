"""Finding sites in one raster."""

from collections import deque
from collections.abc import Iterable, Iterator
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
from ..geo.source import RasterInput, Source
from ..geo.stitching import Piece, Stitcher
from ..geo.vectors import polygons_of
from ..runtime.client import Engine
from ..runtime.warm import warm_engine
from .inputs import reader_for_model

BUNDLED_MODEL = Path(__file__).parents[1] / "models" / "earthworks.safetensors"
_LEAST_SIDE_CELLS = 8
# 50,000 km² at 0.5 m. Anything larger is a mistake in the CRS or the area.
_MOST_CELLS = 2 * 10**11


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
    with (
        TemporaryDirectory(prefix="archaeo-") as folder,
        closing(DetectionStore(Path(folder, "found.sqlite"))) as store,
    ):
        # The engine starts first: it loads PyTorch while the first block is being read.
        with warm_engine(settings.python, progress) as engine:
            engine.send(Message("load", {"model": str(settings.model), "device": settings.device}))
            reader = reader_for_model(Source(settings.raster), card.input, card.cell_size_m, progress)
            searched_km2 = _Search(settings, card, reader, store, progress).run(engine)
        counts = store.counts()
        found = ", ".join(
            f"{counts.get(index, 0)} {site_class.name}" for index, site_class in enumerate(card.classes)
        )
        progress.info(f"Searched {searched_km2:.4g} km² and found {found}.")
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
        self._lattice = Lattice.on_map(card.patch_size, self._grid)
        self._area = self._area_window()
        # A mound on the edge of the area is measured whole.
        self._search = self._area.grown(self._lattice.halo).clipped(self._grid.window)
        self._least, self._most = np.inf, -np.inf

    def _area_window(self) -> Window:
        name, area = self._reader.source.name, self._settings.area
        window = self._grid.window if area is None else self._grid.covering(area).clipped(self._grid.window)
        if area is not None and not window.cells:
            raise UserError(
                f"The area lies outside {name}. Draw it over the raster, check its CRS, or leave it empty."
            )
        if area is not None and 2 * window.cells < min(
            self._grid.covering(area).cells, self._grid.window.cells
        ):
            self._progress.warn(f"Most of the area lies outside {name}. Its order is xmin,xmax,ymin,ymax.")
        if min(self._grid.window.shape) < _LEAST_SIDE_CELLS:
            side = _LEAST_SIDE_CELLS * self._card.cell_size_m
            raise UserError(
                f"{name} is under {side:g} m across, too small to show a site. Choose a larger raster."
            )
        if window.cells > _MOST_CELLS:
            raise UserError(
                f"{name} covers more than {_MOST_CELLS:,} of the model's cells. Check its CRS, or set an "
                "area."
            )
        return window

    def run(self, engine: Engine) -> float:
        """Returns the square kilometres searched."""
        settings, card, source = self._settings, self._card, self._reader.source
        self._progress.info(
            f"Searching {source.name} in cells of {card.cell_size_m:.3g} m, with the threshold "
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
            for core, valid, found in self._results(engine, blocks):
                for piece in stitcher.add(core, found):
                    self._keep(piece)
                if classes:
                    classes.write_block(valid, core)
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
            if classes:
                classes.burn(self._store, self._progress)
        return float(searched_m2 / 1e6)

    def _results(
        self, engine: Engine, blocks: Iterable[Block]
    ) -> Iterator[tuple[Window, np.ndarray, dict[str, np.ndarray]]]:
        """Each block's core, its valid cells and the engine's arrays. One block is read ahead."""
        waiting: deque[tuple[Window, np.ndarray]] = deque()

        def oldest() -> tuple[Window, np.ndarray, dict[str, np.ndarray]]:
            core, valid = waiting.popleft()
            if not valid.any():
                return core, valid, {}
            while (reply := engine.receive()).kind == "loaded":
                self._progress.info(f"Running on {reply.fields['device']}.")
            return core, valid, reply.arrays

        for block in blocks:
            waiting.append((block.core, self._submit(engine, block)))
            if len(waiting) > 1:
                yield oldest()
        yield oldest()

    def _submit(self, engine: Engine, block: Block) -> np.ndarray:
        values = self._reader.read(block.source)
        core = values[0][block.core.within(block.source)]
        valid = np.isfinite(core)
        if valid.any():
            if not self._least < self._most:
                self._least, self._most = min(self._least, np.nanmin(core)), max(self._most, np.nanmax(core))
            wanted = self._settings.probability_raster is not None
            fields = {"block": asdict(block), "threshold": self._threshold, "probabilities": wanted}
            engine.send(Message("detect", fields, {"values": values}))
        return valid

    def _keep(self, piece: Piece) -> None:
        self._progress.check()
        site_class = self._card.classes[piece.class_index]
        confidence = round(piece.confidence, 4)
        if confidence < self._threshold:
            return
        least = site_class.min_area_m2 if self._settings.min_area_m2 is None else self._settings.min_area_m2
        column, row = piece.outline.Centroid().GetPoint_2D()
        outline = piece.outline if piece.outline.IsValid() else piece.outline.MakeValid()
        if self._area != self._search:
            if not site_class.compact:
                outline = outline.Intersection(rectangle(self._area))
            elif not self._area.holds(row, column):
                return
        cell_area = self._cell_area(row, column)
        for polygon in polygons_of(outline):
            area_m2 = round(polygon.GetArea() * cell_area, 6)
            if area_m2 >= least:
                self._store.add(
                    on_map(polygon, self._grid), piece.class_index, confidence, area_m2, piece.relief
                )

    def _cell_area(self, row: float, column: float) -> float:
        along_x, along_y = self._reader.source.scale.at(*self._grid.position(row, column))
        return self._grid.cell_width * along_x * self._grid.cell_height * along_y
