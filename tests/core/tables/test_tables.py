import pytest
from hypothesis import given
from hypothesis import strategies as st

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.inventory import class_key, spellings, tidy_class
from archaeo_detect_plugin.core.tables.columns import read_table


def places(rows):
    return [(x, y) for _, x, y, _ in read_table(rows, "t").rows]


@given(
    st.integers(-(10**9), 10**9),
    st.sampled_from([("", "."), ("", ","), (",", "."), (".", ","), ("\xa0", ","), ("'", ".")]),
)
def test_numbers_in_any_locale(hundredths, marks):
    text = f"{hundredths / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})
    assert places([["x", "y"], [text, text]]) == [(hundredths / 100,) * 2]


def test_titles_blank_rows_and_units_in_the_header():
    rows = [
        ["Barrows 2026", None, None],
        [None] * 3,
        [" Easting (m)", "NORTHING", "kind"],
        ["1", "2", "a"],
        [None] * 3,
        [None, None, "Total"],
    ]
    table = read_table(rows, "t")
    assert table.rows == [(4, 1, 2, ["1", "2", "a"])]
    assert table.unplaced == [6]


def test_three_decimals_are_settled_by_the_other_numbers():
    assert places([["x", "y"], ["500,125", "6650000,125"]]) == [(500.125, 6650000.125)]
    assert places([["lat", "lon"], ["59.125", "15.500"]]) == [(15.5, 59.125)]
    assert places([["x", "y"], ["500,125", "6,650,125"]]) == [(500125, 6650125)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["x", "y"], ["500,125", "2"]], "row 2, column x.*thousands"),
        ([["x", "y"], ["1", "n/a"]], "row 2, column y.*not a number"),
        ([["a", "b"]], "no filled columns"),
    ],
)
def test_refusals(rows, cause):
    with pytest.raises(UserError, match=cause):
        read_table(rows, "t")


def test_spellings_of_a_class_are_one_class():
    names = [tidy_class(value) for value in ("Barrow", "barrow ", "BARROW", "Ho\u0308g", "Hög", 1, 1.0, "1")]
    assert sorted(spellings(names).values()) == ["1", "Hög", "barrow"]
    assert class_key("Bomb crater") == class_key("bomb_crater")


def test_a_row_of_totals_is_no_site():
    rows = [["name", "x", "y"], ["a", "500100", "6650100"], ["b", "500200", "6650300"]]
    table = read_table([*rows, ["Summe", "1000300", "13300400"]], "t")
    assert (len(table.rows), table.unplaced) == (2, [4])
    assert len(read_table([["x", "y"], [0, 10], [10, 0], [10, 10]], "t").rows) == 3
