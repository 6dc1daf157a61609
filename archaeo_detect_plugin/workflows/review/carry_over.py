"""The rows of a result, with what someone did to an earlier one."""

from collections.abc import Iterator, Mapping

from osgeo import osr

from ...core.inventory import listed
from ...core.progress import Progress
from ...core.search_record import Detected, packed, sizes
from ...core.verdicts import VERDICTS
from ...core.wording import count_of
from ...geo.metres import MetricPlane
from ...geo.vector.detections import Detection
from ...geo.vector.handwork import Handwork
from ...geo.vector.hits import centroid
from ...geo.vector.reviewed import Reviewed, carried_over, detected_again
from ...geo.vector.shapes import polygons_of
from ..shared.search import Found

Row = tuple[bytes, dict[str, object]]
_POINT_RADIUS_M = 5


class Result:
    """A run's detections, matched with the earlier handwork.

    `undetected` holds what was deleted or worked on and is not detected now, for the next run to know.
    """

    def __init__(self, found: Found, earlier: Handwork, crs: osr.SpatialReference | None) -> None:
        self._found, self._earlier, self._crs = found, earlier, crs
        self._carried, self._left = carried_over(earlier.reviewed, found.detections)
        again = detected_again(earlier.deleted, earlier.standing.values(), found.detections)
        # What someone has drawn or judged in a deleted object's place counts instead.
        self._left_out = set(again.values()) - self._carried.keys()
        self.undetected = {name: entry for name, entry in earlier.deleted.items() if name not in again}
        self.undetected |= {entry.id: entry.detected_as for entry in self._left if entry.detected_as}
        self._carried_ids = {entry.id for entry in self._carried.values()}

    @property
    def count(self) -> int:
        return sum(self._found.detections.counts().values()) - len(self._left_out)

    def report(self, progress: Progress) -> None:
        if self._earlier.reviewed:
            progress.info(
                f"Carried over your work on {count_of(len(self._carried), 'detection')} in the same place, "
                f"and kept {count_of(len(self._left), 'reviewed object')} that this run did not detect."
            )
        if self._left_out:
            progress.warn(
                f"Left out {count_of(len(self._left_out), 'detection')} that you had deleted from the "
                "layer. To get them back, run again with “Bring back deleted detections” (RESTORE_DELETED)."
            )
        if odd := sorted({entry.verdict for entry in self._earlier.reviewed} - {"", *VERDICTS}):
            progress.warn(
                f"These verdicts are not understood: {listed(odd)}. Change each to one of these: "
                f"{', '.join(VERDICTS)}."
            )

    def rows(self) -> Iterator[Row]:
        """Most confident first. Reviewed objects that this run did not detect follow, with no confidence."""
        for entry in self._found.detections.best_first():
            if entry.id in self._left_out:
                continue
            attributes: dict[str, object] = {
                "class": self._found.card.classes[entry.class_index].name,
                "confidence": entry.confidence,
                **sizes(entry.area_m2),
                "relief_m": _rounded_relief(entry.relief_m),
                "id": self._id_in_layer(entry.id),
            }
            if (reviewed := self._carried.get(entry.id)) is None:
                yield entry.wkb, attributes
            elif reviewed.keeps_outline and reviewed.shape.GetDimension() == 2:
                yield from self._as_it_was(reviewed, attributes)
            else:
                yield entry.wkb, attributes | _said(reviewed)
        for reviewed in self._left:
            relief_m = _rounded_relief(reviewed.detected_as.relief_m) if reviewed.detected_as else None
            attributes = {"class": reviewed.class_name, "relief_m": relief_m, "id": reviewed.id or None}
            yield from self._as_it_was(reviewed, attributes)

    def detections(self) -> Iterator[tuple[str, Detected]]:
        """As the model gave them, by their ids in the layer."""
        for entry in self._found.detections:
            yield self._id_in_layer(entry.id), _detected(entry, self._found)

    def _id_in_layer(self, own_id: str) -> str:
        """An earlier id stays, since field notes cite it. Another detection that has it gives way."""
        if own_id in self._carried and self._carried[own_id].id:
            return self._carried[own_id].id
        while own_id in self._carried_ids:
            own_id += "-2"
        return own_id

    def _as_it_was(self, reviewed: Reviewed, attributes: dict[str, object]) -> Iterator[Row]:
        plane = MetricPlane(self._crs, centroid(reviewed.shape))
        shape = reviewed.shape
        if shape.GetDimension() < 2:
            shape = plane.from_metres(plane.to_metres(shape).Buffer(_POINT_RADIUS_M, 8))
        for part in polygons_of(shape):
            measures = sizes(plane.to_metres(part).GetArea())
            yield bytes(part.ExportToWkb()), {**attributes, **measures, **_said(reviewed)}


def as_detected(found: Found) -> Mapping[str, Detected]:
    return {entry.id: _detected(entry, found) for entry in found.detections}


def _detected(entry: Detection, found: Found) -> Detected:
    name = found.card.classes[entry.class_index].name
    return Detected(name, entry.confidence, entry.area_m2, entry.relief_m, packed(entry.wkb))


def _rounded_relief(relief_m: float | None) -> float | None:
    return None if relief_m is None else round(relief_m, 2)


def _said(reviewed: Reviewed) -> dict[str, object]:
    name = reviewed.class_name if reviewed.keeps_class else ""
    said = {"class": name, "verdict": reviewed.verdict, "note": reviewed.note}
    return {field: text for field, text in said.items() if text}
