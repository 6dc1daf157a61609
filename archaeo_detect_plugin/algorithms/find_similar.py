"""archaeo:findsimilar"""

from dataclasses import replace
from functools import partial
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
)

from ..core.errors import UserError
from ..core.inventory import with_unnamed_ignored
from ..core.progress import Progress
from ..geo.raster.source import RasterInput
from ..workflows.shared.tile_folder import TileFolder
from ..workflows.similar.run import COUNT_RANGE, DEFAULT_COUNT, SimilarSettings, find_similar
from .support.base import versions
from .support.engine_settings import similarity_setup
from .support.inputs.features import read_features
from .support.outputs.drafts import Outputs
from .support.outputs.styles import result_layer, style_coverage
from .support.parameters import (
    MODEL_FILTER,
    Values,
    area_parameter,
    crs_text,
    device_parameter,
    explained,
    field,
    folder,
    height_factor_parameter,
    input_kind_parameter,
    layer_or_table,
    number,
    pattern_parameter,
    weights_parameter,
)
from .support.search.coverage import coverage_parameter, write_coverage
from .support.search.detections import DetectionsAlgorithm, Method
from .support.search.incomplete import default_work_folder, folder_for_incomplete, why_incomplete


class FindSimilar(DetectionsAlgorithm):
    def name(self) -> str:
        return "findsimilar"

    def displayName(self) -> str:
        return self.tr("Find similar sites")

    def tags(self) -> list[str]:
        return ["archaeology", "example", "like", "similar", "search", "lidar", "map", "bunker", "symbol"]

    def shortDescription(self) -> str:
        return self.tr("Finds more sites like a few examples, without any training.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose a raster or a folder of tiles, and a layer with a few examples of the site that you are "
            "looking for. Five are usually enough. Points also need a radius. It works on terrain models, "
            "relief pictures, imagery and scanned maps, for sites from about 3 to 150 m across.\n"
            "The result lists the places that look most like the examples, best first, and leaves out the "
            "examples themselves. The confidence ranks them. It is not the chance that a find is real, and "
            "the list is filled even where there are no more sites, so review it.\n"
            "Examples of the class “background”, and rejected candidates in a reviewed layer, show what you "
            "do not want. Other classes are sought together.\n"
            "A second search in the same raster is much quicker. To search other areas in the same way, "
            "save the search as a model and choose it in “Detect sites” or a survey."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        polygons = Qgis.ProcessingSourceType.VectorPolygon
        for parameter in (
            explained(
                QgsProcessingParameterRasterLayer("INPUT", self.tr("Terrain model or image"), optional=True),
                "Give this or a folder of tiles.",
            ),
            explained(folder("FOLDER", self.tr("Or a folder of tiles")), "They are searched as one mosaic."),
            layer_or_table("EXAMPLES", self.tr("Examples")),
            explained(
                number("RADIUS", self.tr("Radius of points in m"), 0.001, 100_000),
                "Half the width of a typical site. Polygons need none.",
            ),
            explained(
                field("CLASS_FIELD", self.tr("Class field"), "EXAMPLES"),
                "If you leave it empty, a field named “class” is used if there is one.",
            ),
            explained(
                number("COUNT", self.tr("Number of candidates"), *COUNT_RANGE, DEFAULT_COUNT, whole=True),
                "The best so many are listed.",
            ),
            area_parameter("A site counts if its centre lies inside. The examples may lie outside."),
            explained(
                field("RADIUS_FIELD", self.tr("Radius field"), "EXAMPLES"),
                "A field with each example's own radius in metres. Where it is empty, the general radius is "
                "used.",
                advanced=True,
            ),
            input_kind_parameter(self.tr("Kind of input")),
            pattern_parameter(),
            height_factor_parameter(),
            weights_parameter(),
            device_parameter(),
            explained(
                QgsProcessingParameterFeatureSink("OUTPUT", self.tr("Candidates"), polygons),
                "The most similar come first.",
            ),
            explained(
                QgsProcessingParameterFileDestination(
                    "OUTPUT_MODEL", self.tr("The search as a model"), MODEL_FILTER, None, True, False
                ),
                "For “Detect sites” and surveys. It holds no coordinates or pictures.",
            ),
            coverage_parameter(self.tr("Coverage"), by_default=False),
        ):
            self.addParameter(parameter)
        self.add_numbers()

    def read(self, values: Values, outputs: Outputs) -> None:
        features = read_features(values, "EXAMPLES")
        self.notes += features.notes
        if features.has("confidence") and features.verdicts() is None and not values.is_filtered("EXAMPLES"):
            self.notes.append(
                f"{features.name} holds detections without verdicts, so all of them count as examples. It is "
                "better to review them first, or to select a few."
            )
        crs, area = features.crs, None
        if values.is_set("INPUT") == values.is_set("FOLDER"):
            raise UserError("Give either a raster (INPUT) or a folder of tiles (FOLDER).")
        if tiles := values.path("FOLDER"):
            pattern, factor = values.text("PATTERN").strip(), values.number("HEIGHT_FACTOR")
            self.rasters = TileFolder(tiles, pattern, "", factor, *values.area_with_crs("AREA"))
        else:
            layer = values.file_raster("INPUT")
            self.rasters, crs, area = values.raster(layer), layer.crs(), values.area("AREA", layer.crs())
        self._raster_crs = crs if isinstance(self.rasters, RasterInput) else None
        radii = [values.number("RADIUS")] * len(features.features)
        if name := values.text("RADIUS_FIELD"):
            radii = [own or general for own, general in zip(features.numbers(name), radii, strict=True)]
        class_field = values.text("CLASS_FIELD") or ("class" if features.has("class") else "")
        self._examples = features.as_reviewed(features.records(crs, values.context, class_field, radii))
        self._settings = partial(
            SimilarSettings,
            self.rasters,
            examples_crs_wkt=crs_text(crs),
            count=int(values.number("COUNT")),
            engine=replace(similarity_setup(values.path("IMAGENET_FOLDER")), device=values.choice("DEVICE")),
            area=area,
            input_kind=values.choice("INPUT_KIND"),
            versions=versions(),
        )

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        examples = with_unnamed_ignored(self._examples, progress)
        settings = self._settings(examples, model_output=outputs.draft("OUTPUT_MODEL"))
        with find_similar(settings, progress) as (found, crs_wkt, problems):
            if problems:
                kept = outputs.keep_as_files(folder_for_incomplete(default_work_folder(outputs), outputs))
                self.failure = why_incomplete("search", problems, kept)
            crs = self._raster_crs or QgsCoordinateReferenceSystem.fromWkt(crs_wkt)
            lowest = min((detection.confidence for detection in found.detections), default=1)
            self.method = Method(found.card, threshold=lowest, min_area_m2=0)
            write_coverage(found.coverage(), crs, outputs, context, progress)
            return self.write_detections(found, crs, outputs, context, progress)

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        super().finish(context, results)
        style_coverage(result_layer(context, results.get("OUTPUT_COVERAGE")))
