"""Keeping the results of a search that could not read all its tiles, and saying so."""

import secrets
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from qgis.PyQt.QtCore import QStandardPaths

from ....core.inventory import listed
from ....core.wording import count_of
from ..outputs.drafts import Outputs


def folder_for_incomplete(work: Path, outputs: Outputs) -> Path:
    """One that no other run has used or will use, since any number of surveys may share a work folder."""
    if all(outputs.path(name) for name in ("OUTPUT", "OUTPUT_COVERAGE") if outputs.wants(name)):
        return work
    work.mkdir(parents=True, exist_ok=True)
    if not any(work.glob("incomplete_*")):
        with suppress(FileExistsError):
            (work / ".incomplete").touch(exist_ok=False)
            return work
    # Not mkdtemp, whose folders only their owner can read on Windows.
    own = work / f"incomplete_{datetime.now():%Y-%m-%d_%H%M}_{secrets.token_hex(4)}"
    own.mkdir()
    return own


def default_work_folder(outputs: Outputs) -> Path:
    if path := outputs.path("OUTPUT"):
        return path.with_name(f"{path.stem}_work")
    # Not the profile, which Windows may copy to a server.
    return Path(
        QStandardPaths.writableLocation(QStandardPaths.StandardLocation.CacheLocation), "archaeo_detect"
    )


def why_incomplete(job: str, problems: Mapping[str, str], files: list[Path], unfit: str = "") -> str:
    """`problems` gives the reason for each file that could not be searched."""
    names, kept = sorted(problems), listed([str(file) for file in files]) or "the output"
    if not names:
        return f"The {job} is incomplete. {unfit} What could be searched is in {kept}."
    return (
        f"The {job} is incomplete: {count_of(len(names), 'file')} could not be searched: {listed(names)}. "
        f"{names[0]}: {problems[names[0]]} All the rest is in {kept}. Replace or remove those files and run "
        f"again. {unfit}"
    ).strip()
