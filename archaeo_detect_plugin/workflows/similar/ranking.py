"""Which candidates are likeliest to be sites, given the verdicts so far.

It is Gaussian process regression of the verdicts (1 or 0) on each candidate's description and confidence.
A second pass adds what the first one thought of a candidate's nearest look-alikes, with or without a verdict.
"""

from typing import NamedTuple

import numpy as np

from ...core.verdicts import ACCEPTED, REJECTED

# The work grows with the cube of their number. Any others count only as look-alikes.
_MOST_VERDICTS = 500
# Before any verdict: the share of sites, and the gain for one standard deviation of confidence.
_USUAL_SHARE, _USUAL_TRUST = 0.3, 0.1
# How far verdicts may move those two, and the noise in a verdict. Appearance has a variance of 1.
_SHARE_VARIANCE, _TRUST_VARIANCE, _NOISE_VARIANCE = 0.3, 0.15, 0.3
# A likeness is exp(sharpness * (cosine - 1)). A verdict reaches far, and only close look-alikes count.
_VERDICT_SHARPNESS, _LOOK_ALIKE_SHARPNESS = 1.5, 12
_LOOK_ALIKE_WEIGHT, _MOST_LOOK_ALIKES = 0.15, 800
# Look-alikes count half once there are so many verdicts of the rarer kind.
_VERDICTS_FOR_HALF_WEIGHT = 3
# The second pass takes the first one's scores beyond these for certain.
_SURELY_NOT, _SURELY = 0.3, 0.7


class Ranking(NamedTuple):
    """`priorities` are 1 for accepted candidates, 0 for rejected ones, and in between for the others.

    `scores` are in the same order, except that a candidate's own verdict has no direct part in its score.
    """

    priorities: np.ndarray
    scores: np.ndarray


def rank(vectors: np.ndarray, confidences: np.ndarray, verdicts: np.ndarray) -> Ranking:
    """A vector is zero where a candidate has no description, and a missing confidence is NaN."""
    is_accepted, is_rejected = verdicts == ACCEPTED, verdicts == REJECTED
    standing = standing_by(confidences)
    scores = _USUAL_SHARE + _USUAL_TRUST * standing
    is_described = vectors.any(1)
    if (is_described & (is_accepted | is_rejected)).any():
        outcomes = np.select([is_accepted, is_rejected], [1, 0], np.nan)
        learned = _learned(vectors[is_described], standing[is_described], outcomes[is_described])
        scores = _by_standing(standing, standing[is_described], learned)
        scores[is_described] = learned
    undecided = 0.001 + 0.998 / (1 + np.exp(-5 * (scores - 0.5)))
    return Ranking(np.select([is_accepted, is_rejected], [1, 0], undecided.round(8)), scores)


def standing_by(confidences: np.ndarray) -> np.ndarray:
    """In standard deviations, and 0 for none. Half is by rank, since many confidences crowd at one end."""
    is_known = np.isfinite(confidences)
    standing = np.zeros(len(confidences))
    if is_known.any():
        _, ranks = np.unique(confidences[is_known], return_inverse=True)
        standing[is_known] = _standardised(_standardised(confidences[is_known]) + _standardised(ranks))
    return standing


def _learned(vectors: np.ndarray, standing: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """`outcomes` are 1, 0 or NaN."""
    directions = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    judged = _spread(np.flatnonzero(np.isfinite(outcomes)), _MOST_VERDICTS)
    likeness = _likeness(directions, directions[judged], _VERDICT_SHARPNESS)
    # Measured from the mean of the judged, confidence loses trust only if the less confident among them
    # fared better. Otherwise rejecting the top candidate would count against all confident ones.
    above_judged = standing - standing[judged].mean()
    # Two verdicts tend to agree through their looks, the share of sites in the list, and their confidence.
    through_confidence = _TRUST_VARIANCE * np.outer(above_judged[judged], above_judged[judged])
    covariance = likeness[judged] + _SHARE_VARIANCE + through_confidence
    inverse = np.linalg.inv((covariance + _NOISE_VARIANCE * np.eye(len(judged))).astype(np.float32))

    def corrected(expected: np.ndarray) -> np.ndarray:
        weights = inverse @ (outcomes - expected)[judged].astype(np.float32)
        trust = _TRUST_VARIANCE * (above_judged[judged] @ weights)
        scores = expected + likeness @ weights + _SHARE_VARIANCE * weights.sum() + trust * above_judged
        # What the other verdicts alone would say.
        scores[judged] = outcomes[judged] - weights / inverse.diagonal()
        return scores

    expected = _USUAL_SHARE + _USUAL_TRUST * standing
    first = corrected(expected)
    rarer = min(np.count_nonzero(outcomes == 1), np.count_nonzero(outcomes == 0))
    if not rarer:
        return first
    beliefs = np.where(np.isfinite(outcomes), outcomes, np.interp(first, (_SURELY_NOT, _SURELY), (0, 1)))
    weight = _LOOK_ALIKE_WEIGHT * rarer / (rarer + _VERDICTS_FOR_HALF_WEIGHT)
    return corrected(expected + weight * _standardised(_odds_among_look_alikes(directions, beliefs)))


def _odds_among_look_alikes(directions: np.ndarray, beliefs: np.ndarray) -> np.ndarray:
    """Their logarithm. In a long list, the likeliest and a sample of the rest stand for all."""
    likeliest, rest = np.split(np.argsort(-beliefs, kind="stable"), [_MOST_LOOK_ALIKES // 2])
    sample = _spread(rest, _MOST_LOOK_ALIKES // 2)
    voters = np.concatenate([likeliest, sample])
    votes = np.stack([beliefs[voters], 1 - beliefs[voters]], 1).astype(np.float32)
    votes[len(likeliest) :] *= len(rest) / max(1, len(sample))
    likeness = _likeness(directions, directions[voters], _LOOK_ALIKE_SHARPNESS)
    likeness[voters, np.arange(len(voters))] = 0
    in_favour, against = (likeness @ votes + 1e-6).T
    return np.log(in_favour / against)


def _by_standing(standing: np.ndarray, known_standing: np.ndarray, known_scores: np.ndarray) -> np.ndarray:
    """The score that is usual for each confidence. It always rises with the confidence."""
    centred = known_standing - known_standing.mean()
    slope = max(centred @ known_scores / (centred @ centred + 1), _USUAL_TRUST / 10)
    return known_scores.mean() + slope * (standing - known_standing.mean())


def _likeness(directions: np.ndarray, others: np.ndarray, sharpness: float) -> np.ndarray:
    # In place: it may hold millions of numbers.
    likeness = directions @ (sharpness * others.T)
    likeness -= sharpness
    return np.exp(likeness, out=likeness)


def _spread(indices: np.ndarray, most: int) -> np.ndarray:
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)]


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() + 1e-9)
