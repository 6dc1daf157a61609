"""archaeo:train on two public sets, scored on their test rasters."""

from abc import ABC, abstractmethod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from osgeo import gdal, ogr

from archaeo_detect_plugin.geo.vector.shapes import memory_vectors

from .detection import object_scores
from .timed_profile import TimedProfile, in_engine

gdal.UseExceptions()

_PLAIN_MINUTES = 3
_SHORT_MINUTES = 1.4


class _DataSet(ABC):
    name: str
    minutes: float
    target: str
    training_rasters: list[Path]
    test_raster: Path
    parameters: dict[str, object]

    def __init__(self, profile: TimedProfile, results: Path) -> None:
        self.profile, self.results = profile, results

    @abstractmethod
    def training_labels(self, raster: Path) -> np.ndarray: ...

    @abstractmethod
    def score(self, polygons: Path, classes: np.ndarray) -> tuple[float, str]:
        """The headline score on the test raster, and a line of detail."""

    def ours(self, minutes: float, **options: object) -> float:
        stem = self.results / "-".join(
            [self.name, *map(str, options.values()), f"{minutes:g}min".replace(".", "_")]
        )
        model, polygons, classes = (stem.with_suffix(suffix) for suffix in (".safetensors", ".gpkg", ".tif"))
        inputs = {"INPUT": self.training_rasters, **self.parameters, **options}
        run = self.profile.run(
            "train", **inputs, MAX_MINUTES=minutes, OUTPUT=model, REPORT=stem.with_suffix(".html")
        )
        self.profile.run(
            "detect", INPUT=self.test_raster, MODEL=model, OUTPUT=polygons, OUTPUT_CLASSES=classes
        )
        with gdal.Open(str(self.test_raster)) as test:
            on_test_cells = _like(test)
            gdal.Warp(on_test_cells, str(classes))
        score, detail = self.score(polygons, on_test_cells.ReadAsArray())
        print(
            f"{self.name}, {' '.join(map(str, options.values())) or 'default settings'}, {run.seconds:.0f} "
            f"s, {run.peak_bytes / 1e9:.1f} GB: {detail}"
        )
        return score

    def plain_loop(self) -> float:
        with TemporaryDirectory() as name:
            folder = Path(name)
            for number, raster in enumerate(self.training_rasters):
                np.savez(
                    folder / f"train_{number}", image=_pixels(raster), labels=self.training_labels(raster)
                )
            np.savez(folder / "test", image=_pixels(self.test_raster))
            steps = in_engine("peers.plain_loop", folder, _PLAIN_MINUTES)
            classes = np.load(folder / "predicted.npy")
            score, detail = self.score(_polygons(classes, self.test_raster, folder / "found.gpkg"), classes)
        print(f"{self.name}, plain loop, {60 * _PLAIN_MINUTES} s ({steps} steps): {detail}")
        return score


class _MapMounds(_DataSet):
    name, minutes, target = "bulgaria-map-mounds", 5, "F1 0.97"

    def __init__(self, profile: TimedProfile, data: Path, results: Path) -> None:
        super().__init__(profile, results)
        self._folder = data / self.name
        self.training_rasters, self.test_raster = [self._folder / "train.tif"], self._folder / "test.tif"
        self.parameters = {"LABELS": self._folder / "train.geojson", "RADIUS": 35}

    def training_labels(self, raster: Path) -> np.ndarray:
        return _burned(raster, self._folder / "train.geojson", [None], radius=35)

    def score(self, polygons: Path, classes: np.ndarray) -> tuple[float, str]:
        outputs = {"OUTPUT": polygons.with_name(f"{polygons.stem}-scored.gpkg")}
        scores = self.profile.run(
            "evaluate", INPUT=polygons, REFERENCE=self._folder / "test.geojson", TOLERANCE=40, **outputs
        ).results
        return scores["F1"], object_scores(scores)


