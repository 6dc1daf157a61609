import pytest
from hypothesis import given
from hypothesis import strategies as st

from archaeo_detect_plugin.core.tables.formulas import guarded, unguarded

TEXTS = st.lists(st.sampled_from(["'", " ", "=", "-", "+", "@", "\t", "of:=", "a"]), max_size=5).map("".join)


@given(TEXTS, st.sampled_from([".csv", ".CSV", ".ods", ".gpkg"]))
def test_reading_gives_back_what_was_typed(text, suffix):
    assert unguarded(guarded(text, suffix), suffix) == text


@given(TEXTS)
def test_no_cell_starts_like_a_formula(text):
    assert not guarded(text, ".csv").lstrip(" ").startswith(("=", "+", "-", "@", "\t"))
    assert not guarded(text, ".ods").startswith("of:=")


@pytest.mark.parametrize("value", ["'t Hoge Veld", "'", "barrow", -1.5, None])
def test_other_values_are_left_alone(value):
    assert guarded(value, ".csv") == unguarded(value, ".csv") == value
