"""What earlier searches have worked out about a raster. It holds parts of the raster, and no sites."""

import hashlib
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ...core.grid import Window
from ...core.patches import Block
from ...core.system.files import replacing
from ..shared.search import BlockCoverage
from ..shared.version import code_digest

MOST_BYTES = 3 * 10**9
# A block takes about 25 MB. A search learns from so many, and keeps no more of them.
MOST_BLOCKS = 64


class RasterFeatures:
    """A folder for one raster on one grid. A block is whole once its coverage is there."""

    def __init__(self, cache: Path, identity: object) -> None:
        self.folder = cache / hashlib.sha256(repr((identity, code_digest())).encode()).hexdigest()[:24]
        self.folder.mkdir(parents=True, exist_ok=True)
        self.statistics = self.folder / "statistics.safetensors"
        (self.folder / "used").touch()

    def features(self, block: Block) -> Path:
        """There is no such file for a block without data."""
        return self.folder / f"block_{block.core.top}_{block.core.left}.safetensors"

    def coverage(self, block: Block) -> BlockCoverage | None:
        unreadable = OSError, ValueError, KeyError, EOFError, BadZipFile
        with suppress(*unreadable), np.load(self._coverage_file(block)) as stored:
            areas = {int(status): float(area) for status, area in stored["areas"]}
            if self.features(block).exists() == stored["has_features"]:
                return BlockCoverage(Window(*stored["window"].tolist()), stored["squares"], areas)
        return None

    def finish_block(self, block: Block, coverage: BlockCoverage) -> None:
        with replacing(self._coverage_file(block)) as draft:
            np.savez_compressed(
                draft,
                window=astuple(coverage.window),
                squares=coverage.squares,
                areas=list(coverage.areas_m2.items()),
                has_features=self.features(block).exists(),
            )

    def keep_only(self, blocks: Collection[Block]) -> None:
        wanted = {self.features(block).stem for block in blocks}
        for path in self.folder.glob("block_*"):
            if path.stem not in wanted:
                path.unlink(missing_ok=True)

    def _coverage_file(self, block: Block) -> Path:
        return self.features(block).with_suffix(".npz")


def cache_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*.*"):
        with suppress(OSError):  # another search may be clearing it
            total += path.stat().st_size
    return total


def trim_cache(cache: Path, most_bytes: int = MOST_BYTES) -> None:
    """The rasters that were searched longest ago go first. With 0, all go."""
    total = 0
    for folder in sorted(cache.glob("*/"), key=_last_used, reverse=True):
        total += cache_bytes(folder)
        if total >= most_bytes:
            shutil.rmtree(folder, ignore_errors=True)


def _last_used(folder: Path) -> float:
    try:
        return (folder / "used").stat().st_mtime
    except OSError:
        return 0
