"""archaeo:fieldlist"""

from collections.abc import Iterator
from typing import Any

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsProcessingContext,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSink,
)

from ..core.errors import UserError
from ..core.inventory import tidy_class
from ..core.progress import Progress
from ..core.verdicts import NOTE_FIELD, PRIORITY_FIELD, are_priorities
from ..core.wording import count_of
from ..geo.mosaic.layout import is_on_earth
from ..geo.raster.source import RasterInput
from ..geo.vector.hits import point
from ..workflows.field.catalogue import write_catalogue
from ..workflows.field.stops import Detection, Stop, best, field_list
from .support.base import Algorithm
from .support.inputs.features import Features, read_features
from .support.outputs.destinations import ANY_FORMAT
from .support.outputs.drafts import Outputs
from .support.outputs.result_files import fields_of, new_feature, printable
from .support.outputs.styles import result_layer, style_named_points
from .support.parameters import (
    Values,
    crs_text,
    explained,
    height_factor_parameter,
    layer_or_table,
    number,
    pattern_parameter,
    report_parameter,
)
from .support.search.given_rasters import given_rasters, raster_and_folder_parameters

_FIELDS = {
    "rank": int,
    **dict.fromkeys(("name", "id", "class"), str),
    **dict.fromkeys(("confidence", "diameter_m", "height_m", "volume_m3", "latitude", "longitude"), float),
    **dict.fromkeys(("verdict", "note"), str),
}
_GPX_FIELDS = dict.fromkeys(("name", "cmt", "desc", "type"), str)


class FieldList(Algorithm):
    def name(self) -> str:
        return "fieldlist"

    def displayName(self) -> str:
        return self.tr("Make a field list")

    def tags(self) -> list[str]:
        return ["archaeology", "field", "gps", "gpx", "qfield", "catalogue", "print", "waypoints"]

    def shortDescription(self) -> str:
        return self.tr("Writes the best candidates as GPS points and as a catalogue to print.")

    def shortHelpString(self) -> str:
        return self.tr(
            "Lists the sites that you accepted, and then the likeliest other candidates: by their priority "
            "if the layer has one, and otherwise by their confidence. Rejected ones are left out.\n"
            "Save the points as a .gpx file for a GPS or phone, or as a .gpkg file for QField.\n"
            "The report is a catalogue to print. It has an overview map and, for each candidate, pictures, "
            "profiles, coordinates, measurements and room for notes. To get the pictures, give the raster "
            "or the folder of tiles in which the candidates were found."
        )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        points = QgsProcessingParameterFeatureSink(
            "OUTPUT", self.tr("Points"), Qgis.ProcessingSourceType.VectorPoint
        )
        points.setMetadata({ANY_FORMAT: True})
        for parameter in (
            layer_or_table("INPUT", self.tr("Detections")),
            *raster_and_folder_parameters("The pictures, profiles and volumes are made from it."),
            explained(
                number("COUNT", self.tr("Maximum number of candidates"), 1, 10_000, 20, whole=True),
                "Accepted sites are listed first, and then the likeliest candidates.",
            ),
            pattern_parameter(),
            height_factor_parameter(),
            explained(points, "GPX is written in WGS 84, and other formats in the CRS of the detections."),
            report_parameter(),
        ):
            self.addParameter(parameter)
        self.addOutput(QgsProcessingOutputNumber("LISTED", self.tr("Candidates listed")))

    def read(self, values: Values, outputs: Outputs) -> None:
        found = read_features(values, "INPUT")
        self.notes += found.notes
        self._candidates = best(_candidates(found), int(values.number("COUNT") or 0))
        self._crs, self._ground = found.crs, given_rasters(values)
        if not self._crs.isValid() and isinstance(self._ground, RasterInput):
            self._crs = QgsCoordinateReferenceSystem.fromWkt(self._ground.crs_wkt)
        path = outputs.path("OUTPUT")
        self._gpx = path is not None and path.suffix.lower() == ".gpx"
        if path and path.suffix.lower() in (".gpx", ".kml", ".kmz") and not is_on_earth(crs_text(self._crs)):
            raise UserError(
                f"{found.name} has no CRS, so its latitudes and longitudes are unknown. Set the CRS on the "
                "layer."
            )

    def work(self, outputs: Outputs, context: QgsProcessingContext, progress: Progress) -> dict[str, Any]:
        report = outputs.draft("REPORT")
        listing = field_list(self._candidates, crs_text(self._crs), self._ground, bool(report), progress)
        fields = fields_of(_GPX_FIELDS if self._gpx else _FIELDS)
        crs = QgsCoordinateReferenceSystem("EPSG:4326") if self._gpx else self._crs
        features = ((_waypoint if self._gpx else _point)(stop, fields) for stop in listing.stops)
        outputs.write_features("OUTPUT", fields, Qgis.WkbType.Point, crs, features, context, progress)
        if report:
            write_catalogue(report, listing)
        progress.info(f"Listed {count_of(len(listing.stops), 'candidate')}.")
        return {"LISTED": len(listing.stops)}

    def finish(self, context: QgsProcessingContext, results: dict[str, Any]) -> None:
        style_named_points(result_layer(context, results["OUTPUT"]))


def _candidates(found: Features) -> Iterator[Detection]:
    none = [None] * len(found.features)
    names, notes, ids = found.texts("class"), found.texts(NOTE_FIELD), found.ids()
    numbers = (
        found.numbers(name) if found.has(name) else none for name in ("confidence", "diameter_m", "relief_m")
    )
    verdicts = found.verdicts() or [""] * len(none)
    is_ranked = found.has(PRIORITY_FIELD) and are_priorities(found.column(PRIORITY_FIELD))
    priorities = found.column(PRIORITY_FIELD) if is_ranked else none
    for feature, name, note, site_id, verdict, priority, confidence, *sizes in zip(
        found.features, names, notes, ids, verdicts, priorities, *numbers, strict=True
    ):
        yield Detection(
            bytes(feature.geometry().asWkb()),
            tidy_class(printable(name)),
            confidence,
            priority,
            verdict,
            printable(note),
            site_id,
            *sizes,
        )


def _point(stop: Stop, fields: QgsFields) -> QgsFeature:
    entry = stop.candidate
    measures = (
        entry.confidence,
        stop.diameter_m,
        stop.height_m,
        stop.volume_m3,
        *(stop.degrees or (None, None)),
    )
    attributes = [
        stop.rank,
        stop.name,
        entry.id,
        entry.class_name,
        *measures,
        entry.verdict or None,
        entry.note or None,
    ]
    return new_feature(fields, bytes(point(*stop.place).ExportToWkb()), attributes)


def _waypoint(stop: Stop, fields: QgsFields) -> QgsFeature:
    entry = stop.candidate
    measures = {
        "{:.0f} m across": stop.diameter_m,
        "height {:.1f} m": stop.height_m,
        "confidence {:.2f}": entry.confidence,
    }
    facts = [form.format(value) for form, value in measures.items() if value is not None]
    text = "; ".join(filter(None, [entry.id, *facts, entry.verdict, entry.note]))
    # Some receivers show only the comment, and some apps only the description.
    return new_feature(
        fields, bytes(point(*stop.degrees[::-1]).ExportToWkb()), [stop.name, text, text, entry.class_name]
    )
