"""Whole commands against the peers, through qgis_process and through processing.run."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from osgeo import gdal

from archaeo_detect_plugin.core.card import read_card

from .mosaics import TILE, mirrored_tile, terrain_tiles, write_mosaic
from .timed_profile import Run, TimedProfile, in_engine

_TILE_MPX = TILE**2 / 1e6


def _line(run: Run, mpx: float, unit: float) -> str:
    rate = mpx / run.seconds
    return f"{run.seconds:.1f} s, {rate:.2f} Mpx/s, × {rate / unit:.2f}, {run.peak_bytes / 1e9:.2f} GB"


def _both_ways(
    profile: TimedProfile, title: str, mpx: float, unit: float, algorithm: str, **given: object
) -> None:
    command, (call,) = profile.run(algorithm, **given), profile.run_in_python(algorithm, 1, **given)
    polygons = f", {command.results['COUNT']} polygons" if "COUNT" in command.results else ""
    print(f"{title}, {mpx:.0f} Mpx{polygons}")
    print(f"    qgis_process:   {_line(command, mpx, unit)}\n    processing.run: {_line(call, mpx, unit)}")


def speed_and_memory(profile: TimedProfile, data: Path, results: Path) -> None:
    yardstick = float(in_engine("peers.yardstick"))
    print(f"The yardstick is {yardstick:.2f} Mpx/s. × is the rate in yardsticks.")
    with TemporaryDirectory(dir=results) as folder:
        _bundled(profile, data, Path(folder), yardstick)
        _imagery(profile, data, Path(folder), yardstick)


def _bundled(profile: TimedProfile, data: Path, folder: Path, yardstick: float) -> None:
    tiles, raster = terrain_tiles(data), folder / "dtm.tif"
    given = {"INPUT": raster, "OUTPUT": folder / "found.gpkg"}
    write_mosaic(raster, tiles, 1, 1, 0.5)
    cold, warm = profile.run("detect", **given), profile.run_in_python("detect", 2, **given)[1]
    print(f"bundled, 1 km²: {cold.seconds:.1f} s cold (target: 6), {warm.seconds:.1f} s with a warm engine")
    write_mosaic(raster, tiles, 4, 4, 0.5)
    _both_ways(profile, "bundled (target: × 3)", 16 * _TILE_MPX, yardstick, "detect", **given)
    write_mosaic(raster, [tile[:, ::2, ::2] for tile in tiles], 4, 4, 1)
    print(
        "bundled, the same from 1 m cells: "
        f"{_line(profile.run('detect', **given), 16 * _TILE_MPX, yardstick)}"
    )
    write_mosaic(raster, tiles, 8, 20, 0.5, strips=True)
    print(
        "bundled, ten times the area, in strips: "
        f"{_line(profile.run('detect', **given), 160 * _TILE_MPX, yardstick)}"
    )


def _imagery(profile: TimedProfile, data: Path, folder: Path, yardstick: float) -> None:
    """Each network is first trained for a short while, so that it gives a result of a usual size."""
    dubai, raster, model = data / "dubai-imagery", folder / "image.tif", folder / "model.safetensors"
    tiles = [mirrored_tile(dubai / "test_5.tif")]
    given = {"INPUT": raster, "MODEL": model, "OUTPUT": folder / "found.gpkg"}

    def train(**network: str) -> None:
        labels = {"INPUT": dubai / "train_1.tif", "LABELS": dubai / "train.gpkg", "CLASS_FIELD": "class"}
        run = profile.run("train", **labels, **network, EPOCHS=1, OUTPUT=model)
        record = read_card(model).training
        patches = record["steps_per_epoch"] * record["batch_size"]
        print(
            f"training {' '.join(network.values())}: {patches} patches and a validation in "
            f"{run.seconds:.0f} s, {run.peak_bytes / 1e9:.2f} GB"
        )

    write_mosaic(raster, tiles, 4, 4, 1)
    train(ARCHITECTURE="simplenet")
    _both_ways(profile, "SimpleNet (target: × 5)", 16 * _TILE_MPX, yardstick, "detect", **given)
    noisy = profile.run("detect", **given, MIN_AREA=0)
    print(
        f"SimpleNet with every speck, {noisy.results['COUNT']} polygons: "
        f"{_line(noisy, 16 * _TILE_MPX, yardstick)}"
    )
    large = {**given, "INPUT": write_mosaic(folder / "large.tif", tiles, 8, 8, 1)}
    print(
        f"SimpleNet, four times the area: {_line(profile.run('detect', **large), 64 * _TILE_MPX, yardstick)}"
    )
    train(ENCODER="resnet18")
    _both_ways(profile, "ResNet-18 (target: × 0.8)", 16 * _TILE_MPX, yardstick, "detect", **given)
    write_mosaic(raster, tiles, 2, 2, 1)
    train(ARCHITECTURE="segnet")
    bare = float(in_engine("peers.bare_segnet"))
    run = profile.run("detect", **given)
    print(
        f"SegNet (target: × 0.8 of its bare forward pass, {bare:.3f} Mpx/s), 16 Mpx: "
        f"{_line(run, 4 * _TILE_MPX, bare)}"
    )


def relief(profile: TimedProfile, data: Path, results: Path) -> None:
    with TemporaryDirectory(dir=results) as name:
        raster = write_mosaic(Path(name, "dtm.tif"), terrain_tiles(data), 4, 4, 0.5)
        array = Path(name, "dtm.npy")
        with gdal.Open(str(raster)) as dataset:
            # A quarter serves: its arrays are far beyond any cache already, and larger ones are no quicker.
            np.save(array, dataset.ReadAsArray(0, 0, 2 * TILE, 2 * TILE))
        for visualisation in ("skyview", "openness", "dominance"):
            theirs = float(in_engine("peers.rvt_rate", array, visualisation))
            title = f"{visualisation} (target: × 4 of RVT's computation alone, {theirs:.2f} Mpx/s)"
            given = {"INPUT": raster, "VISUALISATION": visualisation, "OUTPUT": Path(name, "relief.tif")}
            _both_ways(profile, title, 16 * _TILE_MPX, theirs, "relief", **given)
