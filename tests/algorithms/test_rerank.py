import pytest
from qgis.core import QgsProcessingException, QgsVectorLayer

from archaeo_detect_plugin.algorithms.support.search.record import record_of
from tests import landscape, look_alikes, support
from tests.support import edit_layer, read_layer
from tests.tiles import write_tiles

VERDICTS = {0: {"verdict": "accepted", "note": "plain"}, 1: {"verdict": "rejected"}}


@pytest.mark.parametrize("ground", ["RASTER", "FOLDER"])
def test_candidates_like_the_accepted_come_first(run, weights, log, tmp_path, ground):
    if ground == "RASTER":
        terrain = landscape.write_raster(tmp_path / "dtm.tif", look_alikes.heights())
    else:
        terrain = write_tiles(tmp_path / "tiles", look_alikes.heights(), shift=(0, 0))[0].parents[1]
    reviewed = look_alikes.write_candidates(tmp_path / "reviewed.gpkg", VERDICTS, "EPSG:4326")
    results = run("rerank", log, INPUT=reviewed, OUTPUT=tmp_path / "ranked.gpkg", **{ground: terrain})
    before, after = read_layer(reviewed), read_layer(results["OUTPUT"])
    best_first = sorted(after, key=lambda row: -row["priority"])
    assert [row["truth"] for row in best_first] == ["barrow"] * 6 + ["bomb_crater"] * 6
    assert (after[0]["priority"], after[1]["priority"]) == (1, 0)
    for old, new in zip(before, after, strict=True):
        assert old.pop("shape").Equals(new.pop("shape"))
        assert new == {**old, "priority": new["priority"]}
    assert results["SITES_LEFT"] is None
    assert "too early" in str(log)


def test_a_ranked_layer_is_still_a_run_that_can_be_repeated(run, weights, log, dtm, detections, tmp_path):
    ranked = tmp_path / "ranked.gpkg"
    run("rerank", log, INPUT=detections, OUTPUT=ranked)
    assert "only follows the confidence" in str(log)
    run("detect", INPUT=dtm, OUTPUT=ranked)
    assert "priority" not in read_layer(ranked)[0]
    assert not list(tmp_path.glob("*reviewed*"))

    run("rerank", log, INPUT=edit_layer(detections, {0: {"verdict": "rejected"}}), OUTPUT=ranked)
    assert "No candidate has been accepted yet" in str(log)
    original, copied = (record_of(QgsVectorLayer(str(path))) for path in (detections, ranked))
    assert (copied.detections, copied.ground) == (original.detections, original.ground)
    assert run("detect", INPUT=dtm, OUTPUT=ranked)["OUTPUT"] == str(ranked)
    assert [row["verdict"] for row in read_layer(ranked)].count("rejected") == 1


def test_a_priority_that_someone_typed_is_their_work(run, dtm, detections, tmp_path):
    edit_layer(detections, {0: {"priority": "urgent"}})
    with pytest.raises(QgsProcessingException, match="of its own"):
        run("rerank", INPUT=detections, OUTPUT="memory:")
    run("detect", INPUT=dtm, OUTPUT=detections)
    assert read_layer(tmp_path / "sites.reviewed-1.gpkg")[0]["priority"] == "urgent"


def test_candidates_off_the_raster(run, weights, log, dtm, tmp_path):
    def write(name, *rows):
        return support.write_layer(tmp_path / name, [(support.point(*place), row) for place, row in rows])

    far = ((9000, 0), {"confidence": 0.9}), ((9100, 0), {"confidence": 0.2})
    reviewed = write("some.gpkg", ((40, 45), {"confidence": 0.5, "verdict": "accepted"}), *far)
    rows = read_layer(run("rerank", log, INPUT=reviewed, RASTER=dtm, OUTPUT=tmp_path / "o.gpkg")["OUTPUT"])
    assert 1 > rows[1]["priority"] > rows[2]["priority"] > 0
    assert "no data under 2 candidates" in str(log)
    elsewhere = write("none.gpkg", ((9200, 0), {"verdict": "accepted"}), *far)
    with pytest.raises(QgsProcessingException, match="None of the accepted or rejected"):
        run("rerank", INPUT=elsewhere, RASTER=dtm, OUTPUT="memory:")
    with pytest.raises(QgsProcessingException, match="does not say where"):
        run("rerank", INPUT=elsewhere, OUTPUT="memory:")
