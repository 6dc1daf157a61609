"""What a reviewed layer tells training about the search that it came from."""

from pathlib import Path

from qgis.core import QgsCoordinateReferenceSystem, QgsFields

from ....core.errors import UserError
from ....core.inventory import tidy_class
from ....core.search_record import SearchRecord
from ....core.verdicts import ACCEPTED, REJECTED
from ....workflows.shared.search import BUNDLED_MODEL
from ....workflows.train.settings import ReviewSource
from ..inputs.features import Features
from ..outputs.result_files import new_feature
from ..parameters import Values
from ..search.origin import Origin
from ..search.record import record_of


def read_review(values: Values, labels: Features) -> tuple[ReviewSource | None, Features | None]:
    """Both are None for labels that are no review. The second is the ground that was searched, if known."""
    verdicts = labels.verdicts()
    if verdicts is None:
        return None, None
    if not {ACCEPTED, REJECTED}.intersection(verdicts):
        raise UserError(f"Nothing in {labels.name} is accepted or rejected yet. Review it first.")
    pairs = zip(labels.texts("class"), verdicts, strict=True)
    classes = frozenset(tidy_class(name) for name, verdict in pairs if verdict != ACCEPTED)
    layer = values.algorithm.parameterAsVectorLayer(values.parameters, "LABELS", values.context)
    record = record_of(layer)
    if record and record.by_example:
        return ReviewSource(), _searched(record)
    if record:
        model = Path(record.model_path) if record.model_path else BUNDLED_MODEL
        digest = record.model_digest if record.model_path else ""
        return ReviewSource(model, digest, record.threshold, classes, knows_ground=True), _searched(record)
    # Without a record, only a project may remember the model.
    remembered = Origin.of(layer).model if layer else ""
    return ReviewSource(Path(remembered) if remembered else None, classes=classes), None


def _searched(record: SearchRecord) -> Features:
    crs = QgsCoordinateReferenceSystem.fromWkt(record.crs_wkt)
    ground = new_feature(QgsFields(), record.searched_wkb, [])
    return Features("the searched area", QgsFields(), crs, [ground], ["The outline"], [], [])
