import pytest

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.inventory import class_key, spellings
from archaeo_detect_plugin.core.misspellings import check_spelling


def doubts(rare, common, wanted=()):
    names = [rare, *[common] * 9]
    return check_spelling(names, [f"row {number}" for number in range(10)], "t", wanted)


def test_stray_punctuation_makes_no_class():
    names = [
        "hill fort",
        "hill fort",
        "Hill-fort",
        "hillfort.",
        "“hill–fort”",
        ".hill_fort",
        "hill fort\u200b",
    ]
    assert list(spellings(names).values()) == ["hill fort"]
    assert class_key("1.1.") == class_key("1.1")


@pytest.mark.parametrize(
    "names",
    [("barrow", "barrow?"), ("1.1", "11"), ("type 1.1", "type 11"), ("-1", "1"), ("I.II", "II.I"), ("-", "")],
)
def test_doubts_and_codes_stay_apart(names):
    assert len(spellings(names)) == 2


@pytest.mark.parametrize(
    ("rare", "common"),
    [("barow", "barrow"), ("barrrow", "barrow"), ("klin", "kiln"), ("barrows", "barrow"), ("hog", "hög")],
)
def test_a_slip_is_refused_where_it_matters(rare, common):
    with pytest.raises(UserError, match=f"“{rare}” .row 0. beside 9 entries of “{common}”"):
        doubts(rare, common)
    assert doubts(rare, common, ["cairn"]) == []


@pytest.mark.parametrize(
    ("rare", "common"),
    [("well", "wall"), ("ridge", "bridge"), ("gravel", "grave")],
)
def test_a_similar_word_is_only_named(rare, common):
    assert f"“{rare}” (row 0)" in doubts(rare, common)[0]


def test_other_classes_pass():
    assert doubts("type 1", "type 2") == doubts("cairn", "barrow") == doubts("phase II", "phase III") == []
