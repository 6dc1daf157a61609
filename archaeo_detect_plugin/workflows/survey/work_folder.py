"""What a survey keeps between runs.

Each file is named by a digest of all that it depends on, and appears whole or not at all. So no run
can take up the blocks of another model or another version of the plugin,
and two runs at once need no lock.
"""

import hashlib
import json
import os
import zlib
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from ...core.errors import UserError
from ...core.system.files import replacing
from ...core.system.scratch import clear_partial_files
from ...geo.mosaic.headers import Tile, read_header, stamp_of
from ...geo.mosaic.listing import WORK_PREFIX, ListedFile
from ..shared.tile_job import Job, Task
from ..shared.version import code_digest
from .block_files import BlockResult, is_complete, unpacked

FORMAT_VERSION = 1
# GDAL reads all of such a file to learn where it lies.
_SLOW_TO_OPEN = ("xyz", "txt")


class WorkFolder:
    def __init__(self, folder: Path) -> None:
        self.path = folder / f"{WORK_PREFIX}{FORMAT_VERSION}"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot use {folder} as the work folder: {error.strerror}. Choose another."
            ) from error
        clear_partial_files(self.path)

    def keep_model(self, model: Path) -> Path:
        """A copy, which workers can reach, and which stays as it is if the user trains anew meanwhile."""
        data = model.read_bytes()
        copy = self.path / "models" / f"{hashlib.sha256(data).hexdigest()[:32]}.safetensors"
        if _contents(copy) != data:
            _write(copy, data)
        return copy

    def header(self, candidate: ListedFile) -> Tile:
        if candidate.suffix not in _SLOW_TO_OPEN:
            return read_header(candidate)
        try:
            stamp = stamp_of(str(Path(candidate.file).with_name(name)) for name in candidate.beside)
        except OSError:
            return read_header(candidate)
        path = self.path / "headers" / _digest(candidate, stamp, code_digest())
        with suppress(ValueError):
            return Tile.from_json(json.loads(_contents(path)))
        tile = read_header(candidate)
        _write(path, json.dumps(tile).encode())
        return tile


class Blocks:
    """The stored blocks of one job."""

    def __init__(self, work: WorkFolder, job: Job) -> None:
        search, grid, self._job = job.search, job.layout.grid, job
        cells = [f"{size:.12g}" for size in (grid.cell_width, grid.cell_height)]
        phase = [round(grid.west / grid.cell_width * 1e4), round(grid.north / grid.cell_height * 1e4)]
        numbers = [
            float(number or 0)
            for number in (search.rule.threshold, job.height_factor, *search.rule.min_areas_m2)
        ]
        area = astuple(job.area) if job.area else None
        self._folder = (
            work.path
            / "blocks"
            / _digest(job.settings.model.name, numbers, job.layout.crs_wkt, cells, phase, area)
            / code_digest()[:12]
        )

    def has_other_versions(self) -> bool:
        """Whether other code has stored blocks of this job. Those are never read."""
        return any(folder != self._folder for folder in self._folder.parent.glob("*"))

    def is_done(self, task: Task) -> bool:
        return is_complete(_contents(self._path(task)))

    def store(self, task: Task, data: bytes) -> None:
        _write(self._path(task), data)

    def result(self, task: Task) -> BlockResult:
        try:
            return unpacked(_contents(self._path(task)))
        except (zlib.error, EOFError, ValueError) as error:
            raise UserError("The work folder was changed while the survey ran. Run it again.") from error

    def _path(self, task: Task) -> Path:
        tiles = [(tile.identity, self._job.brightness.get(tile.storage)) for tile in task.tiles]
        return self._folder / str(task.core.top) / f"{_digest(astuple(task.core), tiles)}.block"


def _digest(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(path) as draft, draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
    except PermissionError:
        # Windows does not replace a file that another run is reading.
        if not path.exists():
            raise
