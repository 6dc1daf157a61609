"""The algorithms that follow a review, with their dialogs filled in."""

from itertools import count
from typing import Any

from qgis.core import QgsFeatureRequest, QgsProcessing, QgsVectorLayer

from ...algorithms.support.search.origin import Origin
from ...core.errors import UserError
from ...core.verdicts import ACCEPTED, REJECTED, VERDICT_FIELD
from ...geo.raster.source import RasterInput
from ...workflows.shared.tile_folder import TileFolder
from .layer_storage import file_of
from .reviewed_layer import Review
from .thumbnail_loader import ThumbnailLoader

_FINE_TUNING_MINUTES = 5


def training_dialog(review: Review, origin: Origin, loader: ThumbnailLoader | None) -> Any:
    if not review.counts[ACCEPTED] + review.counts[REJECTED]:
        raise UserError("Accept or reject some candidates first. Twenty verdicts are enough to start with.")
    rasters = [origin.rasters.path] if isinstance(origin.rasters, RasterInput) else []
    if isinstance(origin.rasters, TileFolder) and loader:
        judged = QgsFeatureRequest().setFilterExpression(
            f"\"{VERDICT_FIELD}\" IN ('{ACCEPTED}', '{REJECTED}')"
        )
        shapes = [
            bytes(row.geometry().asWkb()) for row in review.layer.getFeatures(judged) if row.hasGeometry()
        ]
        rasters = loader.files_under(shapes)
    return _dialog(
        "train",
        origin,
        INPUT=rasters,
        LABELS=review.layer,
        CLASS_FIELD="class",
        START_FROM=origin.model,
        MAX_MINUTES=_FINE_TUNING_MINUTES,
        OUTPUT=_model_beside(review.layer),
    )


def _model_beside(layer: QgsVectorLayer) -> str:
    """A temporary model would be gone when QGIS closes."""
    if (path := file_of(layer)) is None:
        return QgsProcessing.TEMPORARY_OUTPUT
    names = (path.with_name(f"{path.stem}_model_{number}.safetensors") for number in count(1))
    return str(next(name for name in names if not name.exists()))


def field_list_dialog(layer: QgsVectorLayer, origin: Origin) -> Any:
    ground = origin.rasters
    folder = str(ground.folder) if isinstance(ground, TileFolder) else ""
    return _dialog(
        "fieldlist",
        origin,
        INPUT=layer,
        RASTER=getattr(ground, "path", None),
        FOLDER=folder,
        PATTERN=getattr(ground, "pattern", ""),
    )


def _dialog(name: str, origin: Origin, **parameters: Any) -> Any:
    import processing

    factor = origin.rasters and origin.rasters.height_factor
    return processing.createAlgorithmDialog(f"archaeo:{name}", {**parameters, "HEIGHT_FACTOR": factor})
