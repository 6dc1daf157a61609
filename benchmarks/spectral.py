"""The Kohonen map and the spectral classifiers, on Statlog and Landsat."""

import math
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from osgeo import gdal

from archaeo_detect_plugin.core.card import read_card
from tests.landscape import CELL, NORTH, WEST, write_raster

from .mosaics import mirrored_tile, write_mosaic
from .timed_profile import TimedProfile, in_engine

_BANDS = "7,4,5"
_SIZES = (20, 30), (40, 60), (80, 100)
_SAMPLES_A_ROW = 70
_WIDER = {"HIDDEN_UNITS": 48, "WEIGHT_DECAY": 6e-4, "BALANCE": False, "EPOCHS": 500}


def _statlog_files(table: Path, stem: Path) -> tuple[Path, Path, np.ndarray]:
    """The 3 × 3 samples side by side in a raster, a point on the middle of each, and their classes."""
    rows = np.loadtxt(table, np.uint8)
    windows = np.resize(rows[:, :36], (math.ceil(len(rows) / _SAMPLES_A_ROW), _SAMPLES_A_ROW, 3, 3, 4))
    cells = windows.transpose(4, 0, 2, 1, 3).reshape(4, -1, 3 * _SAMPLES_A_ROW).astype(np.int16)
    down, across = (CELL * (3 * index + 1.5) for index in np.divmod(np.arange(len(rows)), _SAMPLES_A_ROW))
    points = np.column_stack([WEST + across, NORTH - down, rows[:, 36]])
    np.savetxt(stem.with_suffix(".csv"), points, ("%.2f", "%.2f", "%d"), ",", header="x,y,class", comments="")
    return write_raster(stem.with_suffix(".tif"), cells), stem.with_suffix(".csv"), rows[:, 36]


def statlog(profile: TimedProfile, data: Path, results: Path) -> None:
    raster, labels, _ = _statlog_files(data / "statlog" / "sat.trn", results / "statlog-train")
    test, _, truth = _statlog_files(data / "statlog" / "sat.tst", results / "statlog-test")

    def train(**options: object) -> tuple[float, Path]:
        model = results / f"statlog-{'-'.join(map(str, options.values())).replace('.', '_')}.safetensors"
        run = profile.run("trainspectral", INPUT=raster, LABELS=labels, WINDOW=3, OUTPUT=model, **options)
        print(f"{options}: {100 * run.results['ACCURACY']:.1f} on a held-out quarter of the training part")
        return run.results["ACCURACY"], model

    def tested(model: Path) -> str:
        profile.run("detect", INPUT=test, MODEL=model, OUTPUT_CLASSES=results / "statlog.tif")
        with gdal.Open(str(results / "statlog.tif")) as classes:
            numbers = classes.ReadAsArray()[1::3, 1::3].ravel()[: len(truth)]
        codes = np.array([0, *(int(entry.name) for entry in read_card(model).classes)])
        return f"test accuracy {100 * np.mean(codes[numbers] == truth):.2f}"

    print(f"maximum likelihood: {tested(train(METHOD='likelihood')[1])}")
    print(f"12 hidden units: {tested(train(METHOD='mlp')[1])} (target: 87.5)")
    _, best = max(train(**_WIDER, RANKED=ranked) for ranked in (False, True))
    print(f"the best of those, {best.stem}: {tested(best)} (target: 91)")


def papers_tables(profile: TimedProfile, data: Path, results: Path) -> None:
    """As in the paper, the MLP learns from samples on the map, and likelihood from ones on the image."""
    image, kohonen = data / "landsat-tm" / "tm.tif", results / "kohonen.tif"
    outputs = {"OUTPUT_CLUSTERS": results / "clusters.tif", "REPORT": results / "kohonen.html"}
    profile.run("clustermap", INPUT=image, BANDS=_BANDS, OUTPUT=kohonen, **outputs)
    on_map, on_image, samples = _papers_samples(data, kohonen, results / "clusters.tif")
    np.savez(results / "samples", **samples)  # type: ignore[arg-type]
    print(in_engine("in_engine.epochs_to_error", results / "samples.npz").replace(" | ", "\n"))
    maps = []
    for method, raster, points in (("mlp", kohonen, on_map), ("likelihood", image, on_image)):
        labels, model, classes = (
            results / f"landsat-{method}.{kind}" for kind in ("csv", "safetensors", "tif")
        )
        labels.write_text("x,y,class\n" + "".join(f"{x},{y},{name}\n" for x, y, name in points))
        profile.run(
            "trainspectral",
            INPUT=raster,
            BANDS=_BANDS,
            LABELS=labels,
            METHOD=method,
            THRESHOLD=0.9,
            OUTPUT=model,
        )
        profile.run("detect", INPUT=image, MODEL=model, OUTPUT_CLASSES=classes)
        maps.append(classes)
        given = {"INPUT": image, "BANDS": _BANDS, "LABELS": data / "landsat-tm" / "labels.geojson"}
        report = results / f"landsat-{method}.html"
        held = profile.run("trainspectral", **given, METHOD=method, OUTPUT=model, REPORT=report).results
        print(
            f"{method} on all the polygons, a quarter held out: accuracy {held['ACCURACY']:.3f}, kappa "
            f"{held['KAPPA']:.3f}"
        )
    scores = profile.run(
        "compareclasses",
        INPUT=image,
        BANDS=_BANDS,
        FIRST=maps[0],
        SECOND=maps[1],
        REPORT=results / "comparison.html",
    ).results
    for title, key, points in (("MLP", "FIRST", on_map), ("likelihood", "SECOND", on_image)):
        print(
            f"{title}: {len(points)} training pixels, {scores[f'UNCLASSIFIED_{key}']} unclassified, "
            f"relative variance {scores[f'VARIANCE_{key}']:.3f}"
        )
    print(f"kappa between the two: {scores['KAPPA']:.3f}")


