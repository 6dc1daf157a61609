"""The coverage layer of archaeo:detect and archaeo:survey."""

from collections.abc import Iterable

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSink,
)

from ....core.progress import Progress
from ....geo.raster.coverage import STATUSES
from ....workflows.shared.search import Covered
from ..outputs.drafts import Outputs
from ..outputs.result_files import fields_of, new_feature
from ..parameters import explained


def coverage_parameter(title: str, by_default: bool) -> QgsProcessingParameterDefinition:
    return explained(
        QgsProcessingParameterFeatureSink(
            "OUTPUT_COVERAGE", title, Qgis.ProcessingSourceType.VectorPolygon, None, True, by_default
        ),
        "Polygons that show what was searched, and why the rest was not. "
        f"Their status is {', '.join(STATUSES[:-1])} or {STATUSES[-1]}.",
    )


def write_coverage(
    coverage: Iterable[Covered],
    crs: QgsCoordinateReferenceSystem,
    outputs: Outputs,
    context: QgsProcessingContext,
    progress: Progress,
) -> None:
    if outputs.wants("OUTPUT_COVERAGE"):
        fields = fields_of({"status": str, "area_km2": float, "tiles": str, "reason": str})
        features = (new_feature(fields, wkb, rest) for wkb, *rest in coverage)
        outputs.write_features(
            "OUTPUT_COVERAGE", fields, Qgis.WkbType.MultiPolygon, crs, features, context, progress
        )
