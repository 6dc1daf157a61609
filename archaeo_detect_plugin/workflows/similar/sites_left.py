"""How many of the candidates without a verdict are true sites.

The chance that the candidate of rank r is a site is taken to be 1 / (1 + (r / midpoint)^steepness).
Each such curve on a grid is weighed by how well it explains the verdicts.
"""

from typing import NamedTuple

import numpy as np

from ...core.verdicts import ACCEPTED, REJECTED
from ...core.wording import count_of
from .ranking import standing_by

_LEAST_VERDICTS, _LEAST_REJECTED = 20, 3
_STEEPNESSES = np.geomspace(0.3, 12, 24)
_USUAL_STEEPNESS, _STEEPNESS_SPREAD = 3, 0.6
_MIDPOINTS, _RANK_GROUPS = 80, 150
# No real list follows the curve, so the verdicts count for at most so many independent ones.
_MOST_EVIDENCE = 80
# A review goes from the top down, so its candidates stood higher than their scores now say. Without these
# two corrections the estimate is two or three times too high.
_OWN_VERDICT_WEIGHT, _CONFIDENCE_WEIGHT = 0.15, 0.07
_QUANTILES, _DRAWS = (0.05, 0.5, 0.95), 4000


class SitesLeft(NamedTuple):
    low: int
    likely: int
    high: int

    def __str__(self) -> str:
        if self.high == 0:
            return "Probably no true site is left among the candidates without a verdict."
        start = f"{self.low:,} to " if self.low < self.high else ""
        count = count_of(self.high, "true site")
        return f"About {start}{count} may be left among the candidates without a verdict."


def sites_left(scores: np.ndarray, confidences: np.ndarray, verdicts: np.ndarray) -> SitesLeft | None:
    """`scores` are a ranking's. None while there are too few verdicts. Unsure ones count neither way."""
    surprise = np.select([verdicts == ACCEPTED, verdicts == REJECTED], [1 - scores, -scores], 0)
    scores = scores + _OWN_VERDICT_WEIGHT * surprise + _CONFIDENCE_WEIGHT * standing_by(confidences)
    is_listed = _is_listed(confidences)
    in_order = verdicts[is_listed][np.argsort(-scores[is_listed], kind="stable")]
    ranks, (accepted, rejected, waiting) = _grouped(in_order, (ACCEPTED, REJECTED, ""))
    if not waiting.any():
        return SitesLeft(0, 0, 0)
    decided = accepted.sum() + rejected.sum()
    if decided < _LEAST_VERDICTS or rejected.sum() < _LEAST_REJECTED:
        return None
    midpoints = np.geomspace(0.1, 3 * len(in_order), _MIDPOINTS)
    midpoint, steepness = (axis.reshape(-1, 1) for axis in np.meshgrid(midpoints, _STEEPNESSES))
    odds_against = (ranks / midpoint) ** steepness
    chances = 1 / (1 + odds_against)
    fit = np.log(chances) @ accepted + np.log(chances * odds_against) @ rejected
    prior = -0.5 * (np.log(steepness[:, 0] / _USUAL_STEEPNESS) / _STEEPNESS_SPREAD) ** 2
    support = prior + fit * min(1, _MOST_EVIDENCE / decided)
    weights = np.exp(support - support.max())
    rng = np.random.default_rng(0)
    expected = rng.choice(chances @ waiting, _DRAWS, p=weights / weights.sum())
    counts = rng.binomial(waiting.sum(), expected / waiting.sum())
    return SitesLeft(*(round(count) for count in np.quantile(counts, _QUANTILES)))


def why_too_early(confidences: np.ndarray, verdicts: np.ndarray) -> str:
    """What to tell the user while there is no estimate."""
    text = (
        f"It is too early to say how many true sites are left. That takes {_LEAST_VERDICTS} accepted or "
        f"rejected candidates, including {_LEAST_REJECTED} rejected ones."
    )
    if uncounted := int(np.isin(verdicts[~_is_listed(confidences)], (ACCEPTED, REJECTED)).sum()):
        text += (
            " Only candidates from the latest search count, which leaves out "
            f"{count_of(uncounted, 'verdict')} on earlier finds or on sites that you added."
        )
    return text


def _is_listed(confidences: np.ndarray) -> np.ndarray:
    """An added site, or one that only an earlier search found, has no confidence and no rank in this list."""
    return np.isfinite(confidences) | np.isnan(confidences).all()


def _grouped(in_order: np.ndarray, verdicts: tuple[str, ...]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The middle rank of each group of neighbouring ranks, and how often each verdict occurs in it."""
    edges = np.unique(np.geomspace(1, len(in_order) + 1, _RANK_GROUPS).round())
    counts = [np.histogram(1 + np.flatnonzero(in_order == verdict), edges)[0] for verdict in verdicts]
    return (edges[:-1] + edges[1:] - 1) / 2, counts
