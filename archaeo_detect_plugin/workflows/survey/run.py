"""A survey from start to end: plan it, search what is not yet stored, and join the blocks."""

import time
from collections import Counter, defaultdict
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import groupby
from pathlib import Path

from osgeo import ogr

from ...core.errors import Cancelled, UserError
from ...core.inventory import listed
from ...core.progress import Progress
from ...geo.raster.coverage import FLAT, SEARCHED, SQUARE_CELLS, STATUSES, UNREADABLE, regions
from ...geo.vector.detections import scratch_store
from ...geo.vector.shapes import bounds_of_shape
from ...geo.vector.stitching import BlockPieces
from ...runtime.warm import warm_engine
from ..shared.search import Covered, Found, SearchSettings
from ..shared.tile_folder import TileFolder
from ..shared.tile_job import Job, Task
from ..shared.tile_plan import Plan, plan_tiles
from ..shared.unfit import report_unsearched, unfit_area, why_mostly_unfit
from .block_files import packed
from .cluster import on_cluster
from .searching import search_blocks
from .work_folder import Blocks, WorkFolder

# Going down stripes of this many blocks, the tiles and patches of the row above are still at hand.
_STRIPE_BLOCKS = 8
_FIRST_ESTIMATE_BLOCKS, _ESTIMATE_EVERY_S = 3, 120
_LEAST_SHARE_WORTH_KEEPING = 0.1


@dataclass(frozen=True)
class SurveySettings:
    """`python` is the engine's. With a `scheduler` it may be None, and workers use their own."""

    region: TileFolder
    search: SearchSettings
    work_folder: Path
    python: Path | None
    scheduler: str = ""


