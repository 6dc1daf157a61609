"""From examples to a class's filter, and from a filter's scores to confidences."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from .peaks import LEAST_SCORE, Peaks

# Of the first pass's best finds, those that are this much like the examples count as half an example each.
# Without that condition, rare sites would be lost among their look-alikes.
_SURE_FINDS, _LEAST_SURE_COSINE, _SURE_WEIGHT = 30, 0.55, 0.5
# So many counter-examples must be alike before half of what they share is taken off a filter.
_COUNTER_RIDGE = 2
# The score of the peak of this rank stands for "surely nothing".
_BACKGROUND_RANK, _BEST_FINDS = 300, 20
_VERY_BEST, _SHARE_OF_VERY_BEST = 3, 0.85
_LEAST_SPAN = 0.05
# The confidence is 0.5 at this share of the way between the anchors, where misses and false alarms were
# about as many in the development sets.
_EVEN_ODDS_SHARE, _STEEPNESS = 0.42, 8


def fit_filter(examples: Tensor, finds: Peaks | None, counter_examples: Tensor) -> Tensor:
    """The examples' mean direction, helped by the surest `finds` of a first pass, if there was one."""
    direction = functional.normalize(examples, dim=1).sum(0)
    if finds is not None:
        best = functional.normalize(torch.from_numpy(finds.best(_SURE_FINDS).vectors).float(), dim=1)
        is_sure = best @ direction > _LEAST_SURE_COSINE * direction.norm()
        direction += _SURE_WEIGHT * best[is_sure].sum(0)
    if len(counter_examples):
        # The smallest change that lowers the scores of those counter-examples that have any.
        wrong = functional.normalize(counter_examples, dim=1)
        excess = (wrong @ direction).clamp(min=0)
        likeness = wrong @ wrong.T + _COUNTER_RIDGE * torch.eye(len(wrong))
        direction -= wrong.T @ torch.linalg.solve(likeness, excess)
    return functional.normalize(direction, dim=0)


def fit_anchors(finds: Peaks) -> tuple[float, float]:
    """The scores of background and of sure finds."""
    scores = finds.best(_BACKGROUND_RANK).scores
    low = float(scores[-1]) if len(scores) == _BACKGROUND_RANK else LEAST_SCORE
    high = 0.0
    if len(scores):
        # Where sites are rare, the best twenty are mostly look-alikes, and only the very best are a guide.
        high = float(max(scores[:_BEST_FINDS].mean(), _SHARE_OF_VERY_BEST * scores[:_VERY_BEST].mean()))
    return low, max(high, low + _LEAST_SPAN)


def confidences(peaks: Peaks, anchors: Tensor) -> np.ndarray:
    """Between 0.01 and 1: 0.04 at a class's low anchor, and 0.99 at its high one."""
    low, high = anchors.double().numpy()[peaks.classes].T
    share = (peaks.scores - low) / (high - low)
    # Where sites are rare they lie far above the high anchor, and would all tie at 1.
    share = np.minimum(share, 1) + np.log1p(_STEEPNESS * np.maximum(share - 1, 0)) / _STEEPNESS
    return 0.01 + 0.99 / (1 + np.exp(_STEEPNESS * (_EVEN_ODDS_SHARE - share)))
