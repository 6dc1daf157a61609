"""How much verdicts improve the order of a list, and how well the sites left in it are estimated."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from archaeo_detect_plugin.core.similarity import COMPONENTS
from archaeo_detect_plugin.core.verdicts import ACCEPTED, REJECTED
from archaeo_detect_plugin.runtime.warm import stop_idle_engine
from archaeo_detect_plugin.workflows.similar.ranking import rank
from archaeo_detect_plugin.workflows.similar.sites_left import sites_left

from .candidate_lists import KnownList, Labelled, found_by_example, found_by_model
from .timed_profile import TimedProfile
from .verdicts import train_weak_map_model

_VERDICTS, _DRAWS, _SHARE_FOUND = 30, 20, 0.95
_ESTIMATE_EVERY = 5


def by_verdicts(profile: TimedProfile, data: Path, results: Path) -> None:
    print(f"False alarms met before {_SHARE_FOUND:.0%} of the sites. The target is a quarter of them.")
    rng = np.random.default_rng(0)
    # By the kind of review: the low, likely and high estimates, and the truth.
    estimates: dict[str, list[tuple[int, ...]]] = defaultdict(list)
    for title, known in _lists(profile, data, results):
        print(f"{title}: {known.is_site.sum()} sites among {len(known.is_site)} candidates")
        useless = known._replace(confidences=rng.permutation(known.confidences))
        for name, shown in (("random verdicts", known), ("random verdicts, shuffled confidence", useless)):
            draws = [rng.permutation(len(known.is_site))[:_VERDICTS] for _ in range(_DRAWS)]
            before, after = np.mean([_before_and_after(shown, judged) for judged in draws], 0)
            print(f"  {_VERDICTS} {name}: {before:.1f} before, {after:.1f} after")
            estimates[name] += _estimates(shown, draws)
        orders = {"by confidence": np.arange(len(known.is_site)), "in the panel's order": _live_order(known)}
        for name, order in orders.items():
            print(f"  a review {name}: {_false_alarms(known.is_site[order])}")
            # Long after the last site, any estimate is right.
            end = min(len(order), 2 * known.is_site.sum())
            stages = [order[:count] for count in range(_ESTIMATE_EVERY, end, _ESTIMATE_EVERY)]
            estimates[f"a review {name}"] += _estimates(known, stages)
    stop_idle_engine()
    for name, rows in estimates.items():
        low, likely, high, truth = np.array(rows).T
        print(
            f"Sites left, {name} ({len(rows)} estimates): the truth is in the range in "
            f"{np.mean((low <= truth) & (truth <= high)):.0%} and above it in {np.mean(truth > high):.0%}. "
            f"Medians: {np.median(truth):.0f} left, an error of {np.median(abs(likely - truth)):.0f}, "
            f"a range {np.median(high - low):.0f} wide."
        )
    _time_it(rng)


def _lists(profile: TimedProfile, data: Path, results: Path) -> Iterator[tuple[str, KnownList]]:
    stem, maps, galicia = results / "ranking", data / "bulgaria-map-mounds", data / "galicia-mounds"
    symbols = Labelled(maps / "test.tif", maps / "test.geojson", 35, 40)
    mounds = Labelled(data / "laboreiro-mounds/dtm.tif", data / "laboreiro-mounds/mounds.geojson", 7.5, 7.5)
    for title, labelled in {
        "Xanten": Labelled(data / "xanten/hees", data / "xanten/bunkers.geojson", 15, 15, "*.tif"),
        "Laboreiro": mounds,
        "Galicia": Labelled(galicia, galicia / "test.geojson", 10, 10, "test_*.tif"),
        "Bulgaria": symbols,
    }.items():
        yield f"{title}, by example", found_by_example(profile, labelled, stem)
    yield "Laboreiro, the bundled model at 0.1", found_by_model(profile, mounds, stem, "", 0.1)
    weak = stem.with_suffix(".safetensors")
    train_weak_map_model(profile, maps, weak)
    yield "Bulgaria, a weak model at 0.3", found_by_model(profile, symbols, stem, weak, 0.3)


def _verdicts(known: KnownList, judged: np.ndarray) -> np.ndarray:
    is_judged = np.isin(np.arange(len(known.is_site)), judged)
    return np.where(is_judged, np.where(known.is_site, ACCEPTED, REJECTED), "")


def _false_alarms(is_site: np.ndarray) -> int:
    """In a list that is in the order of its review."""
    end = np.searchsorted(np.cumsum(is_site), math.ceil(_SHARE_FOUND * is_site.sum()))
    return int(np.count_nonzero(~is_site[:end]))


def _before_and_after(known: KnownList, judged: np.ndarray) -> list[int]:
    """Among the candidates without a verdict."""
    verdicts = _verdicts(known, judged)
    priorities, rest = rank(known.vectors, known.confidences, verdicts).priorities, verdicts == ""
    orders = (np.argsort(-merit[rest], kind="stable") for merit in (known.confidences, priorities))
    return [_false_alarms(known.is_site[rest][order]) for order in orders]


def _live_order(known: KnownList) -> np.ndarray:
    order: list[int] = []
    for _ in known.is_site:
        priorities = rank(known.vectors, known.confidences, _verdicts(known, np.array(order))).priorities
        priorities[order] = -1
        order.append(int(priorities.argmax()))
    return np.array(order)


def _estimates(known: KnownList, reviews: list[np.ndarray]) -> Iterator[tuple[int, ...]]:
    for judged in reviews:
        verdicts = _verdicts(known, judged)
        scores = rank(known.vectors, known.confidences, verdicts).scores
        if left := sites_left(scores, known.confidences, verdicts):
            yield *left, int(known.is_site[verdicts == ""].sum())


def _time_it(rng: np.random.Generator) -> None:
    count = 10_000
    vectors = rng.normal(size=(count, COMPONENTS)).astype(np.float32)
    known = KnownList(rng.random(count), vectors, rng.random(count) < 0.3)
    for given in (30, 1000):
        verdicts, seconds = _verdicts(known, np.arange(given)), []
        for _ in range(5):
            started = time.process_time()
            sites_left(rank(vectors, known.confidences, verdicts).scores, known.confidences, verdicts)
            seconds.append(time.process_time() - started)
        print(
            f"{count:,} candidates and {given:,} verdicts take {1000 * np.median(seconds):.0f} ms of "
            "processor time (target: 200)."
        )
