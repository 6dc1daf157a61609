"""Putting finished drafts in their places. Nothing is replaced until all have been read back whole."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ....core.errors import UserError
from ....core.progress import Progress
from ....geo.vector.files.backup import back_up
from ....geo.vector.files.databases import write_through
from ....geo.vector.files.geopackage import CannotJoin, put_layer, tables
from ....geo.vector.files.placing import free_name, move_into_place
from ....geo.vector.handwork import would_lose_handwork
from .open_layers import BeingEdited, OpenLayers

# Two jobs that create the same GeoPackage must not both find it missing.
PUBLISHING = threading.Lock()
_PATIENCE_SECONDS = 5


@dataclass(frozen=True)
class Finished:
    """`fields` are None for what is no layer.

    `layer` is its name in the database that it joins: empty if it joins none, and None if that is locked.
    """

    name: str
    draft: Path
    path: Path
    fields: Sequence[str] | None
    layer: str | None


def publish(results: Sequence[Finished], open_layers: OpenLayers, progress: Progress) -> dict[str, str]:
    """Returns the source from which each can be opened."""
    for result in results:
        _back_up_handwork(result, progress)
    sources, set_aside = {}, []
    # Databases first: only they can still run out of room.
    for result in sorted(results, key=lambda result: not result.layer):
        try:
            sources[result.name] = _put_in_place(result, open_layers, progress)
        except BeingEdited as error:
            set_aside.append(_set_aside(result, str(error)))
        except (CannotJoin, PermissionError):
            set_aside.append(_set_aside(result, "another program has it open, or it is read-only"))
    if set_aside:
        # A script that carried on would read the earlier file.
        raise UserError(" ".join(set_aside))
    return sources


def _back_up_handwork(result: Finished, progress: Progress) -> None:
    if result.fields is None or result.layer is None:
        return
    if would_lose_handwork(result.path, result.layer, result.draft, result.fields):
        progress.warn(
            f"The earlier result in {result.path.name} may hold work of your own. A complete copy is kept "
            f"as {back_up(result.path, result.layer)}."
        )


def _put_in_place(result: Finished, open_layers: OpenLayers, progress: Progress) -> str:
    path, layer = result.path, result.layer
    if layer is None:
        raise CannotJoin(path.name)
    if path.exists():
        open_layers.refuse_unsaved_edits(path, layer)
    if not layer:
        open_layers.while_released(path, partial(move_into_place, result.draft, path))
        return str(path)
    verb = "Replaced" if layer.lower() in tables(path) else "Added"
    put_layer(result.draft, path, layer)
    open_layers.reload(path)
    if not write_through(path, _PATIENCE_SECONDS):
        progress.warn(f"Another program is reading {path.name}. Close it before you copy the file.")
    if sum(fields is not None for fields in tables(path).values()) == 1:
        return str(path)
    progress.info(f"{verb} the layer “{layer}” in {path.name}, and kept its other layers.")
    return f"{path}|layername={layer}"


def _set_aside(result: Finished, cause: str) -> str:
    other = free_name(result.path, "new", result.path.suffix)
    move_into_place(result.draft, other)
    return f"{result.path.name} could not be replaced, since {cause}. The finished result is in {other}."
