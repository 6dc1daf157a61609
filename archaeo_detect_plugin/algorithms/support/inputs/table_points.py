"""A table without shapes as a layer of points."""

import math
from typing import Any

from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
)
from qgis.PyQt.QtCore import QMetaType

from ....core.errors import UserError
from ....core.inventory import listed, tidy_class
from ....core.tables.columns import Table, csv_rows, read_table
from ....core.wording import count_of
from .vector_sources import VectorSource, plain


def as_points(source: VectorSource, tolerance_m: float) -> VectorSource:
    """Each feature's id is its row in the file. Grid references coarser than the tolerance are named."""
    # GDAL takes a CSV file's columns from its first line, which may be a title, and trips over 08.8"N.
    rows: list[list[Any]] = csv_rows(_text(source)) if source.csv_encoding else []
    if not rows and not source.features:
        return source
    if not rows:
        rows = [
            source.fields.names(),
            *([plain(cell) for cell in row.attributes()] for row in source.features),
        ]
    table = read_table(rows, source.name)
    fields = QgsFields()
    for number, title in enumerate(table.header, 1):
        unique = title if title and fields.lookupField(title) < 0 else f"column_{number}"
        fields.append(QgsField(unique, QMetaType.Type.QString))
    features = []
    for number, x, y, cells in table.rows:
        feature = QgsFeature(fields, number)
        feature.setGeometry(QgsGeometry.fromPointXY(QgsPointXY(x, y)))
        feature.setAttributes([_cell_text(cell) for cell in cells])
        features.append(feature)
    crs = QgsCoordinateReferenceSystem(table.crs) if table.crs else source.crs
    notes = _notes(table, source.name, crs, tolerance_m)
    return source._replace(fields=fields, crs=crs, features=features, notes=notes)


def _text(source: VectorSource) -> str:
    """GDAL reads it, since it may lie in a zip."""
    file = gdal.VSIFOpenL(source.file, "rb")
    try:
        content = gdal.VSIFReadL(1, gdal.VSIStatL(source.file).size, file) or b""
    finally:
        gdal.VSIFCloseL(file)
    text = content.decode(source.csv_encoding, "replace").removeprefix("\ufeff")
    if "\0" in text[:10]:
        raise UserError(f"{source.name} seems to be saved as Unicode text (UTF-16). Save it as CSV UTF-8.")
    return text


def _cell_text(cell: object) -> str | None:
    if not tidy_class(cell):
        return None
    return cell if isinstance(cell, str) else tidy_class(cell)


def _notes(table: Table, name: str, crs: QgsCoordinateReferenceSystem, tolerance_m: float) -> list[str]:
    def rows(numbers: list[int]) -> str:
        return listed([f"row {number}" for number in numbers])

    system = crs.description() if crs.isValid() else "the CRS of the other input"
    notes = [f"{name} is a table; its coordinates are taken to be in {system}."]
    if table.unplaced:
        notes.append(f"These rows of {name} have no coordinates, and are left out: {rows(table.unplaced)}.")
    if table.swapped:
        notes.append(
            f"In {name}, the two coordinates are swapped in {rows(table.swapped)}. They are read the right "
            "way round."
        )
    # From the middle of a square to its corner.
    errors_m = {number: width / math.sqrt(2) for number, width in table.squares_m.items()}
    if coarse := [number for number, error_m in errors_m.items() if error_m > tolerance_m]:
        notes.append(
            f"{name} has {count_of(len(coarse), 'grid reference')} too coarse to place a site within "
            f"{tolerance_m:g} m ({rows(coarse)}). Each is taken as the middle of its square, which may be "
            f"{max(errors_m.values()):.0f} m from the site. Give more figures or, for a score, a wider "
            "TOLERANCE."
        )
    return notes