class _Dubai(_DataSet):
    name, minutes, target = "dubai-imagery", 10, "mean IoU 0.55"
    _CLASSES = ("modern", "vegetation")

    def __init__(self, profile: TimedProfile, data: Path, results: Path) -> None:
        super().__init__(profile, results)
        self._folder = data / self.name
        self.training_rasters = sorted(self._folder.glob("train_*.tif"))
        self.test_raster = self._folder / "test_5.tif"
        self.parameters = {"LABELS": self._folder / "train.gpkg", "CLASS_FIELD": "class"}

    def training_labels(self, raster: Path) -> np.ndarray:
        return _burned(raster, self._folder / "train.gpkg", list(self._CLASSES))

    def score(self, polygons: Path, classes: np.ndarray) -> tuple[float, str]:
        truth = _burned(self.test_raster, self._folder / "test.gpkg", list(self._CLASSES))
        iou = {
            name: np.sum((truth == value) & (classes == value))
            / np.sum((truth == value) | (classes == value))
            for value, name in enumerate(("background", *self._CLASSES))
        }
        mean = float(np.mean(list(iou.values())))
        return (
            mean,
            f"mean IoU {mean:.3f} ({', '.join(f'{name} {value:.3f}' for name, value in iou.items())})",
        )


def map_mounds(profile: TimedProfile, data: Path, results: Path) -> None:
    _default_settings(_MapMounds(profile, data, results))


def dubai(profile: TimedProfile, data: Path, results: Path) -> None:
    _default_settings(_Dubai(profile, data, results))


def _default_settings(data_set: _DataSet) -> None:
    print(f"{data_set.name}: the target is {data_set.target} after {data_set.minutes} minutes")
    data_set.ours(data_set.minutes)


def against_plain_loop(profile: TimedProfile, data: Path, results: Path) -> None:
    for data_set in (_MapMounds(profile, data, results), _Dubai(profile, data, results)):
        verdict = "reached" if data_set.ours(_SHORT_MINUTES) >= data_set.plain_loop() else "NOT reached"
        print(
            f"{data_set.name}: the plain loop's score is {verdict} in {_SHORT_MINUTES / _PLAIN_MINUTES:.0%} "
            "of its time (target: 50%)"
        )


def three_networks(profile: TimedProfile, data: Path, results: Path) -> None:
    """DeepLabv3+ gets the same time in `against_plain_loop`."""
    for architecture in ("simplenet", "segnet"):
        for data_set in (_MapMounds(profile, data, results), _Dubai(profile, data, results)):
            data_set.ours(_SHORT_MINUTES, ARCHITECTURE=architecture)


def _pixels(raster: Path) -> np.ndarray:
    with gdal.Open(str(raster)) as dataset:
        return dataset.ReadAsArray()


def _like(dataset: Any) -> Any:
    empty = gdal.GetDriverByName("MEM").Create("", dataset.RasterXSize, dataset.RasterYSize)
    empty.SetGeoTransform(dataset.GetGeoTransform())
    empty.SetSpatialRef(dataset.GetSpatialRef())
    return empty


def _burned(raster: Path, labels: Path, classes: list[str | None], radius: float = 0) -> np.ndarray:
    """With GDAL alone, so that the score does not rest on the plugin's own burning."""
    with gdal.Open(str(raster)) as dataset, gdal.OpenEx(str(labels), gdal.OF_VECTOR) as vectors:
        cells, scratch = _like(dataset), memory_vectors()
        for value, name in enumerate(classes, 1):
            layer = scratch.CreateLayer(str(value), dataset.GetSpatialRef())
            for feature in vectors.GetLayer(0):
                if name is None or feature["class"] == name:
                    shape, copy = feature.GetGeometryRef(), ogr.Feature(layer.GetLayerDefn())
                    shape.TransformTo(dataset.GetSpatialRef())
                    copy.SetGeometry(shape.Buffer(radius) if radius else shape)
                    layer.CreateFeature(copy)
            gdal.RasterizeLayer(cells, [1], layer, burn_values=[value])
        return cells.ReadAsArray()


def _polygons(classes: np.ndarray, raster: Path, path: Path) -> Path:
    with (
        gdal.Open(str(raster)) as dataset,
        ogr.GetDriverByName("GPKG").CreateDataSource(str(path)) as vectors,
    ):
        cells = _like(dataset)
        cells.WriteArray(classes)
        band = cells.GetRasterBand(1)
        layer = vectors.CreateLayer("found", dataset.GetSpatialRef(), ogr.wkbPolygon)
        layer.SyncToDisk()  # Polygonize's transaction would leave an empty layer unwritten
        gdal.Polygonize(band, band, layer, -1)
    return path
