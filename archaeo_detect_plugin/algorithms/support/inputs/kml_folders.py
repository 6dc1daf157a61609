"""GDAL makes a layer of each folder in a KML file. To the user, the file is one inventory."""

from typing import NamedTuple

from qgis.core import Qgis, QgsFeature, QgsField, QgsFields, QgsProviderRegistry, QgsVectorLayer
from qgis.PyQt.QtCore import QMetaType

KML_FORMATS = (".kml", ".kmz")


class Placemarks(NamedTuple):
    """The last field holds each one's folder. `folders` are those that are not empty."""

    fields: QgsFields
    features: list[QgsFeature]
    folders: list[str]


def all_placemarks(file: str) -> Placemarks:
    folders = [
        QgsVectorLayer(f"{file}|layerid={sublayer.layerNumber()}", sublayer.name(), "ogr")
        for sublayer in QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(file)
    ]
    fields = QgsFields()
    for folder in folders:
        for field in folder.fields().toList():
            fields.append(field)  # refuses a name that it has
    folder_field = "folder" if fields.lookupField("folder") < 0 else "kml_folder"
    fields.append(QgsField(folder_field, QMetaType.Type.QString))
    features: list[QgsFeature] = []
    for folder in folders:
        for placemark in folder.getFeatures():
            attributes = {**placemark.attributeMap(), folder_field: folder.name()}
            is_area = placemark.geometry().type() == Qgis.GeometryType.Polygon
            if is_area and attributes.get("icon"):  # the frame of an image overlay
                continue
            feature = QgsFeature(fields, len(features) + 1)
            feature.setGeometry(placemark.geometry())
            feature.setAttributes([attributes.get(name) for name in fields.names()])
            features.append(feature)
    return Placemarks(fields, features, list(dict.fromkeys(feature[folder_field] for feature in features)))
