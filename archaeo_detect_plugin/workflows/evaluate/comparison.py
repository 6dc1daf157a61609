"""What goes into an evaluation, and what comes out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from ...core.inventory import BACKGROUND_CLASS, Record
from ...core.object_scores import Tally

KNOWN, NEW, MISSED = STATUSES = "known", "new", "missed"
Curve = list[tuple[float, Tally]]


@dataclass(frozen=True)
class Comparison:
    """Everything is in the CRS of `crs_wkt`. `confidences` go with `detections`, if there are any.

    `searched` is the ground of the run whose own outlines the detections are, where that is known.
    `why_no_threshold` is empty if dropping the less confident detections predicts a run with a higher one.
    """

    detections: Sequence[Record]
    confidences: Sequence[float] | None
    reference: Sequence[Record]
    surveyed: Sequence[Record] | None
    crs_wkt: str
    tolerance_m: float
    searched: Record | None = None
    why_no_threshold: str = ""


@dataclass(frozen=True)
class Outcome:
    """One object of the result. `detection` and `reference` are indexes into the comparison's records."""

    status: str
    class_name: str
    wkb: bytes
    detection: int | None = None
    reference: int | None = None
    distance_m: float | None = None


@dataclass
class Evaluation:
    """`ground` says what the area is, and `left_out` what was not scored, in words for the user."""

    area_km2: float | None
    ground: str
    outcomes: list[Outcome] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)
    suggested: tuple[float, Tally] | None = None
    why_no_threshold: str = ""
    class_iou: dict[str, float] = field(default_factory=dict)
    background_iou: float | None = None
    left_out: list[str] = field(default_factory=list)

    @property
    def total(self) -> Tally:
        return sum(self.tallies.values(), Tally())

    @property
    def iou(self) -> dict[str, float]:
        if self.background_iou is None:
            return self.class_iou
        return {**self.class_iou, BACKGROUND_CLASS: self.background_iou}

    @property
    def mean_iou(self) -> float | None:
        return fmean(self.iou.values()) if self.iou else None

    @property
    def mean_class_iou(self) -> float | None:
        return fmean(self.class_iou.values()) if self.class_iou else None


def tally_of(outcomes: Sequence[Outcome]) -> Tally:
    statuses = [outcome.status for outcome in outcomes]
    return Tally(*(statuses.count(status) for status in STATUSES))
