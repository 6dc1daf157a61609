"""Searching blocks. This runs in QGIS, or on a Dask worker that has no QGIS."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...core.requests.detection import DetectInBlock
from ...geo.mosaic.seams import stepped_cells
from ...geo.vector.stitching import traced
from ...runtime.client import Engine
from ...runtime.pipeline import answers
from ..shared.tile_job import Job, MosaicReader, Task
from .block_files import BlockResult


def search_blocks(job: Job, tasks: Iterable[Task], engine: Engine) -> Iterator[BlockResult]:
    search, layout, mosaic = job.search, job.layout, MosaicReader(job)

    def request(task: Task) -> tuple[BlockResult, DetectInBlock | None]:
        block = search.lattice.block(task.core)
        values, failed, causes = mosaic.read(block.source, task.tiles)
        valid = np.isfinite(values[0][task.core.within(block.source)])
        steps = {
            tile.name: stepped_cells(values[0], block.source, task.core, layout.window_of(tile))
            for tile in task.tiles
            if job.card.input.is_terrain
        }
        result = BlockResult(
            traced(task.core, None),
            search.coverage(block, values, causes),
            failed,
            {name: cells for name, cells in steps.items() if cells},
        )
        if not valid.any():
            return result, None
        return result, replace(search.request(block, values), stands_alone=bool(failed))

    engine.send(job.settings.load_request())
    for result, found in answers(engine, map(request, engine.progress.checked(tasks)), search.blocks_ahead):
        yield replace(result, pieces=traced(result.pieces.core, found.pieces if found else None))
