"""`make bench`. Run it on an idle computer; `make bench ONLY="detection speed"` picks parts."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from . import (
    detection,
    few_labels,
    gallery,
    panel,
    pretraining,
    ranking,
    similar,
    spectral,
    speed,
    stability,
    survey,
    training,
    verdicts,
)
from .timed_profile import TimedProfile

PARTS = {
    "detection": detection.accuracy,
    "gallery": gallery.draw,
    "stability": stability.same_ground,
    "speed": speed.speed_and_memory,
    "relief": speed.relief,
    "survey": survey.district,
    "planning": survey.planning,
    "kills": survey.kills,
    "verdicts": verdicts.one_round,
    "rejections": verdicts.rejections,
    "ranking": ranking.by_verdicts,
    "similar": similar.accuracy,
    "similarspeed": similar.speed,
    "fewlabels": few_labels.thirty_mounds,
    "simulate": few_labels.no_labels,
    "pretraining": pretraining.experiment,
    "statlog": spectral.statlog,
    "landsat": spectral.papers_tables,
    "spectralspeed": spectral.against_peers,
    "mapmounds": training.map_mounds,
    "dubai": training.dubai,
    "peer": training.against_plain_loop,
    "networks": training.three_networks,
    "panel": panel.latency,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if not arguments.data.is_dir():
        parser.error(
            f"the benchmarks need the data sets of docs/measurements.md in {arguments.data}; set DATA"
        )
    results = Path("build/bench").absolute()
    results.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        profile = TimedProfile(Path(folder))
        for name in arguments.parts or PARTS:
            print(f"\n== {name} ==")
            PARTS[name](profile, arguments.data.absolute(), results)


main()
