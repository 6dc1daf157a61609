"""What a Dask worker does with a row of blocks."""

import os
import sys
import threading
from pathlib import Path

from ...core.errors import UserError
from ...core.progress import Progress
from ...runtime.warm import warm_engine
from ..shared.tile_job import Job
from ..shared.version import code_digest
from .block_files import packed
from .searching import search_blocks

# However many threads a worker has, it runs one engine, and so uses at most one GPU.
_ENGINE = threading.Lock()


def search_row(text: str, client_code: str, client_python: str, threads: int) -> list[bytes]:
    if client_code != code_digest():
        raise UserError(
            "It runs another version of Archaeo Detect. Install this version on it, and start it again."
        )
    job, tasks = Job.from_json(text)
    for path in (job.settings.model.parents[1], Path(tasks[0].tiles[0].files[0]).parent):
        if not path.is_dir():
            raise UserError(
                f"It cannot see {path}. Workers need the tiles and the work folder under the same paths."
            )
    python = os.environ.get("ARCHAEO_PYTHON") or (
        client_python if Path(client_python).is_file() else sys.executable
    )
    # Dask would hold the engine to one thread.
    variables = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    with _ENGINE, warm_engine(Path(python), Progress(), variables) as engine:
        return [packed(result) for result in search_blocks(job, tasks, engine)]
