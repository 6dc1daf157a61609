import numpy as np
import pytest

from archaeo_detect_plugin.workflows.similar.ranking import rank
from archaeo_detect_plugin.workflows.similar.sites_left import SitesLeft, sites_left, why_too_early


def made_list(count=300, seed=0):
    """A fifth are sites. Sites, and each of four kinds of false alarm, look alike."""
    rng = np.random.default_rng(seed)
    kinds = np.arange(count) % 5
    vectors = rng.normal(size=(5, 96))[kinds] + rng.normal(size=(count, 96))
    return vectors, kinds == 0, rng


def verdicts_of(is_site, judged):
    return np.where(np.arange(len(is_site)) < judged, np.where(is_site, "accepted", "rejected"), "")


def sites_come_first(priorities, is_site):
    return priorities[is_site].min() > priorities[~is_site].max()


@pytest.mark.parametrize("confidence", ["useless", "missing", "constant"])
def test_appearance_decides_where_confidence_says_nothing(confidence):
    vectors, is_site, rng = made_list()
    confidences = {"useless": rng.random(300), "missing": np.full(300, np.nan), "constant": np.ones(300)}
    priorities = rank(vectors, confidences[confidence], verdicts_of(is_site, 30)).priorities
    assert sites_come_first(priorities[30:], is_site[30:])
    assert priorities[:30].tolist() == is_site[:30].tolist()
    assert 0 < priorities[30:].min() < priorities[30:].max() < 1


def test_confidence_decides_where_appearance_says_nothing():
    _, is_site, rng = made_list()
    confidences = 0.5 * is_site + 0.2 * rng.random(300)
    priorities = rank(rng.normal(size=(300, 96)), confidences, verdicts_of(is_site, 30)).priorities
    assert is_site[30:][np.argsort(-priorities[30:])[:54]].mean() > 0.85


def test_one_rejection_lowers_its_like_and_leaves_the_confidence_in_force():
    vectors, is_site, _ = made_list()
    confidences, verdicts = np.linspace(1, 0, 300), np.array(["rejected"] + [""] * 299)
    priorities = rank(vectors, confidences, verdicts).priorities
    assert priorities[5] < priorities[6:10].min()
    assert priorities[~is_site][:20].min() > priorities[~is_site][-20:].max()


def test_without_verdicts_or_descriptions_the_confidence_gives_the_order():
    vectors, is_site, rng = made_list()
    confidences = rng.random(300)
    unranked = rank(vectors, confidences, verdicts_of(is_site, 0)).priorities
    assert (np.argsort(unranked) == np.argsort(confidences)).all()
    vectors[200:] = 0
    undescribed = rank(vectors, confidences, verdicts_of(is_site, 30)).priorities[200:]
    assert (np.argsort(undescribed) == np.argsort(confidences[200:])).all()


def test_a_long_list_with_many_verdicts():
    vectors, is_site, rng = made_list(3000)
    priorities = rank(vectors, rng.random(3000), verdicts_of(is_site, 1000)).priorities
    assert sites_come_first(priorities[1000:], is_site[1000:])


def estimate(vectors, confidences, verdicts):
    return sites_left(rank(vectors, confidences, verdicts).scores, confidences, verdicts)


def test_verdicts_from_an_earlier_round_are_said_not_to_count():
    vectors, is_site, rng = made_list()
    confidences, verdicts = rng.random(300), verdicts_of(is_site, 55)
    assert "latest search" not in why_too_early(confidences, verdicts_of(is_site, 5))
    confidences[:50] = np.nan
    assert estimate(vectors, confidences, verdicts) is None
    assert "leaves out 50 verdicts" in why_too_early(confidences, verdicts)


def test_the_range_holds_the_sites_left_and_falls_when_all_are_found():
    vectors, is_site, rng = made_list()
    confidences = rng.random(300)
    assert estimate(vectors, confidences, verdicts_of(is_site, 10)) is None
    low, _, high = estimate(vectors, confidences, verdicts_of(is_site, 50))
    assert 25 < low <= is_site[50:].sum() <= high < 100
    all_found = np.where(is_site, "accepted", verdicts_of(is_site, 100))
    assert estimate(vectors, confidences, all_found).high < low / 2
    assert estimate(vectors, confidences, verdicts_of(is_site, 300)) == SitesLeft(0, 0, 0)
