import pytest
from hypothesis import given
from hypothesis import strategies as st

from archaeo_detect_plugin.core.matching import match
from archaeo_detect_plugin.core.object_scores import Tally, by_threshold, wilson


def most_hits(candidates, taken=frozenset()):
    if not candidates:
        return 0
    with_first = [
        1 + most_hits(candidates[1:], taken | {known}) for known in candidates[0] if known not in taken
    ]
    return max([most_hits(candidates[1:], taken), *with_first])


@given(st.lists(st.lists(st.integers(0, 4), unique=True, max_size=3), max_size=6))
def test_matching_is_one_to_one_and_the_best_at_every_threshold(candidates):
    hits = match(candidates)
    claimed = [hit for hit in hits if hit is not None]
    assert len(claimed) == len(set(claimed))
    assert all(hit is None or hit in options for hit, options in zip(hits, candidates, strict=True))
    for count in range(len(candidates) + 1):
        assert sum(hit is not None for hit in hits[:count]) == most_hits(candidates[:count])


def test_the_less_confident_duplicate_is_the_false_alarm():
    assert match([[0], [0]]) == [0, None]


def test_scores_and_intervals():
    tally = Tally(hits=8, unmatched=2, missed=8)
    assert (tally.precision, tally.recall, tally.f1) == (0.8, 0.5, 16 / 26)
    assert wilson(8, 2) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert tally.f1_interval[0] < tally.f1 < tally.f1_interval[1]
    assert Tally(missed=3).precision is None


def test_equal_confidences_pass_a_threshold_together():
    assert by_threshold([(0.5, True), (0.9, True), (0.5, False)], 3) == [
        (0.9, Tally(1, 0, 2)),
        (0.5, Tally(2, 1, 1)),
    ]
