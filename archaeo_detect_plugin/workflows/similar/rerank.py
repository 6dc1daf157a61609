"""Ranking a whole layer by the verdicts that it has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.errors import UserError
from ...core.progress import Progress
from ...core.similarity import COMPONENTS
from ...core.verdicts import ACCEPTED, REJECTED
from ...core.wording import count_of
from .candidates import CandidateDescriber, CandidateToRank, ComparisonSettings
from .ranking import rank
from .sites_left import SitesLeft, sites_left, why_too_early

_BATCH = 500


class Reranked(NamedTuple):
    """`sites_left` is None while there are too few verdicts."""

    priorities: np.ndarray
    sites_left: SitesLeft | None


def rerank(
    candidates: Sequence[CandidateToRank],
    settings: ComparisonSettings,
    most_compared: int,
    progress: Progress,
) -> Reranked:
    """Besides those with a verdict, only the `most_compared` most confident are looked at on the raster."""
    confidences = np.array([candidate.confidence for candidate in candidates], float)
    verdicts = np.array([candidate.verdict for candidate in candidates], str)
    is_decided = np.isin(verdicts, (ACCEPTED, REJECTED))
    if not is_decided.any():
        progress.warn(
            "No candidate has been accepted or rejected yet, so the priority only follows the confidence. "
            "Give some verdicts with “Review detections” first."
        )
        return Reranked(rank(np.zeros((len(candidates), 0)), confidences, verdicts).priorities, None)
    _report_verdicts(verdicts, progress)
    by_confidence = np.argsort(-confidences, kind="stable")
    others = by_confidence[~is_decided[by_confidence]]
    if len(others) > most_compared:
        progress.warn(
            f"Only the {most_compared:,} most confident candidates are compared with your verdicts. The "
            "priority of the others follows their confidence. MOST_COMPARED sets the limit."
        )
    wanted = np.concatenate([np.flatnonzero(is_decided), others[:most_compared]])
    describer = CandidateDescriber(settings, candidates, progress)
    vectors = _vectors(describer, candidates, wanted, progress)
    if not vectors[is_decided].any():
        raise UserError(
            "None of the accepted or rejected candidates lies on the raster. Choose the one in which they "
            "were found, and check the CRS of both."
        )
    if missed := int(np.count_nonzero(~vectors[wanted].any(1))):
        progress.warn(
            f"The raster has no data under {count_of(missed, 'candidate')}. Without a verdict, such a "
            "candidate gets its priority from its confidence."
        )
    ranking = rank(vectors, confidences, verdicts)
    left = sites_left(ranking.scores, confidences, verdicts)
    if left or not verdicts.all():
        progress.info(str(left or why_too_early(confidences, verdicts)))
    return Reranked(ranking.priorities, left)


def _report_verdicts(verdicts: np.ndarray, progress: Progress) -> None:
    accepted, rejected = (np.count_nonzero(verdicts == verdict) for verdict in (ACCEPTED, REJECTED))
    progress.info(f"Ranking by {accepted:,} accepted and {rejected:,} rejected.")
    if not accepted or not rejected:
        progress.warn(
            f"No candidate has been {REJECTED if accepted else ACCEPTED} yet. The order is better with "
            "verdicts of both kinds."
        )


def _vectors(
    describer: CandidateDescriber,
    candidates: Sequence[CandidateToRank],
    wanted: np.ndarray,
    progress: Progress,
) -> np.ndarray:
    """A row for each candidate, which is zero for those that are not described."""
    vectors = np.zeros((len(candidates), COMPONENTS), np.float32)
    for start in range(0, len(wanted), _BATCH):
        batch = wanted[start : start + _BATCH]
        vectors[batch] = describer.vectors([candidates[index].wkb for index in batch])
        progress.advance((start + len(batch)) / len(wanted))
    return vectors
