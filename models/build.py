"""`make model`: train the bundled model on simulated sites in the given folders of terrain models.

A vector file in a folder marks known sites, whose ground is left out.
"""

import argparse
import os
from pathlib import Path

from osgeo import gdal, osr

from archaeo_detect_plugin.core.errors import UserError
from archaeo_detect_plugin.core.files import replacing
from archaeo_detect_plugin.core.inventory import Record
from archaeo_detect_plugin.core.progress import Progress
from archaeo_detect_plugin.core.training import TrainingPlan
from archaeo_detect_plugin.geo.source import RasterInput, Source
from archaeo_detect_plugin.workflows.detect import BUNDLED_MODEL
from archaeo_detect_plugin.workflows.train_simulated import train_simulated
from archaeo_detect_plugin.workflows.training_run import checkpoint_beside

_RASTERS = (".tif", ".tiff", ".asc", ".img", ".xyz")
_VECTORS = (".geojson", ".gpkg", ".shp")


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
                    records.append(Record(path.name, bytes(shape.ExportToWkb())))
    return records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--output", type=Path, default=BUNDLED_MODEL.resolve())
    arguments = parser.parse_args()
    terrain = []
    for folder in arguments.folders:
        rasters = [RasterInput(str(path)) for path in _files(folder, _RASTERS)]
        if not rasters:
            raise UserError(f"{folder} holds no terrain model. Name your own folders: make model DTMS=folder")
        terrain += [(raster, _known_sites(folder, Source(raster).crs)) for raster in rasters]
    Path("build").mkdir(exist_ok=True)
    checkpoint = checkpoint_beside(Path("build", arguments.output.name).absolute())
    with replacing(arguments.output) as draft:
        plan = TrainingPlan(str(checkpoint), epochs=arguments.epochs)
        train_simulated(terrain, plan, draft, Path(os.environ["ARCHAEO_PYTHON"]), _Printed())
    checkpoint.unlink()


if __name__ == "__main__":
    try:
        main()
    except UserError as error:
        raise SystemExit(str(error)) from None
