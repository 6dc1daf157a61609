"""The Processing provider."""

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .base import ICON
from .cluster_map import ClusterMap
from .compare_classes import CompareClasses
from .destinations import LAYER_FORMATS
from .detect import Detect
from .engine_settings import PYTHON_SETTING
from .evaluate import Evaluate
from .install_engine import InstallEngine
from .pretrain import Pretrain
from .relief import Relief
from .survey import Survey
from .train import Train
from .train_spectral import TrainSpectral


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "archaeo"

    def name(self) -> str:
        return "Archaeo Detect"

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return list(LAYER_FORMATS)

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
            Relief,
            ClusterMap,
            TrainSpectral,
            CompareClasses,
            InstallEngine,
        ):
            self.addAlgorithm(algorithm())
