"""Lists of candidates with many false alarms, and the truth about each candidate."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from osgeo import gdal, ogr

from archaeo_detect_plugin.core.matching import match
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.geo.raster.source import RasterInput
from archaeo_detect_plugin.geo.vector.hits import centroid
from archaeo_detect_plugin.workflows.shared.tile_folder import TileFolder
from archaeo_detect_plugin.workflows.similar.candidates import (
    CandidateDescriber,
    CandidateToRank,
    ComparisonSettings,
)
from archaeo_detect_plugin.workflows.similar.describing import EngineSetup

from .timed_profile import TimedProfile

_EXAMPLES, _CANDIDATES_A_SITE = 5, 4


class Labelled(NamedTuple):
    """`pattern` picks the tiles of a folder. A site is found within `tolerance_m`."""

    raster: Path
    sites: Path
    radius_m: float
    tolerance_m: float
    pattern: str = ""

    @property
    def parameters(self) -> dict[str, object]:
        return {"FOLDER": self.raster, "PATTERN": self.pattern} if self.pattern else {"INPUT": self.raster}


class KnownList(NamedTuple):
    """Most confident first."""

    confidences: np.ndarray
    vectors: np.ndarray
    is_site: np.ndarray


def found_by_example(profile: TimedProfile, labelled: Labelled, stem: Path) -> KnownList:
    inventory = json.loads(labelled.sites.read_text("utf-8"))
    sites = [site for site in inventory["features"] if site["properties"].get("class") != "ignore"]
    chosen = [sites[index] for index in np.random.default_rng(0).permutation(len(sites))[:_EXAMPLES]]
    examples, found = stem.with_suffix(".geojson"), stem.with_suffix(".gpkg")
    examples.write_text(json.dumps({**inventory, "features": chosen}), "utf-8")
    found.unlink(missing_ok=True)
    given = {"EXAMPLES": examples, "RADIUS": labelled.radius_m, "COUNT": _CANDIDATES_A_SITE * len(sites)}
    profile.run("findsimilar", **labelled.parameters, **given, OUTPUT=found)
    return _known_list(found, labelled)


def found_by_model(
    profile: TimedProfile, labelled: Labelled, stem: Path, model: Path | str, threshold: float
) -> KnownList:
    found = stem.with_suffix(".gpkg")
    found.unlink(missing_ok=True)
    profile.run("detect", INPUT=labelled.raster, MODEL=model, THRESHOLD=threshold, OUTPUT=found)
    return _known_list(found, labelled)


def _known_list(found: Path, labelled: Labelled) -> KnownList:
    """Without the candidates that lie on a site of the class `ignore`."""
    with gdal.OpenEx(str(found)) as dataset:
        layer = dataset.GetLayer(0)
        crs_wkt = layer.GetSpatialRef().ExportToWkt() if layer.GetSpatialRef() else ""
        rows = sorted(layer, key=lambda row: -row["confidence"])
    places = np.array([centroid(row.GetGeometryRef()) for row in rows])
    with gdal.OpenEx(str(labelled.sites)) as dataset:
        inventory = list(dataset.GetLayer(0))
    is_ignored = np.array([site.items().get("class") == "ignore" for site in inventory])
    sites = np.array([centroid(site.GetGeometryRef()) for site in inventory])
    is_near = np.linalg.norm(places[:, None] - sites, axis=2) <= labelled.tolerance_m
    hits = match([np.flatnonzero(near & ~is_ignored).tolist() for near in is_near])
    is_site = np.array([hit is not None for hit in hits])
    counted = np.flatnonzero(is_site | ~is_near[:, is_ignored].any(1))
    rows = [rows[index] for index in counted]
    vectors = _vectors(rows, labelled, crs_wkt, found.with_name("ranking-features"))
    return KnownList(np.array([row["confidence"] for row in rows]), vectors, is_site[counted])


def _vectors(rows: list[ogr.Feature], labelled: Labelled, crs_wkt: str, cache: Path) -> np.ndarray:
    raster = labelled.raster
    rasters = TileFolder(raster, labelled.pattern) if labelled.pattern else RasterInput(str(raster))
    ground = ComparisonSettings(rasters, crs_wkt, EngineSetup(Path(os.environ["ARCHAEO_PYTHON"]), cache))
    shapes = [bytes(row.GetGeometryRef().ExportToWkb()) for row in rows]
    listed = [
        CandidateToRank(wkb, row["confidence"], np.nan, "") for wkb, row in zip(shapes, rows, strict=True)
    ]
    return CandidateDescriber(ground, listed, Progress()).vectors(shapes)