_Points = list[tuple[object, ...]]  # x, y and class


def _papers_samples(
    data: Path, kohonen: Path, clusters: Path
) -> tuple[_Points, _Points, dict[str, np.ndarray]]:
    """The polygons stand in for the paper's expert. Each class takes two 3 × 3 squares of the map on which
    most of its pixels fall, and a 5 × 5 square in each of four polygons.
    """
    on_map: _Points = []
    on_image: _Points = []
    spectra = []
    with (
        gdal.Open(str(kohonen)) as grid,
        gdal.Open(str(clusters)) as scene,
        gdal.OpenEx(str(data / "landsat-tm" / "labels.geojson")) as labels,
    ):
        neurons, numbers, to_cells = (
            grid.ReadAsArray(),
            scene.ReadAsArray(),
            gdal.InvGeoTransform(scene.GetGeoTransform()),
        )
        centres: dict[str, list[tuple[int, int]]] = {}
        for feature in labels.GetLayer(0):
            feature.geometry().TransformTo(scene.GetSpatialRef())
            column, row = gdal.ApplyGeoTransform(to_cells, *feature.geometry().PointOnSurface().GetPoint_2D())
            centres.setdefault(feature["class"], []).append((int(row), int(column)))
        free = np.ones(neurons.shape[1:])
        for name, places in sorted(centres.items()):
            cells = [
                (row + down, column + right)
                for row, column in places
                for down, right in product(range(-2, 3), repeat=2)
            ]
            on_image += [
                (*gdal.ApplyGeoTransform(scene.GetGeoTransform(), column + 0.5, row + 0.5), name)
                for row, column in cells[:100]
            ]
            hits = np.bincount(
                [numbers[cell] - 1 for cell in cells if np.less(cell, numbers.shape).all()],
                minlength=free.size,
            ).reshape(free.shape)
            for _ in range(2):
                sums = np.lib.stride_tricks.sliding_window_view(hits * free, (3, 3)).sum((2, 3))
                top, left = np.unravel_index(np.nanargmax(sums), sums.shape)
                free[top : top + 3, left : left + 3] = np.nan
                for row, column in product(range(top, top + 3), range(left, left + 3)):
                    on_map.append(
                        (*gdal.ApplyGeoTransform(grid.GetGeoTransform(), column + 0.5, row + 0.5), name)
                    )
                    spectra.append(neurons[:, row, column])
    return on_map, on_image, {"inputs": np.array(spectra), "classes": np.arange(len(spectra)) // 18}


def against_peers(profile: TimedProfile, data: Path, results: Path) -> None:
    image, six = data / "landsat-tm" / "tm.tif", [1, 2, 3, 4, 5, 7]
    with TemporaryDirectory(dir=results) as name, gdal.Open(str(image)) as scene:
        folder = Path(name)
        np.save(folder / "pixels", scene.ReadAsArray(band_list=[7, 4, 5]).reshape(3, -1).T.astype(np.float32))
        for rows, columns in _SIZES:
            given = {
                "INPUT": image,
                "BANDS": _BANDS,
                "ROWS": rows,
                "COLUMNS": columns,
                "OUTPUT": folder / "map.tif",
            }
            print(in_engine("peers.minisom_rate", folder / "pixels.npy", rows, columns))
            warm = profile.run_in_python("clustermap", 2, **given)[1]
            print(
                f"    whole command {profile.run('clustermap', **given).seconds:.1f} s; processing.run, "
                f"warm, {warm.seconds:.2f} s"
            )
        gdal.Translate(str(folder / "six.tif"), scene, bandList=six).Close()
        tile = mirrored_tile(folder / "six.tif")
        np.save(folder / "tile", tile)
        model, labels = folder / "mlp.safetensors", data / "landsat-tm" / "labels.geojson"
        for window in (1, 3):
            profile.run("trainspectral", INPUT=folder / "six.tif", LABELS=labels, WINDOW=window, OUTPUT=model)
            print(in_engine("peers.sklearn_rate", folder / "tile.npy", model))
            for rows, columns in ((1, 3), (1, 13)):
                raster = write_mosaic(folder / "large.tif", [tile], rows, columns, 30)
                run = profile.run("detect", INPUT=raster, MODEL=model, OUTPUT_CLASSES=folder / "classes.tif")
                print(
                    f"    whole command, {4 * rows * columns} Mpx to a class raster: {run.seconds:.1f} s, "
                    f"{run.peak_bytes / 1e9:.2f} GB"
                )