class Surveyed:
    """`problems` gives the reason for each file that could not be read. `areas_m2` are by status."""

    def __init__(self, plan: Plan, blocks: Blocks) -> None:
        self._plan, self._blocks = plan, blocks
        self.crs_wkt = plan.job.layout.crs_wkt
        self.problems = dict(plan.unplaced)
        self.stepped: Counter[str] = Counter()
        self.areas_m2: dict[int, float] = defaultdict(float)

    @property
    def why_mostly_unfit(self) -> str:
        return why_mostly_unfit("the terrain", self.areas_m2)

    def pieces(self, progress: Progress) -> Iterator[BlockPieces]:
        for task in progress.checked(self._plan.tasks):
            result = self._blocks.result(task)
            self.problems |= result.problems
            self.stepped.update(result.stepped)
            for status, area in result.coverage.areas_m2.items():
                self.areas_m2[status] += area
            yield result.pieces

    def regions(self) -> Iterator[tuple[int, ogr.Geometry]]:
        job = self._plan.job
        blocks = (self._blocks.result(task).coverage[:2] for task in self._plan.tasks)
        return regions(blocks, job.area or job.extent, job.layout.grid)

    def coverage(self) -> Iterator[Covered]:
        layout = self._plan.job.layout
        failed = {
            tile.name: layout.window_of(tile)
            for task in self._plan.tasks
            for tile in task.tiles
            if tile.name in self.problems
        }
        for status, shape in self.regions():
            row = Covered.of(status, shape, layout.scale)
            if status == UNREADABLE:
                inner = layout.grid.covering(bounds_of_shape(shape)).grown(-SQUARE_CELLS // 2)
                names = sorted(name for name, window in failed.items() if window.clipped(inner).cells)
                row = row._replace(tiles=", ".join(names), reason=self.problems[names[0]] if names else "")
            yield row
        for name, reason in self._plan.unplaced.items():
            yield Covered(None, STATUSES[UNREADABLE - 1], None, name, reason)


@contextmanager
def survey(settings: SurveySettings, progress: Progress) -> Iterator[tuple[Found, Surveyed]]:
    """The results can be read until the context ends."""
    card, work = settings.search.card(), WorkFolder(settings.work_folder)
    with_kept_model = replace(settings.search, model=work.keep_model(settings.search.model))
    plan = plan_tiles(settings.region, with_kept_model, card, work.header, progress)
    search, blocks = plan.job.search, Blocks(work, plan.job)
    waiting = [task for task in progress.checked(plan.tasks) if not blocks.is_done(task)]
    if waiting and blocks.has_other_versions():
        progress.info(
            "The work folder holds results from another version of Archaeo Detect. Those areas are searched "
            "again."
        )
    progress.info(
        f"The area is divided into squares. Squares still to be searched: {len(waiting):,} of "
        f"{len(plan.tasks):,}, with the threshold {search.rule.threshold:g}. Finished squares are kept in "
        f"{settings.work_folder}."
    )
    try:
        _search_all(plan, waiting, blocks, settings, progress)
    except Cancelled:
        raise Cancelled("Run it again with the same work folder to continue.") from None
    with scratch_store() as store:
        surveyed = Surveyed(plan, blocks)
        search.collect(surveyed.pieces(progress), store, progress)
        areas = surveyed.areas_m2
        found = Found(search.card, store, areas[SEARCHED] / 1e6, surveyed.regions, search.scale)
        # Where a good part is fit, its results are written before the run fails.
        if areas[SEARCHED] < _LEAST_SHARE_WORTH_KEEPING * unfit_area(areas):
            raise UserError(surveyed.why_mostly_unfit)
        if areas[SEARCHED] + areas[FLAT] == 0 and not surveyed.problems:
            raise UserError(
                "The tiles have no data there, so nothing was searched. Choose an area that they cover."
            )
        progress.info(f"Searched {found.searched_km2:,.6g} km² and found {found.summary()}.")
        report_unsearched(areas, progress)
        if stepped := [name for name, _ in surveyed.stepped.most_common()]:
            progress.warn(
                f"The heights jump along the edges of {listed(stepped)}. Check that these tiles have the "
                "same height unit and datum as the others. Otherwise sites on or near them are missed."
            )
        for name in sorted(surveyed.problems.keys() - plan.unplaced.keys()):
            progress.warn(f"{name} could not be searched. {surveyed.problems[name]}")
        yield found, surveyed


def _search_all(
    plan: Plan, waiting: Sequence[Task], blocks: Blocks, settings: SurveySettings, progress: Progress
) -> None:
    if not waiting:
        return
    job = plan.job
    stripe = _STRIPE_BLOCKS * job.search.lattice.core_side(job.search.planes)

    def row_of(task: Task) -> tuple[int, int]:
        return (task.core.left - plan.tasks[0].core.left) // stripe, task.core.top

    rows = [list(row) for _, row in groupby(sorted(waiting, key=row_of), row_of)]
    finished = (
        on_cluster(settings.scheduler, job, rows, settings.python, progress)
        if settings.scheduler or not settings.python
        else _here(job, [task for row in rows for task in row], settings.python, progress)
    )
    clock = _Clock(len(waiting), progress)
    with closing(finished):
        for done, (task, data) in enumerate(finished, 1):
            blocks.store(task, data)
            progress.advance(1 - (len(waiting) - done) / len(plan.tasks))
            clock.tick(done)


def _here(
    job: Job, tasks: Sequence[Task], python: Path, progress: Progress
) -> Generator[tuple[Task, bytes], None, None]:
    with warm_engine(python, progress) as engine:
        yield from zip(tasks, map(packed, search_blocks(job, tasks, engine)), strict=True)


class _Clock:
    """Tells the time left: soon after the start, and then ever less often."""

    def __init__(self, total: int, progress: Progress) -> None:
        self._total, self._progress = total, progress
        self._first = self._next = 0.0

    def tick(self, done: int) -> None:
        now = time.monotonic()
        if done == 1:  # it also waited for the engine to start
            self._first = now
        elif min(_FIRST_ESTIMATE_BLOCKS, self._total - 1) <= done < self._total and now >= self._next:
            left = timedelta(seconds=round((now - self._first) / (done - 1) * (self._total - done)))
            self._progress.info(f"Searched {done:,} of {self._total:,} squares, with about {left} left.")
            self._next = now + min(_ESTIMATE_EVERY_S, 10 + 2 * (now - self._first))
