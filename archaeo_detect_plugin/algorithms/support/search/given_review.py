"""The earlier review that is given to Detect or Survey as REVIEWED."""

from osgeo import ogr
from qgis.core import QgsCoordinateReferenceSystem, QgsProcessingContext

from ....core.errors import UserError
from ....core.inventory import tidy_class
from ....core.verdicts import NOTE_FIELD
from ....geo.raster.source import parse_crs
from ....geo.vector.handwork import Handwork, Row, handwork_of, said_in
from ..inputs.features import read_features
from ..parameters import Values, crs_text
from .record import record_of


class GivenReview:
    """Made on the main thread."""

    def __init__(self, values: Values) -> None:
        # It may be the output too: it is backed up before it is replaced.
        review = read_features(Values(values.algorithm, values.parameters, values.context), "REVIEWED")
        layer = values.algorithm.parameterAsVectorLayer(values.parameters, "REVIEWED", values.context)
        self._record, verdicts = record_of(layer), review.verdicts()
        if self._record:
            # What a filter or a selection hides was not deleted.
            self._is_whole = not layer.subsetString() and len(review.features) == layer.featureCount()
        elif verdicts is None:
            raise UserError(f"{review.name} has no verdict field. Choose a layer that you have reviewed.")
        else:
            review = review.where(map(any, zip(verdicts, review.texts(NOTE_FIELD), strict=True)))
        self._review = review

    def handwork(self, crs: QgsCoordinateReferenceSystem, context: QgsProcessingContext) -> Handwork:
        review = self._review
        columns = zip(
            (ogr.CreateGeometryFromWkb(record.wkb) for record in review.records(crs, context)),
            map(tidy_class, review.texts("class")),
            review.verdicts() or [""] * len(review.features),
            review.texts(NOTE_FIELD),
            review.ids(),
            review.texts("confidence"),
            ({} for _ in review.features),
            strict=True,
        )
        rows = map(Row._make, columns)
        if self._record is None:
            return said_in(rows)
        return handwork_of(rows, self._record, parse_crs(crs_text(crs)), self._is_whole)
