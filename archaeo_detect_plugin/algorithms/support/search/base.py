"""What archaeo:detect and archaeo:survey share: the model's options."""

import hashlib

from qgis.core import (
    Qgis,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterFeatureSource,
)

from ....workflows.shared.search import BUNDLED_MODEL, SearchSettings
from ..outputs.drafts import Outputs
from ..parameters import (
    Values,
    area_parameter,
    explained,
    height_factor_parameter,
    model_file,
    number,
)
from .detections import DetectionsAlgorithm, Method
from .given_review import GivenReview


class SearchAlgorithm(DetectionsAlgorithm):
    def search_parameters(self, about_area: str) -> list[QgsProcessingParameterDefinition]:
        return [
            explained(
                model_file("MODEL", self.tr("Model (empty for the bundled one)")),
                "A .safetensors file that was trained with Archaeo Detect.",
            ),
            area_parameter(about_area),
            explained(
                number("THRESHOLD", self.tr("Confidence threshold (not set: the model's own)"), 0.01, 1),
                "Detections with a lower confidence are dropped. A lower value, such as 0.5, misses fewer "
                "sites and gives more false alarms.",
            ),
            explained(
                number("MIN_AREA", self.tr("Minimum area in m² (not set: the model's own)"), 0, 1e9),
                "Smaller polygons are dropped. The model has a value for each class.",
                advanced=True,
            ),
            explained(
                QgsProcessingParameterFeatureSource(
                    "REVIEWED",
                    self.tr("Earlier review to carry over"),
                    [Qgis.ProcessingSourceType.VectorAnyGeometry],
                    optional=True,
                ),
                "Your verdicts, notes, corrections and deletions in this layer are carried over to the new "
                "detections. If the output replaces a reviewed layer, that happens without this setting.",
            ),
            explained(
                QgsProcessingParameterBoolean(
                    "RESTORE_DELETED", self.tr("Bring back deleted detections"), False
                ),
                "Without this, a detection that you deleted from the earlier layer stays deleted.",
                advanced=True,
            ),
            height_factor_parameter(),
        ]

    def read_search(self, values: Values, outputs: Outputs) -> SearchSettings:
        settings = SearchSettings(
            model=values.path("MODEL") or BUNDLED_MODEL,
            threshold=values.number("THRESHOLD"),
            min_area_m2=values.number("MIN_AREA"),
            device=values.choice("DEVICE"),
        )
        self.card = settings.card()
        digest = hashlib.sha256(settings.model.read_bytes()).hexdigest()
        self.method = Method(
            self.card, values.path("MODEL"), digest, settings.threshold, settings.min_area_m2
        )
        self.given_review = GivenReview(values) if values.is_set("REVIEWED") else None
        self.restore_deleted = values.flag("RESTORE_DELETED")
        return settings
