"""A copy of a layer that someone has worked on, made before it is replaced."""

import io
from pathlib import Path

from osgeo import gdal

from ....core.system.scratch import draft_folder
from .layer_naming import fit_layer_name
from .placing import free_name, move_into_place
from .read_back import Incomplete, Written, check_layer
from .record_files import store_record, stored_records


def back_up(path: Path, layer_name: str) -> Path:
    """Copy a layer, with all its fields and its search record, into a new GeoPackage beside it."""
    copy = free_name(path, "reviewed", ".gpkg")
    with draft_folder(path.parent) as folder:
        draft = folder / copy.name
        try:
            written = _copy(path, layer_name, draft)
            for stored in stored_records(path, layer_name)[:1]:
                store_record(io.BytesIO(stored), draft)
        except RuntimeError as error:
            raise Incomplete(copy) from error.with_traceback(None)
        check_layer(draft, written)
        move_into_place(draft, copy)
    return copy


def _copy(path: Path, layer_name: str, draft: Path) -> Written:
    source = gdal.OpenEx(str(path), gdal.OF_VECTOR)
    layer = source.GetLayerByName(layer_name) if layer_name else source.GetLayer(0)
    written = Written()
    for feature in layer:
        written.features += 1
        if feature.GetGeometryRef() is not None:
            written.shapes += 1
    # A field named fid may repeat its values, which a GeoPackage's own cannot.
    has_fid_field = layer.FindFieldIndex("fid", True) >= 0
    gdal.VectorTranslate(
        str(draft),
        source,
        layers=[layer.GetName()],
        layerName=fit_layer_name(layer.GetName(), ".gpkg"),
        layerCreationOptions=["FID=row_number"] if has_fid_field else [],
        geometryType="GEOMETRY" if path.suffix.lower() == ".shp" else None,
    ).FlushCache()
    return written
