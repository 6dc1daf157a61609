"""archaeo:compareclasses"""

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingOutputNumber, QgsProcessingParameterRasterLayer

from ..core.pixel_scores import kappa
from ..core.progress import Progress
from ..workflows.spectral.compare_classes import compare_classes
from ..workflows.spectral.reports import write_comparison_report
from .support.base import Algorithm
from .support.outputs.drafts import Outputs
from .support.parameters import Values, bands_parameter, report_parameter

_MAPS = ("FIRST", "SECOND")


class CompareClasses(Algorithm):
    def name(self) -> str:
        return "compareclasses"

    def displayName(self) -> str:
        return self.tr("Compare two classifications")

    def tags(self) -> list[str]:
        return ["multispectral", "kappa", "variance", "agreement", "classification"]

    def shortDescription(self) -> str:
        return self.tr("Measures how well two classifications of an image agree, and which fits it better.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Choose an image and two class rasters that were made from it.\n"
            "Kappa says how much more they agree than they would by chance; 1 is full agreement. For each "
            "class raster you also get the number of unclassified pixels (value 0) and the relative "
            "variance, which is the share of the image's variance that its classes explain.\n"
            "Classes are matched by name if both rasters come from “Detect sites”, and otherwise by "
            "number."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        self.addParameter(QgsProcessingParameterRasterLayer("INPUT", self.tr("Image")))
        self.addParameter(bands_parameter())
        self.addParameter(QgsProcessingParameterRasterLayer("FIRST", self.tr("First class raster")))
        self.addParameter(QgsProcessingParameterRasterLayer("SECOND", self.tr("Second class raster")))
        self.addParameter(report_parameter())
        self.addOutput(QgsProcessingOutputNumber("KAPPA", self.tr("Kappa")))
        for name in _MAPS:
            self.addOutput(
                QgsProcessingOutputNumber(
                    f"UNCLASSIFIED_{name}", f"Unclassified pixels in the {name.lower()}"
                )
            )
            self.addOutput(
                QgsProcessingOutputNumber(f"VARIANCE_{name}", f"Relative variance of the {name.lower()}")
            )

    def read(self, values: Values, outputs: Outputs) -> None:
        self._image, *self._maps = (values.raster(values.file_raster(name)) for name in ("INPUT", *_MAPS))
        self._bands = values.bands("BANDS")

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        result = compare_classes(self._image, self._bands, self._maps, progress)
        if report := outputs.draft("REPORT"):
            write_comparison_report(report, result)
        numbers: dict[str, Any] = {"KAPPA": kappa(result.confusion[1:, 1:])}
        for name, count, variance in zip(_MAPS, result.unclassified, result.relative_variances, strict=True):
            numbers |= {f"UNCLASSIFIED_{name}": count, f"VARIANCE_{name}": variance}
        return numbers
