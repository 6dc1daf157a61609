"""The rows of a result, with the verdicts of an earlier review."""

import math
from collections.abc import Iterator, Sequence

from osgeo import osr

from ..core.inventory import listed
from ..core.progress import Progress
from ..core.search_record import Detected, packed
from ..core.verdicts import ACCEPTED, VERDICTS
from ..geo.ground import MetricPlane
from ..geo.hits import centroid
from ..geo.reviewed import Reviewed
from ..geo.vectors import polygons_of
from .search import Found

Row = tuple[bytes, dict[str, object]]
_POINT_RADIUS_M = 5


def result_rows(
    found: Found,
    earlier: Sequence[Reviewed],
    carried: dict[str, Reviewed],
    left: list[Reviewed],
    crs: osr.SpatialReference | None,
    progress: Progress,
) -> Iterator[Row]:
    """Most confident first. Reviewed objects that this run did not detect follow, with no confidence."""
    if earlier:
        progress.info(
            f"Carried over {len(carried)} verdict(s) to detections in the same place, and kept {len(left)} "
            "reviewed object(s) that this run did not detect."
        )
    if odd := sorted({entry.verdict for entry in earlier} - {"", *VERDICTS}):
        progress.warn(f"These verdicts are none of {', '.join(VERDICTS)}, so correct them: {listed(odd)}.")
    for entry in found.detections.best_first():
        attributes = {
            "class": found.card.classes[entry.class_index].name,
            "confidence": entry.confidence,
            **sizes(entry.area_m2),
            "relief_m": None if entry.relief_m is None else round(entry.relief_m, 2),
            "id": entry.id,
        }
        if (reviewed := carried.get(entry.id)) is None:
            yield entry.wkb, attributes
        elif reviewed.verdict == ACCEPTED and reviewed.shape.GetDimension() == 2:
            # That is the outline which someone accepted, and may have corrected.
            yield from _as_it_was(reviewed, attributes, crs)
        else:
            yield entry.wkb, attributes | _said(reviewed)
    for reviewed in left:
        yield from _as_it_was(reviewed, {"class": reviewed.class_name}, crs)


def as_detected(found: Found, carried: dict[str, Reviewed]) -> Iterator[tuple[str, Detected]]:
    """By the ids that they have in the layer."""
    for entry in found.detections:
        earlier_id = carried[entry.id].id if entry.id in carried else ""
        name = found.card.classes[entry.class_index].name
        detected = Detected(name, entry.confidence, entry.area_m2, entry.relief_m, packed(entry.wkb))
        yield earlier_id or entry.id, detected


def _as_it_was(
    reviewed: Reviewed, attributes: dict[str, object], crs: osr.SpatialReference | None
) -> Iterator[Row]:
    plane = MetricPlane(crs, centroid(reviewed.shape))
    shape = plane.to_metres(reviewed.shape)
    for part in polygons_of(shape if shape.GetDimension() == 2 else shape.Buffer(_POINT_RADIUS_M, 8)):
        yield (
            bytes(plane.from_metres(part).ExportToWkb()),
            attributes | sizes(part.GetArea()) | _said(reviewed),
        )


def sizes(area_m2: float) -> dict[str, object]:
    """The diameter is that of a circle with the same area."""
    return {"area_m2": round(area_m2, 6), "diameter_m": round(2 * math.sqrt(area_m2 / math.pi), 2)}


def _said(reviewed: Reviewed) -> dict[str, object]:
    """The earlier id stays too, since field notes cite it."""
    name = reviewed.class_name if reviewed.verdict == ACCEPTED else ""
    said = {"class": name, "verdict": reviewed.verdict, "note": reviewed.note, "id": reviewed.id}
    return {field: text for field, text in said.items() if text}
