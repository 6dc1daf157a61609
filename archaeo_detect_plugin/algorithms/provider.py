"""The Processing provider."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingModelAlgorithm, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .base import ICON
from .cluster_map import ClusterMap
from .compare_classes import CompareClasses
from .destinations import LAYER_FORMATS, POINT_FORMATS
from .detect import Detect
from .engine_settings import PYTHON_SETTING
from .evaluate import Evaluate
from .field_list import FieldList
from .install_engine import InstallEngine
from .pretrain import Pretrain
from .relief import Relief
from .survey import Survey
from .train import Train
from .train_spectral import TrainSpectral

NEW_FINDS = ICON.with_name("new_finds.model3")


class _NewFinds(QgsProcessingModelAlgorithm):
    """A model's name is also its id, which should be easy to type."""

    def displayName(self) -> str:
        return "Detect, compare and list new finds"


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "archaeo"

    def name(self) -> str:
        return "Archaeo Detect"

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this in place of the above."""
        return [("GTiff", "tif"), ("GTiff", "tiff")]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return [*LAYER_FORMATS, *POINT_FORMATS]

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        label = "The engine's Python (empty for the installed engine)"
        setting = Setting(self.name(), PYTHON_SETTING, label, "", valuetype=Setting.FILE)
        ProcessingConfig.addSetting(setting)
        setting.read()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(PYTHON_SETTING)

    def loadAlgorithms(self) -> None:
        for algorithm in (
            Detect,
            Survey,
            Train,
            Pretrain,
            Evaluate,
            FieldList,
            Relief,
            ClusterMap,
            TrainSpectral,
            CompareClasses,
            InstallEngine,
        ):
            self.addAlgorithm(algorithm())
        model = _NewFinds()
        model.fromFile(str(NEW_FINDS))
        self.addAlgorithm(model)
