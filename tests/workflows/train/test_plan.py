"""The plan is a pure function, so none of this trains."""

from dataclasses import replace
from pathlib import Path

import pytest

from archaeo_detect_plugin.core.card import InputRecipe, SiteClass
from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.inventory import Record, class_key
from archaeo_detect_plugin.geo.vector.hits import point
from archaeo_detect_plugin.geo.vector.labels import Label
from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL
from archaeo_detect_plugin.workflows.train.plan import TrainingData, plan_training
from archaeo_detect_plugin.workflows.train.settings import ReviewSource, TrainSettings
from archaeo_detect_plugin.workflows.train.starting_model import Model

BUNDLED = Model.read(BUNDLED_MODEL)
KINDS = ("barrow", "charcoal_kiln", "bomb_crater")
OWN = Model(
    Path("own.safetensors"),
    replace(
        BUNDLED.card,
        classes=(SiteClass("shieling", "#000000", True, 9), SiteClass("hollow way", "#ffffff", False, 4)),
        threshold=0.6,
        training={},
    ),
)
REVIEW = ReviewSource(threshold=0.5, knows_ground=True)


def planned(counts, start=BUNDLED, alike=None, **settings):
    names = [name for name, count in counts.items() for _ in range(count)]
    labels = [
        Label(Record(f"row {number}", b"", name, 7), point(50 * number, 0), number)
        for number, name in enumerate(names)
    ]
    likeness = {class_key(name): kind for name, kind in (alike or {}).items()}
    data = TrainingData(InputRecipe("terrain"), 1, labels, likeness if start else {}, likeness)
    return plan_training(TrainSettings(Path("python"), Path("checkpoint"), **settings), data, start)


def names(result):
    return [entry.name for entry in result.card.classes]


@pytest.mark.parametrize("counts", [{"background": 20}, {"Shieling": 2, "background": 5, "ignore": 40}])
def test_a_review_keeps_all_the_classes_and_the_threshold_of_the_users_model(counts):
    result = planned(counts, OWN, review=REVIEW)
    assert result.card.classes == OWN.card.classes
    assert (result.plan.threshold, result.plan.review_threshold) == (0.6, 0.5)


def test_rejections_alone_need_a_model():
    with pytest.raises(UserError, match=r"only rejections.*START_FROM"):
        planned({"background": 20}, None, review=REVIEW)


@pytest.mark.parametrize("start", [BUNDLED, None])
def test_simulated_barrows_are_taught_under_their_local_name(start):
    result = planned({"Grabhügel": 12}, start, {"Grabhügel": "barrow"}, simulate=KINDS)
    assert names(result) == ["Grabhügel", "charcoal_kiln", "bomb_crater"]
    assert result.plan.simulate["barrow"] == "Grabhügel"
    assert result.plan.takes_after.get("Grabhügel") == (start and "barrow")


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"Grabhügel": 8}, ["Grabhügel", *KINDS[1:]]),
        ({"Grabhügel": 8, "barrow": 4}, [*KINDS, "Grabhügel"]),
        ({"Grabhügel": 2}, [*KINDS, "Grabhügel"]),
        ({"bunker": 8}, [*KINDS, "bunker"]),
    ],
)
def test_a_new_name_in_a_review_replaces_a_class_only_where_it_stands_for_it(counts, expected):
    assert names(planned(counts, alike={"Grabhügel": "barrow"}, review=REVIEW)) == expected


def test_few_sites_get_a_short_fine_tuning_at_the_first_threshold():
    few, many, unlike = (
        planned({"mound": count}, alike=alike).plan
        for count, alike in ((15, {"mound": "barrow"}), (100, {"mound": "barrow"}), (15, {}))
    )
    assert (few.enough_patches, few.threshold, few.fine_tuning) == (1200, BUNDLED.card.threshold, True)
    assert (many.enough_patches, many.threshold, many.fine_tuning) == (None, None, True)
    assert (unlike.enough_patches, unlike.threshold, unlike.fine_tuning) == (None, None, False)


@pytest.mark.parametrize(
    ("start", "settings", "only_near_verdicts", "screen_at"),
    [
        (None, {"review": REVIEW}, True, None),
        (None, {"review": REVIEW, "surveyed": True}, False, None),
        (BUNDLED, {"review": REVIEW, "recipe": "kazimi"}, False, 0.5),
        (BUNDLED, {"review": ReviewSource(), "recipe": "kazimi"}, True, 0.5),
        (BUNDLED, {"review": REVIEW, "cell_size_m": 1}, True, None),
    ],
)
def test_a_review_that_trains_anew_teaches_no_unseen_candidate_as_background(
    start, settings, only_near_verdicts, screen_at
):
    result = planned({"barrow": 12, "background": 3}, start, **settings)
    assert (result.only_near_verdicts, result.plan.screen_at) == (only_near_verdicts, screen_at)
