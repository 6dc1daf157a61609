"""Whether an object is reported, and where its outline runs. Detection, training and scoring all ask here."""

from dataclasses import dataclass

from .card import ModelCard

# A compact object is outlined where it is at least this likely, so that a strict threshold drops doubtful
# mounds and does not shrink the sure ones.
OUTLINE_PROBABILITY = 0.5
# As the detections' layer stores them. Objects are judged by these values, so that a filter on the layer
# gives what a run with that threshold gives.
CONFIDENCE_DIGITS, AREA_DIGITS = 4, 6


def outline_probability(threshold: float, compact: bool) -> float:
    """The least probability of a cell inside an outline."""
    return min(threshold, OUTLINE_PROBABILITY) if compact else threshold


@dataclass(frozen=True)
class ReportingRule:
    """An object's confidence is the mean probability inside its outline."""

    threshold: float
    min_areas_m2: tuple[float, ...]  # by class

    @classmethod
    def of(
        cls, card: ModelCard, threshold: float | None = None, min_area_m2: float | None = None
    ) -> "ReportingRule":
        """None takes the model's own value."""
        return cls(
            card.threshold if threshold is None else threshold,
            tuple(entry.min_area_m2 if min_area_m2 is None else min_area_m2 for entry in card.classes),
        )

    def reports(self, class_index: int, confidence: float, area_m2: float) -> bool:
        return self.is_confident(confidence) and self.is_large_enough(class_index, area_m2)

    def is_confident(self, confidence: float) -> bool:
        return round(float(confidence), CONFIDENCE_DIGITS) >= self.threshold

    def is_large_enough(self, class_index: int, area_m2: float) -> bool:
        return round(float(area_m2), AREA_DIGITS) >= self.min_areas_m2[class_index]
