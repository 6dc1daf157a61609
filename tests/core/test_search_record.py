import io
import json
from dataclasses import replace
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from archaeo_detect_plugin.core.card import SiteClass
from archaeo_detect_plugin.core.search_record import Detected, SearchRecord, packed, read_record, write_record

RECORD = SearchRecord(
    searched_wkb=b"ground",
    crs_wkt="crs",
    threshold=0.4,
    classes=(SiteClass("Grabhügel", "#aa0000", True, 12.5),),
    model_path="",
    model_digest="0" * 64,
    detections={"a": Detected("Grabhügel", 0.75, 20.0, None, packed(b"outline"))},
    undetected={"b": Detected("Grabhügel", 0.5, 15.0, 0.3, packed(b"other"))},
)


def as_stored(record, folder):
    write_record(folder / "record", record, record.detections.items())
    return (folder / "record").read_bytes()


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return as_stored(RECORD, tmp_path_factory.mktemp("record"))


@pytest.mark.parametrize("count", [0, 5000, 10_001])
def test_a_record_comes_back_as_it_was(tmp_path, count):
    detections = {str(n): Detected("wall", n / 1e5, n, None, packed(b"%d" % n)) for n in range(count)}
    record = replace(RECORD, detections=detections)
    assert read_record(as_stored(record, tmp_path)) == record


@settings(max_examples=300, derandomize=True, deadline=None)
@given(data=st.data())
def test_damage_gives_no_record_and_never_a_wrong_one(stored, data):
    start = data.draw(st.integers(0, len(stored) - 1))
    rubbish = data.draw(st.binary(min_size=1, max_size=4))
    assert read_record(stored[:start] + rubbish + stored[start + len(rubbish) :]) in (None, RECORD)
    assert read_record(stored[:start]) is None


def test_a_later_format_is_not_guessed_at(stored):
    later = io.BytesIO()
    with ZipFile(io.BytesIO(stored)) as source, ZipFile(later, "w") as target:
        header = json.dumps(json.loads(source.read("record.json")) | {"format_version": 2})
        for name in source.namelist():
            target.writestr(name, header if name == "record.json" else source.read(name))
    assert read_record(later.getvalue()) is None


def test_a_row_is_the_runs_own_by_its_id_and_confidence():
    assert RECORD.own("a", "0.7500").wkb == b"outline"
    assert [RECORD.own(*row) for row in (("a", None), ("a", 0.7), ("b", 0.5))] == [None] * 3
