"""archaeo:survey"""

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsProcessingContext,
    QgsProcessingParameterCrs,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterString,
)

from ..core.errors import UserError
from ..core.progress import Progress
from ..workflows.shared.tile_folder import TileFolder
from ..workflows.survey.run import SurveySettings, survey
from .support.engine_settings import engine_python
from .support.outputs.drafts import Outputs
from .support.outputs.styles import result_layer, style_coverage
from .support.parameters import Values, crs_text, device_parameter, explained, folder, pattern_parameter
from .support.search.base import SearchAlgorithm
from .support.search.coverage import coverage_parameter, write_coverage
from .support.search.incomplete import default_work_folder, folder_for_incomplete, why_incomplete


class Survey(SearchAlgorithm):
    def name(self) -> str:
        return "survey"

    def displayName(self) -> str:
        return self.tr("Survey a folder of tiles")

    def tags(self) -> list[str]:
        return ["archaeology", "lidar", "dtm", "tiles", "mosaic", "region", "resume", "cluster", "dask"]

    def shortDescription(self) -> str:
        return self.tr("Searches all the tiles in a folder as one mosaic. It can be stopped and continued.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose the folder that holds your tiles, give the detections a file name and press Run. The "
            "tiles are searched as one mosaic, so a mound on a border is found whole. Subfolders and zip "
            "files are searched too.\n"
            "You can cancel at any time. Run it again with the same settings, and it continues where it "
            "stopped. If you add or replace tiles, only their surroundings are searched again.\n"
            "The coverage layer shows what was searched and what was not: water and flat fill, trees and "
            "buildings, data that is too coarse or in another unit, and missing or damaged tiles. Look at "
            "it before you conclude that an area has no sites.\n"
            "If a file cannot be used, the rest is still searched and saved, and the run ends with an "
            "error that names the file."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        polygons = Qgis.ProcessingSourceType.VectorPolygon
        for parameter in (
            explained(
                QgsProcessingParameterFile(
                    "FOLDER", self.tr("Folder of tiles"), Qgis.ProcessingFileParameterBehavior.Folder
                ),
                "Tiles may overlap, leave gaps, and differ in format, nodata, scale, cell size and CRS.",
            ),
            *self.search_parameters("A site is reported if its centre lies inside."),
            explained(
                QgsProcessingParameterCrs("CRS", self.tr("CRS of tiles that have none"), optional=True),
                "ASC and XYZ files often have no CRS. If you leave this empty, they take that of the "
                "nearest tile. It also replaces a CRS whose zone prefix does not fit the coordinates.",
            ),
            explained(
                folder("WORK_FOLDER", self.tr("Work folder (empty: beside the detections)")),
                "Results are saved here as the survey goes, so that it can continue after a stop. They "
                "include site locations. You can delete the folder when the survey is finished.",
            ),
            pattern_parameter(),
            explained(
                QgsProcessingParameterString(
                    "SCHEDULER", self.tr("Dask scheduler (empty for this computer)"), optional=True
                ),
                "To run on a computing cluster, give an address such as tcp://host:8786, or a scheduler "
                "file. Use it only on a network that you trust.",
                advanced=True,
            ),
            device_parameter(),
            explained(
                QgsProcessingParameterFeatureSink("OUTPUT", self.tr("Detections"), polygons),
                "One layer for all tiles, most confident first.",
            ),
            coverage_parameter(self.tr("Coverage"), by_default=True),
        ):
            self.addParameter(parameter)
        self.add_numbers()

    def read(self, values: Values, outputs: Outputs) -> None:
        area, area_crs = values.area_with_crs("AREA")
        self.rasters = region = TileFolder(
            values.path("FOLDER") or Path(),
            values.text("PATTERN").strip(),
            crs_text(self.parameterAsCrs(values.parameters, "CRS", values.context))
            if values.is_set("CRS")
            else "",
            values.number("HEIGHT_FACTOR"),
            area,
            area_crs,
        )
        scheduler, python = values.text("SCHEDULER").strip(), None
        try:
            python = engine_python()
        except UserError:
            if not scheduler:  # workers have their own
                raise
        work = values.path("WORK_FOLDER") or default_work_folder(outputs)
        self._settings = SurveySettings(region, self.read_search(values, outputs), work, python, scheduler)

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        with survey(self._settings, progress) as (found, surveyed):
            crs = QgsCoordinateReferenceSystem.fromWkt(surveyed.crs_wkt)
            if surveyed.problems or surveyed.why_mostly_unfit:
                files = outputs.keep_as_files(folder_for_incomplete(self._settings.work_folder, outputs))
                self.failure = why_incomplete("survey", surveyed.problems, files, surveyed.why_mostly_unfit)
            results = self.write_detections(found, crs, outputs, context, progress)
            write_coverage(surveyed.coverage(), crs, outputs, context, progress)
        return results

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        super().finish(context, results)
        style_coverage(result_layer(context, results.get("OUTPUT_COVERAGE")))
