"""`make model`: archaeo:train with SIMULATE, on the given folders of terrain models.

A vector file in a folder marks known sites, whose ground is left out. Run it again after a stop, and
it carries on from the last epoch.
"""

import argparse
import os
from pathlib import Path

from osgeo import gdal, osr

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.inventory import IGNORE_CLASS, Record
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.system.files import replacing
from archaeo_detect_plugin.core.training import SIMULATED_CLASSES
from archaeo_detect_plugin.geo.raster.source import RasterInput, Source
from archaeo_detect_plugin.workflows.shared.search import BUNDLED_MODEL
from archaeo_detect_plugin.workflows.train.labelled_rasters import LabelledRaster
from archaeo_detect_plugin.workflows.train.run import train
from archaeo_detect_plugin.workflows.train.settings import TrainSettings

_RASTERS = (".tif", ".tiff", ".asc", ".img", ".xyz")
_VECTORS = (".geojson", ".gpkg", ".shp")
_CLEARANCE_M = 25


class _Printed(Progress):
    def info(self, text: str) -> None:
        print(text)

    warn = info


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in suffixes)


def _known_sites(folder: Path, crs: osr.SpatialReference | None) -> list[Record]:
    records = []
    for path in _files(folder, _VECTORS):
        with gdal.OpenEx(str(path), gdal.OF_VECTOR) as dataset:
            for feature in dataset.GetLayer(0):
                if shape := feature.GetGeometryRef():
                    if crs and shape.GetSpatialReference():
                        shape.TransformTo(crs)
                    for part in (shape, shape.Boundary()) if shape.GetDimension() == 2 else (shape,):
                        records.append(
                            Record(path.name, bytes(part.ExportToWkb()), IGNORE_CLASS, _CLEARANCE_M)
                        )
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--epochs", type=int, default=16)
    parser.add_argument("--output", type=Path, default=BUNDLED_MODEL.resolve())
    arguments = parser.parse_args()
    terrain = []
    for folder in arguments.folders:
        rasters = [RasterInput(str(path)) for path in _files(folder, _RASTERS)]
        if not rasters:
            raise UserError(f"{folder} holds no terrain model. Name your own folders: make model DTMS=folder")
        terrain += [LabelledRaster(raster, _known_sites(folder, Source(raster).crs)) for raster in rasters]
    Path("build").mkdir(exist_ok=True)
    checkpoint = Path("build", arguments.output.name).absolute().with_suffix(".unfinished.safetensors")
    state = checkpoint.with_suffix(".state")
    settings = TrainSettings(
        Path(os.environ["ARCHAEO_PYTHON"]),
        checkpoint,
        epochs=arguments.epochs,
        state=state,
        input_kind="terrain",
        first_weights="random",
        simulate=tuple(entry.name for entry in SIMULATED_CLASSES),
    )
    with replacing(arguments.output) as draft:
        train(terrain, settings, draft, _Printed())
    state.unlink()
    checkpoint.unlink()


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        raise SystemExit(str(error)) from None
