"""The parameters that say in which raster, or folder of tiles, a layer's candidates lie."""

from qgis.core import QgsProcessingParameterDefinition, QgsProcessingParameterRasterLayer

from ....geo.raster.source import RasterInput
from ....workflows.shared.tile_folder import TileFolder
from ..parameters import Values, explained, folder


def raster_and_folder_parameters(raster_help: str) -> list[QgsProcessingParameterDefinition]:
    return [
        explained(
            QgsProcessingParameterRasterLayer("RASTER", "Terrain model or image", optional=True), raster_help
        ),
        explained(
            folder("FOLDER", "Or the folder of tiles"), "After a survey, give its folder instead of a raster."
        ),
    ]


def given_rasters(values: Values) -> RasterInput | TileFolder | None:
    if tiles := values.path("FOLDER"):
        return TileFolder(tiles, values.text("PATTERN").strip(), height_factor=values.number("HEIGHT_FACTOR"))
    return values.raster(values.file_raster("RASTER")) if values.is_set("RASTER") else None
