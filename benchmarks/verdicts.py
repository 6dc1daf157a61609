"""One round of review and fine-tuning, scored on other ground of the same landscape."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from osgeo import gdal, ogr, osr

from archaeo_detect_plugin.geo.vector.hits import point
from archaeo_detect_plugin.geo.vector.shapes import union
from tests import landscape

from .detection import object_scores
from .mosaics import TILE, terrain_tiles, write_mosaic
from .timed_profile import TimedProfile

_VERDICTS, _MINUTES = 50, 5
_REJECTIONS, _REJECTION_MINUTES = 20, 3
_SITES_A_TILE, _HEAPS_A_TILE, _STAMP = 5, 4, 96


class _Ground(NamedTuple):
    raster: Path
    inventory: Path


def one_round(profile: TimedProfile, data: Path, results: Path) -> None:
    print("The target is half the false alarms, and no lower recall.")
    maps, first = data / "bulgaria-map-mounds", results / "verdicts-first.safetensors"
    reviewed, other = (_Ground(maps / f"{name}.tif", maps / f"{name}.geojson") for name in ("train", "test"))
    train_weak_map_model(profile, maps, first)
    _round(profile, "map mounds", results / "verdicts-maps", reviewed, other, 40, first)
    tiles = terrain_tiles(data)
    reviewed, other = [
        _with_sites(tiles[start : start + 6], results / f"verdicts-{start}.tif", 100 + start)
        for start in (0, 6)
    ]
    _round(profile, "lowland with generated sites", results / "verdicts-lowland", reviewed, other, 7.5, "")


def train_weak_map_model(profile: TimedProfile, maps: Path, model: Path) -> None:
    """A first model such as a user has: from the labels of one end of the training sheet."""
    raster, labels = maps / "train.tif", maps / "train.geojson"
    with gdal.Open(str(raster)) as sheet:
        west, cell, _, north, _, _ = sheet.GetGeoTransform()
        end = f"{west},{west + cell * sheet.RasterXSize / 4},{north - cell * sheet.RasterYSize},{north}"
    profile.run("train", INPUT=raster, LABELS=labels, RADIUS=35, AREA=end, EPOCHS=4, OUTPUT=model)


def rejections(profile: TimedProfile, data: Path, results: Path) -> None:
    """Whether rejected candidates stay away, and what that costs on the real mounds of another country."""
    print("The targets are at most 1 in 10 back, and a fall in F1 of at most 0.05.")
    mounds = data / "laboreiro-mounds"

    def detected(raster: Path, name: str, **options: object) -> Path:
        path = results / f"rejections-{name}.gpkg"
        path.unlink(missing_ok=True)
        profile.run("detect", INPUT=raster, OUTPUT=path, **options)
        return path

    def scored(model: Path | str) -> str:
        given = {"REFERENCE": mounds / "mounds.geojson", "ONLY_CLASS": "barrow", "TOLERANCE": 7.5}
        found = detected(mounds / "dtm.tif", "mounds", MODEL=model)
        return object_scores(profile.run("evaluate", INPUT=found, OUTPUT="memory:", **given).results)

    print(f"bundled model, Laboreiro: {scored('')}")
    for folder, threshold in (("lowland/lookalikes", ""), ("lowland/test", 0.5), ("xanten/train", "")):
        mosaic, model = results / "rejections.vrt", results / "rejections.safetensors"
        gdal.BuildVRT(str(mosaic), sorted(map(str, (data / folder).glob("*.tif")))).Close()
        review = detected(mosaic, "review", THRESHOLD=threshold)
        rejected, others = _reject_the_first(review)
        profile.run("train", INPUT=mosaic, LABELS=review, MAX_MINUTES=_REJECTION_MINUTES, OUTPUT=model)
        with gdal.OpenEx(str(detected(mosaic, "again", MODEL=model, THRESHOLD=threshold))) as dataset:
            again = union(row.GetGeometryRef().Clone() for row in dataset.GetLayer(0))
        back, kept = (sum(shape.Intersects(again) for shape in shapes) for shapes in (rejected, others))
        print(
            f"{folder}: {back} of {len(rejected)} rejected came back, and {kept} of {len(others)} others; "
            f"Laboreiro: {scored(model)}"
        )


def _reject_the_first(review: Path) -> tuple[list[ogr.Geometry], list[ogr.Geometry]]:
    """Barrows and kilns before craters, since many of the craters are real. Returns those, and the rest."""
    with ogr.Open(str(review), 1) as dataset:
        layer = dataset.GetLayer(0)
        layer.CreateField(ogr.FieldDefn("verdict"))
        rows = sorted(layer, key=lambda row: row["class"] == "bomb_crater")
        for row in rows[:_REJECTIONS]:
            row["verdict"] = "rejected"
            layer.SetFeature(row)
        shapes = [row.GetGeometryRef().Clone() for row in rows]
    return shapes[:_REJECTIONS], shapes[_REJECTIONS:]


def _round(
    profile: TimedProfile,
    title: str,
    stem: Path,
    reviewed: _Ground,
    other: _Ground,
    tolerance: float,
    first: Path | str,
) -> None:
    def marked(ground: _Ground, model: Path | str, **options: object) -> tuple[Path, dict[str, Any]]:
        found, scored = stem.with_suffix(".gpkg"), stem.with_suffix(".scored.gpkg")
        for path in (found, scored):
            path.unlink(missing_ok=True)
        profile.run("detect", INPUT=ground.raster, MODEL=model, OUTPUT=found, **options)
        return scored, profile.run(
            "evaluate", INPUT=found, REFERENCE=ground.inventory, TOLERANCE=tolerance, OUTPUT=scored
        ).results

    def report(when: str, model: Path | str) -> None:
        scores = marked(other, model)[1]
        print(
            f"{title}, {when}: {scores['KNOWN']} of {scores['KNOWN'] + scores['MISSED']} found, "
            f"{scores['NEW']} false alarms"
        )

    report("before", first)
    scored, _ = marked(reviewed, first, THRESHOLD=0.5)
    accepted, given = _give_verdicts(stem.with_suffix(".gpkg"), scored)
    print(f"{title}: {accepted} accepted and {given - accepted} rejected")
    model = stem.with_suffix(".safetensors")
    inputs = {"INPUT": reviewed.raster, "LABELS": stem.with_suffix(".gpkg"), "START_FROM": first}
    profile.run("train", **inputs, MAX_MINUTES=_MINUTES, OUTPUT=model, REPORT=stem.with_suffix(".html"))
    report("after", model)


def _give_verdicts(found: Path, scored: Path) -> tuple[int, int]:
    """To the most confident, as the inventory has it."""
    with gdal.OpenEx(str(scored)) as dataset:
        own = "det_id" if dataset.GetLayer(0).FindFieldIndex("det_id", True) >= 0 else "id"
        known = {row[own] for row in dataset.GetLayer(0) if row["status"] == "known"}
    with ogr.Open(str(found), 1) as dataset:
        layer = dataset.GetLayer(0)
        layer.CreateField(ogr.FieldDefn("verdict"))
        rows = list(layer)[:_VERDICTS]
        for row in rows:
            row["verdict"] = "accepted" if row["id"] in known else "rejected"
            layer.SetFeature(row)
        return sum(row["id"] in known for row in rows), len(rows)


def _with_sites(tiles: list[np.ndarray], path: Path, seed: int) -> _Ground:
    """Barrows and craters from `landscape`, which shares no code with the model's simulator."""
    rng, middle = np.random.default_rng(seed), _STAMP * landscape.CELL / 2
    bare, places = landscape.heights((), _STAMP, _STAMP), []
    for number, tile in enumerate(tiles):
        for row in range(_SITES_A_TILE):
            if rng.random() < 0.6:
                site = landscape.Site("barrow", middle, middle, rng.uniform(5, 10), rng.uniform(0.5, 1.3))
            else:
                site = landscape.Site(
                    "bomb_crater", middle, middle, rng.uniform(2.5, 5), rng.uniform(0.7, 1.5)
                )
            top, left = row * TILE // _SITES_A_TILE + int(rng.integers(200)), int(rng.integers(TILE - _STAMP))
            tile[0, top : top + _STAMP, left : left + _STAMP] += (
                landscape.heights((site,), _STAMP, _STAMP) - bare
            )
            places.append((number * TILE + left + _STAMP / 2, top + _STAMP / 2))
            if row < _HEAPS_A_TILE:
                top, left = row * TILE // _SITES_A_TILE + 304, int(rng.integers(TILE - _STAMP))
                tile[0, top : top + _STAMP, left : left + _STAMP] += _heap(rng)
    write_mosaic(path, tiles, 1, len(tiles), landscape.CELL)
    inventory = path.with_suffix(".geojson")
    inventory.unlink(missing_ok=True)
    with (
        gdal.Open(str(path)) as raster,
        ogr.GetDriverByName("GeoJSON").CreateDataSource(str(inventory)) as file,
    ):
        layer = file.CreateLayer("sites", osr.SpatialReference(raster.GetProjection()))
        for place in places:
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(point(*gdal.ApplyGeoTransform(raster.GetGeoTransform(), *place)))
            layer.CreateFeature(feature)
    return _Ground(path, inventory)


def _heap(rng: np.random.Generator) -> np.ndarray:
    """A look-alike that the model was never shown: an earth-covered tank, with rounded corners."""
    south, east = (np.mgrid[:_STAMP, :_STAMP] + 0.5 - _STAMP / 2) * landscape.CELL
    turned = (east + 1j * south) * np.exp(1j * rng.uniform(0, np.pi))
    r = (turned.real**4 + turned.imag**4) ** 0.25 / rng.uniform(4, 7)
    return rng.uniform(0.7, 1.5) * np.clip((1.1 - r) / 0.7, 0, 1)
