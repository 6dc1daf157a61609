"""archaeo:survey at the size of a district, and its planning at the size of a country."""

import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from osgeo import gdal

from tests.clean_profile import flags
from tests.landscape import write_raster

from .timed_profile import TimedProfile

_ROWS, _COLUMNS, _DETECT_ROWS = 20, 25, 5
_SMALL_TILES, _SMALL_SIDE = 50_000, 100


def district(profile: TimedProfile, data: Path, results: Path) -> None:
    sources = sorted((data / "lowland" / "test").glob("*.tif"))
    with TemporaryDirectory(dir=results) as name:
        folder = Path(name)
        (folder / "tiles").mkdir()
        tiles = [
            _shifted(
                sources[number % len(sources)],
                folder / "tiles" / f"{number:03}.tif",
                *divmod(number, _COLUMNS),
            )
            for number in range(_ROWS * _COLUMNS)
        ]
        mosaic = gdal.BuildVRT("", [str(tile) for tile in tiles[: _DETECT_ROWS * _COLUMNS]])
        gdal.Translate(
            str(folder / "one.tif"),
            mosaic,
            creationOptions=["TILED=YES", "COMPRESS=DEFLATE", "PREDICTOR=2", "ZLEVEL=1"],
        ).Close()
        one = profile.run("detect", INPUT=folder / "one.tif", OUTPUT=folder / "one.gpkg")
        given = {
            "FOLDER": folder / "tiles",
            "OUTPUT": folder / "found.gpkg",
            "OUTPUT_COVERAGE": folder / "seen.gpkg",
        }
        whole, again = profile.run("survey", **given), profile.run("survey", **given)
        stored = sum(path.stat().st_size for path in folder.rglob("*.block"))
    rates = [run.results["SEARCHED_KM2"] / run.seconds for run in (one, whole)]
    for title, run, rate in zip(("detect, one file", "survey"), (one, whole), rates, strict=True):
        print(
            f"{title}: {run.results['SEARCHED_KM2']:.0f} km² in {run.seconds:.0f} s, {rate:.2f} km²/s, "
            f"{run.peak_bytes / 1e9:.2f} GB"
        )
    print(f"survey runs at {rates[1] / rates[0]:.0%} of detect's rate (target: 90%, in under 1.5 GB)")
    print(f"again, with every block stored: {again.seconds:.1f} s; the blocks take {stored / 1e6:.1f} MB")


def _shifted(source: Path, path: Path, row: int, column: int) -> Path:
    path.write_bytes(source.read_bytes())
    with gdal.Open(str(path), gdal.GA_Update) as tile:
        tile.SetGeoTransform((150_000 + 1000 * column, 1, 0, 240_000 - 1000 * row, 0, -1))
    return path


def planning(profile: TimedProfile, data: Path, results: Path) -> None:
    with TemporaryDirectory(dir=results) as name:
        folder = Path(name)
        (folder / "tiles").mkdir()
        with gdal.Open(str(data / "terrain" / "slovenia.tif")) as dtm:
            heights = dtm.ReadAsArray(0, 0, _SMALL_SIDE, _SMALL_SIDE)
        marks = np.array([123_456.0, 6_543_210.0])
        options = {"creationOptions": ["COMPRESS=DEFLATE", "PREDICTOR=3"]}
        first = write_raster(folder / "first.tif", heights, (marks[0], 1, 0, marks[1], 0, -1))
        gdal.Translate(str(folder / "small.tif"), str(first), **options).Close()
        before, after = (folder / "small.tif").read_bytes().split(marks.tobytes())
        for number in range(_SMALL_TILES):
            corner = np.array(
                [500_000.0 + number % 250 * _SMALL_SIDE, 6_650_000.0 - number // 250 * _SMALL_SIDE]
            )
            (folder / "tiles" / f"{number}.tif").write_bytes(before + corner.tobytes() + after)
        started = time.perf_counter()
        given = flags({"FOLDER": folder / "tiles", "OUTPUT": folder / "found.gpkg"})
        with profile.start("run", "archaeo:survey", *given, stdout=subprocess.PIPE) as process:
            lines = iter(process.stdout or ())
            found = next(line for line in lines if line.startswith("Found"))
            next(line for line in lines if "still to be searched" in line)
            print(f"{found.strip()} Planned in {time.perf_counter() - started:.0f} s (target: 60).")
            process.kill()


def kills(profile: TimedProfile, data: Path, results: Path) -> None:
    rng, tiles = random.Random(0), data / "lowland" / "test"
    with TemporaryDirectory(dir=results) as name:
        folder = Path(name)
        gdal.BuildVRT(str(folder / "mosaic.vrt"), [str(tile) for tile in tiles.glob("*.tif")]).Close()
        whole = profile.run(
            "detect", INPUT=folder / "mosaic.vrt", THRESHOLD=0.05, OUTPUT=folder / "mosaic.gpkg"
        )
        given, stored = {"FOLDER": tiles, "THRESHOLD": 0.05, "OUTPUT": folder / "survey.gpkg"}, []
        for _ in range(5):
            with profile.start("run", "archaeo:survey", *flags(given), stdout=subprocess.DEVNULL) as process:
                time.sleep(rng.uniform(0.25, 0.55) * whole.seconds)
                process.kill()
            stored.append(len(list(folder.rglob("*.block"))))
        profile.run("survey", **given)
        same = _rows(folder / "mosaic.gpkg") == _rows(folder / "survey.gpkg")
    print(
        f"killed with {stored} blocks stored, the survey {'equals' if same else 'DIFFERS from'} the mosaic's "
        f"{whole.results['COUNT']} polygons"
    )


def _rows(path: Path) -> list[str]:
    with gdal.OpenEx(str(path)) as dataset:
        return [row.ExportToJson() for row in dataset.GetLayer(0)]
