"""When a score above some confidence is also the score of a run with that threshold."""

from collections.abc import Collection

from ...core.inventory import class_key, listed
from ...core.reporting import OUTLINE_PROBABILITY
from ...core.search_record import SearchRecord


def why_no_threshold(run: SearchRecord, classes_scored: Collection[str]) -> str:
    """Empty if a higher threshold would only drop the less confident detections, and change no other."""
    keys = {class_key(name) for name in classes_scored}
    if areas := [entry.name for entry in run.classes if not entry.compact and class_key(entry.name) in keys]:
        return (
            f"The threshold changes the outlines of areas ({listed(areas)}), so its effect cannot be worked "
            "out from this layer. Run “Detect sites” with a few thresholds, and score each result."
        )
    if run.threshold < OUTLINE_PROBABILITY:
        return (
            f"This search used the threshold {run.threshold:g}. Below {OUTLINE_PROBABILITY}, the threshold "
            f"also changes the outlines and their confidences. Search again with {OUTLINE_PROBABILITY}, and "
            "score that result."
        )
    return ""
