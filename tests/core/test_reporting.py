from pathlib import Path

import pytest

from archaeo_detect_plugin.core.card import read_card
from archaeo_detect_plugin.core.reporting import ReportingRule, outline_probability


@pytest.mark.parametrize(
    ("class_index", "confidence", "area_m2", "reported"),
    [
        (0, 0.8, 12, True),
        (0, 0.79996, 11.9999999, True),  # the layer shows 0.8 and 12
        (0, 0.7999, 50, False),
        (0, 0.99, 11.75, False),
        (1, 0.99, 11.75, True),
    ],
)
def test_an_object_is_judged_by_the_values_that_its_layer_shows(class_index, confidence, area_m2, reported):
    assert ReportingRule(0.8, (12, 3)).reports(class_index, confidence, area_m2) == reported


def test_the_users_values_replace_the_models():
    card = read_card(Path(__file__).parents[2] / "models" / "earthworks.safetensors")
    assert ReportingRule.of(card) == ReportingRule(card.threshold, (12, 15, 3))
    assert ReportingRule.of(card, 0.3, 0) == ReportingRule(0.3, (0, 0, 0))


def test_a_strict_threshold_shrinks_areas_but_not_compact_objects():
    assert [outline_probability(threshold, compact=True) for threshold in (0.3, 0.9)] == [0.3, 0.5]
    assert [outline_probability(threshold, compact=False) for threshold in (0.3, 0.9)] == [0.3, 0.9]
