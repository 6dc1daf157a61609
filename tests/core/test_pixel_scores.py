import numpy as np
import pytest

from archaeo_detect_plugin.core.pixel_scores import ClassMoments, accuracy, kappa


def test_accuracy_and_kappa():
    confusion = np.array([[20, 5], [10, 15]])
    assert (accuracy(confusion), kappa(confusion)) == pytest.approx((0.7, 0.4))
    assert accuracy(np.array([[20, 5, 25], [10, 15, 25]])) == 0.35
    assert (kappa(0 * confusion), kappa(np.array([[9]]))) == (None, None)


def test_relative_variance_is_one_less_the_share_within_classes():
    rng = np.random.default_rng(0)
    classes = rng.integers(4, size=900)
    pixels = (60_000 + classes + rng.normal(size=(3, 900))).astype(np.float32)
    moments = ClassMoments(6, pixels[:, 0])
    for part in np.split(np.arange(900), 3):
        moments.add(classes[part], pixels[:, part])
    within, total = (
        sum(mask.sum() * pixels[:, mask].var(1, dtype=float).sum() for mask in masks)
        for masks in ([classes == value for value in (1, 2, 3)], [classes > 0])
    )
    assert moments.relative_variance() == pytest.approx(1 - within / total)
