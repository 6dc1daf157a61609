"""Putting a finished draft in place, with its side files."""

from itertools import count
from pathlib import Path

from ....core.system.files import replace_file
from .record_files import SIDE_FILE

# What described the earlier file would misdescribe the new one, and an old journal would damage it.
_STALE_AFTER_THE_NAME = (".aux.xml", ".ovr", ".msk", "-wal", "-shm", "-journal", SIDE_FILE)
_STALE_INSTEAD_OF_THE_SUFFIX = {".shp": (".qix", ".sbn", ".sbx", ".prj", ".qpj"), ".gml": (".gfs",)}
_LONGEST_STEM_BYTES = 200


def move_into_place(draft: Path, path: Path) -> None:
    """If another program holds any of the files, nothing changes."""
    moves = {draft: path}
    for file in sorted(set(draft.parent.iterdir()) - {draft}):
        # A side file's ending either follows the main file's suffix, or takes its place.
        if file.name.startswith(f"{draft.name}."):
            moves[file] = path.with_name(path.name + file.name.removeprefix(draft.name))
        else:
            moves[file] = path.with_suffix(file.suffix)
    stale = [path.with_name(path.name + ending) for ending in _STALE_AFTER_THE_NAME]
    stale += map(path.with_suffix, _STALE_INSTEAD_OF_THE_SUFFIX.get(path.suffix.lower(), ()))
    if len(moves) > 1 or any(file.exists() for file in stale):
        for file in filter(Path.exists, (*moves, *moves.values(), *stale)):
            # Moving a file onto itself changes nothing, but fails on Windows if it is held.
            replace_file(file, file)
    for file, target in moves.items():
        replace_file(file, target)
    for file in set(stale) - set(moves.values()):
        file.unlink(missing_ok=True)


def free_name(path: Path, label: str, suffix: str) -> Path:
    """Such as sites.reviewed-1.gpkg, beside `path`."""
    stem = path.stem.encode()[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    names = (path.with_name(f"{stem}.{label}-{number}{suffix}") for number in count(1))
    return next(name for name in names if not name.exists())
